"""Measures how far each feature's values have moved from those of training.

Each feature's values are sorted into a few bins. Its drift is the total variation distance between
the bins' shares in training and in the latest rows: the share of rows that would have to move.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin_classifier.data.examples import Examples
from nearkin_classifier.encoders.base import Feature
from nearkin_classifier.encoders.category import CategoricalFeature
from nearkin_classifier.encoders.date import YEAR
from nearkin_common.arrays import Doubles, Longs

Bins = NDArray[np.uint8]  # (rows, features)

WINDOW = 1_000  # the latest rows, on which drift is measured
FEWEST_ROWS = 100

_GROUPS = 10  # the bins that training's values fill
_MISSING = _GROUPS + 2  # the last bin; one below the groups and one above them take new values
_SAMPLE = 5_000  # of the training rows
_LEAST_LIMIT = 0.1  # a smaller drift may be real, but is no cause for alarm
_FALSE_ALARMS = 1e-4  # a bound on the chance that a window of ordinary rows names any feature
_ROUNDING = 1e-6  # a caller may send 32-bit numbers


class Reference(NamedTuple):
    """What training had."""

    names: list[str]
    shares: Doubles  # (features, bins)
    row_count: int  # that the shares are of
    novelty: Doubles  # for each feature, the share of new rows to expect in new categories

    def compare(self, bins: Bins) -> tuple[Doubles, Doubles]:
        """Each feature's drift, and the most that chance explains.

        A drift is the largest gap over the 2^k sets of a feature's k bins, so the limit is
        Hoeffding's bound for one gap between two samples, taken over all sets and features.
        """
        drifts = np.abs(_shares(bins) - self.shares).sum(axis=1) / 2
        sets = 2.0 ** np.count_nonzero(self.shares, axis=1) * len(self.names)
        noise = np.sqrt(np.log(sets / _FALSE_ALARMS) / 2 * (1 / self.row_count + 1 / len(bins)))
        return drifts, np.maximum(noise, _LEAST_LIMIT) + self.novelty


class Binning:
    """The bins of each feature. They follow from the training rows alone, so all workers agree.

    - Numbers and times of day: training's deciles, and the values beyond its range.
    - Categories: dealt out to the groups in order of frequency, and the unseen ones.
    - Dates: one bin from training's first date until long after its last, since time moves on.
    - Free texts and vectors: which of a few training rows is nearest.
    """

    def __init__(self, examples: Examples) -> None:
        features, rows = examples.features, examples.rows
        sample = np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]
        self._edges = np.full((_GROUPS + 1, len(features)), np.inf)
        self._categorical: list[int] = []
        self._anchors: list[tuple[int, slice, Doubles]] = []  # a feature, its axes, and the rows
        novelty, end = np.zeros(len(features)), len(features)
        for index, feature in enumerate(features):
            axes = slice(end, end := end + feature.width)
            known = sample[~np.isnan(rows[sample, index])]
            if not len(known):
                continue
            if isinstance(feature, CategoricalFeature):
                self._categorical.append(index)
                sizes = np.unique(rows[:, index], return_counts=True)[1]
                novelty[index] = np.count_nonzero(sizes == 1) / len(rows)  # Good and Turing's rule
            elif feature.kind in ("free text", "vector"):
                self._anchors.append((index, axes, rows[known[:_GROUPS], axes]))
            else:
                edges = _edges(feature, rows[known, index])
                self._edges[: len(edges), index] = edges
        parts = np.array_split(sample, math.ceil(len(sample) / WINDOW))
        shares = _shares(np.vstack([self.bins(rows[part]) for part in parts]))
        self.reference = Reference([f.name for f in features], shares, len(sample), novelty)

    def bins(self, rows: Doubles) -> Bins:
        cells = np.ascontiguousarray(rows[:, : self._edges.shape[1]])
        bins = np.zeros(cells.shape, np.uint8)
        for edges in self._edges:
            bins += cells > edges
        codes = np.nan_to_num(cells[:, self._categorical]).astype(np.int64)
        bins[:, self._categorical] = np.where(codes < 0, 0, codes % _GROUPS + 1)
        for index, axes, anchors in self._anchors:
            bins[:, index] = _nearest(rows[:, axes], anchors)
        bins[np.isnan(cells)] = _MISSING
        return bins


def _edges(feature: Feature, values: Doubles) -> list[float]:
    """They lie halfway between training's values, so that equal values stay together."""
    distinct, counts = np.unique(values, return_counts=True)
    low, high = distinct[0], distinct[-1]
    if feature.is_date:
        return [low - YEAR, high + 10 * YEAR]
    deciles = (counts.cumsum() - counts / 2) * _GROUPS // len(values)
    last = np.flatnonzero(np.diff(deciles))  # of each decile's values
    slack = _ROUNDING * max(abs(low), abs(high)) or _ROUNDING
    return [low - slack, *(distinct[last] + distinct[last + 1]) / 2, high + slack]


def _nearest(points: Doubles, anchors: Doubles) -> Longs:
    # Unlike a matrix product, einsum starts no threads beside those that answer calls.
    closeness = 2 * np.einsum("ij,kj->ik", points, anchors) - np.vecdot(anchors, anchors)
    return np.asarray(closeness.argmax(axis=1))


def _shares(bins: Bins) -> Doubles:
    counts = [np.count_nonzero(bins == each, axis=0) for each in range(_MISSING + 1)]
    return np.asarray(np.column_stack(counts) / len(bins))
