"""Measures how far each feature's values have moved from those of training.

Each feature's values are sorted into a few bins. Its drift is the total variation distance between
the bins' shares in training and in the latest rows: the share of rows that would have to move.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin_classifier.data.examples import Examples
from nearkin_classifier.encoders.base import Feature
from nearkin_classifier.encoders.category import CategoricalFeature
from nearkin_classifier.encoders.date import YEAR
from nearkin_common.arrays import Doubles, Longs

WINDOW = 1_000  # the latest rows, on which drift is measured
FEWEST_ROWS = 100

_GROUPS = 10  # the bins that training's values fill
_MISSING = _GROUPS + 2  # the last bin; two more are for values beyond the groups
_SAMPLE = 5_000  # of the training rows
_LEAST_LIMIT = 0.1  # a smaller drift may be real, but is no cause for alarm
_FALSE_ALARMS = 1e-4  # a bound on the chance that a window of ordinary rows names any feature
_MOST_REPEATS = 1 / 50  # traffic made of fewer than 50 rows is itself a change
_OF_NEW_TEXTS = 1.5  # over the root of training's count, the drift to allow; set on SMS Spam
_ROUNDING = 1e-6  # a caller may send 32-bit numbers


class Sample(NamedTuple):
    """Some rows, without their values."""

    bins: NDArray[np.uint8]  # (rows, features)
    digests: Longs  # equal for equal rows

    @classmethod
    def joined(cls, parts: Sequence["Sample"], most: int) -> "Sample":
        """The last `most` of their rows."""
        return cls(*(np.concatenate(column)[-most:] for column in zip(*parts, strict=True)))

    def shares(self) -> Doubles:
        """Of each feature's bins: (features, bins)."""
        counts = [np.count_nonzero(self.bins == each, axis=0) for each in range(_MISSING + 1)]
        return np.asarray(np.column_stack(counts) / len(self.bins))

    def repeats(self) -> float:
        """The chance that two of the rows are equal. It is 1/n if they are drawn from n rows."""
        sizes, count = np.unique(self.digests, return_counts=True)[1], len(self.digests)
        return float(sizes @ (sizes - 1)) / max(count * (count - 1), 1)


class Reference(NamedTuple):
    """What training had."""

    names: list[str]
    shares: Doubles  # (features, bins)
    row_count: int  # that the shares are of
    repeats: float
    novelty: Doubles  # for each feature, the drift to expect of any rows that training lacked

    def compare(self, recent: Sample) -> tuple[Doubles, Doubles]:
        """Each feature's drift, and the most that chance explains.

        A drift is the largest gap over the 2^k sets of a feature's k bins, so the limit is
        Hoeffding's bound for one gap between two samples, taken over all sets and features.
        Rows that come again and again are less evidence than as many different ones.
        """
        drifts = np.abs(recent.shares() - self.shares).sum(axis=1) / 2
        sets = 2.0 ** np.count_nonzero(self.shares, axis=1) * len(self.names)
        repeats = max(min(recent.repeats(), _MOST_REPEATS) - self.repeats, 0)
        variance = 1 / self.row_count + 1 / len(recent.bins) + repeats
        noise = np.sqrt(np.log(sets / _FALSE_ALARMS) * variance / 2)
        return drifts, np.maximum(noise, _LEAST_LIMIT) + self.novelty


class Binning:
    """The bins of each feature. They follow from the training rows alone, so all workers agree.

    - Numbers and times of day: training's deciles, and the values beyond its range.
    - Categories: each of the largest, the rest dealt out to the groups left, and the unseen ones.
    - Dates: one bin from training's first date until long after its last, since time moves on.
    - Free texts and vectors: which of a few training rows is nearest.
    """

    def __init__(self, examples: Examples) -> None:
        features, rows = examples.features, examples.rows
        random = np.random.default_rng(0)
        chosen = random.permutation(len(rows))[:_SAMPLE]
        self._factors = random.integers(2**63, size=2 * rows.shape[1])  # of a row's digest
        self._edges = np.full((_GROUPS + 1, len(features)), np.inf)
        self._categories: list[tuple[int, Longs]] = []  # a feature, and each category's bin
        self._anchors: list[tuple[int, slice, _Anchors]] = []  # a feature, and its axes
        novelty, end = np.zeros(len(features)), len(features)
        for index, feature in enumerate(features):
            axes = slice(end, end := end + feature.width)
            known = chosen[~np.isnan(rows[chosen, index])]
            if not len(known):
                continue
            if isinstance(feature, CategoricalFeature):
                codes = rows[:, index][rows[:, index] >= 0].astype(np.int64)
                sizes = np.bincount(codes, minlength=len(feature.categories))
                self._categories.append((index, _dealt(sizes)))
                novelty[index] = np.count_nonzero(sizes == 1) / len(rows)  # Good and Turing's rule
            elif (is_text := feature.kind == "free text") or feature.kind == "vector":
                anchors = _Anchors(rows[known[:WINDOW], axes], by_distance=not is_text)
                self._anchors.append((index, axes, anchors))
                novelty[index] = _OF_NEW_TEXTS / math.sqrt(len(known)) * is_text
            else:
                edges = _edges(feature, rows[known, index])
                self._edges[: len(edges), index] = edges
        parts = np.array_split(chosen, math.ceil(len(chosen) / WINDOW))  # to spare memory
        own = Sample.joined([self.sample(rows[part]) for part in parts], len(chosen))
        names = [feature.name for feature in features]
        self.reference = Reference(names, own.shares(), len(chosen), own.repeats(), novelty)

    def sample(self, rows: Doubles) -> Sample:
        cells = np.ascontiguousarray(rows[:, : self._edges.shape[1]])
        bins = np.zeros(cells.shape, np.uint8)
        for edges in self._edges:
            bins += cells > edges
        for index, groups in self._categories:  # an unseen one is negative, and gets the last
            bins[:, index] = groups[np.fmax(cells[:, index], -1).astype(np.int64)]
        for index, axes, anchors in self._anchors:
            bins[:, index] = anchors.bins(rows[:, axes])
        bins[np.isnan(cells)] = _MISSING
        halves = np.ascontiguousarray(rows).view(np.uint32)
        return Sample(bins, np.einsum("ij,j->i", halves, self._factors))


class _Anchors:
    """A few points, each with a bin for the points that are nearest to it.

    `by_distance` gives each a second bin, for the further half of those. That does not suit texts:
    their coordinates are fitted to training's, so new ones lie at other distances.
    """

    def __init__(self, points: Doubles, *, by_distance: bool) -> None:
        self._points = points[: _GROUPS // 2 + 1 if by_distance else _GROUPS].copy()
        self._usual = np.full(len(self._points), np.inf)
        if by_distance:
            nearest, squares = self._nearest(points)
            for anchor in np.unique(nearest):
                median = np.median(squares[nearest == anchor])
                self._usual[anchor] = median + _ROUNDING * squares.max()

    def bins(self, points: Doubles) -> Longs:
        nearest, squares = self._nearest(points)
        return np.asarray(nearest + len(self._points) * (squares > self._usual[nearest]))

    def _nearest(self, points: Doubles) -> tuple[Longs, Doubles]:
        """Each point's nearest anchor, and the square of its distance."""
        own = self._points  # unlike a matrix product, vecdot starts no threads
        parts = np.vecdot(own, own) - 2 * np.vecdot(points[:, None], own)
        return parts.argmin(axis=1), parts.min(axis=1) + np.vecdot(points, points)


def _edges(feature: Feature, values: Doubles) -> list[float]:
    """They lie halfway between training's values, so that equal values stay together."""
    distinct, counts = np.unique(values, return_counts=True)
    low, high = distinct[0], distinct[-1]
    if feature.is_date:
        return [low - YEAR, high + 10 * YEAR]
    steps = np.diff(distinct) if low < high else np.array([_ROUNDING * (abs(low) or 1)])
    deciles = (counts.cumsum() - counts / 2) * _GROUPS // len(values)
    last = np.flatnonzero(np.diff(deciles))  # of each decile's values
    return [low - steps[0] / 2, *(distinct[last] + steps[last] / 2), high + steps[-1] / 2]


def _dealt(sizes: Longs) -> Longs:
    """The bins of categories with these sizes, which come largest first; then that of new ones."""
    large = min(int(np.sum(sizes * _GROUPS >= sizes.sum())), _GROUPS - 1)
    codes = np.arange(len(sizes))
    return np.append(np.minimum(codes, large + (codes - large) % (_GROUPS - large)), _GROUPS)
