"""Rows unlike the training data: those with a value out of range, and those far from every row.

Distances are measured without the guide, which is sure of itself even on a class it never saw.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from nearkin_classifier.data.examples import Examples
from nearkin_classifier.index import load_index
from nearkin_classifier.index.base import Index, Neighbors
from nearkin_classifier.spaces.space import AXES, MARGIN, MAXIMUM, MINIMUM, Space
from nearkin_common.arrays import Doubles, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part

NEAREST = 3  # a row's gap is its mean distance to this many distinct training rows
FALSE_ALARMS = 0.01  # the share of ordinary rows whose gap is over the threshold

# What is found in a row, unless it is the index of a feature that is out of range.
NOTHING, FAR = -1, -2

_TAIL = 10  # the most extreme values of a feature, whose spread shows how long its tail is
_UNGUIDED = "unguided-"  # starts the names that the second index stores


class Concern(NamedTuple):
    """Something that a caller should know about some of their rows."""

    kind: Literal["range", "far", "missing"]  # the first two make an outlier
    feature: int  # for "far", the one that differs most from the nearest training row
    rows: Longs


@dataclass(frozen=True)
class Outliers:
    limits: Doubles  # (2, features): the least and the greatest cell that is in range
    threshold: float  # the largest ordinary gap
    nearest: int
    unguided: Index | None = None  # a guided model's rows in its base space

    def check(self, rows: Doubles, found: Neighbors) -> tuple[Longs, bool]:
        """What is found in each row, and whether any is an outlier or has a missing value.

        The guide's axes only add to a distance, so rows that pass with them pass without.
        """
        return _check(self.limits, self.threshold, self.nearest, rows, found[0], found[2])

    def excused(self, rows: Doubles, nearest: Doubles, base: Space) -> Doubles:
        """`rows`, with each value back in range that is close to the one in its `nearest` row.

        A live example thus widens the range around itself, and makes its categories known.
        """
        cells, others = (each[:, : self.limits.shape[1]] for each in (rows, nearest))
        below, above = self.limits - base.table[[MINIMUM, MAXIMUM]]
        is_close = (others + below <= cells) & (cells <= others + above)
        return np.where(is_close, cells.clip(*self.limits), cells)

    def confirm(self, findings: Longs, rows: Doubles, base: Space) -> None:
        """Measure the far rows again without the guide, and clear those that are near after all."""
        if self.unguided and len(far := np.flatnonzero(findings == FAR)):

            def check(part: Longs, found: Neighbors) -> None:
                is_near = gaps(self.nearest, found[0], found[2]) <= self.threshold
                findings[far[part[is_near]]] = NOTHING

            self.unguided.search_in_parts(base.points(rows[far]), self.nearest, check)

    def warm_up(self, rows: Doubles, base: Space) -> None:
        if self.unguided:
            self.unguided.warm_up(base.points(rows))
            self.confirm(np.full(len(rows), FAR), rows, base)

    def stored(self) -> dict[str, Any]:
        index = self.unguided.stored() if self.unguided else {}
        second = {_UNGUIDED + name: value for name, value in index.items()}
        return second | {"outlier-limits": self.limits, "outlier-threshold": self.threshold}

    @classmethod
    def load(cls, stored: Mapping[str, Any], base: Space, *, is_guided: bool) -> Self:
        if stored["format"] == 1:
            return cls(frozen(_widest_limits(base), np.float64), stored["reach"], 1)
        unguided = None
        if is_guided:
            second = Part(metric=stored["metric"])
            second |= {
                n.removeprefix(_UNGUIDED): stored[n] for n in stored if n.startswith(_UNGUIDED)
            }
            unguided = load_index(second)
        return cls(stored["outlier-limits"], stored["outlier-threshold"], NEAREST, unguided)


def limits_of(examples: Examples, base: Space) -> Doubles:
    """A number may pass its training range by twice the spread of its ten most extreme values.

    With an exponential tail, one new value in 100 n goes further. Where those ten are alike, a
    tenth of the range or one step, such as the next year, is allowed; but only half the way down
    to zero.
    """
    limits = _widest_limits(base)
    for index, feature in enumerate(examples.features):
        if feature.is_numeric and np.isfinite(limits[0, index]):
            values = examples.rows[:, index]
            values = np.sort(values[~np.isnan(values)])
            tail = min(_TAIL, len(values) - 1)
            ends, inner = values[[0, -1]], values[[tail, -1 - tail]]
            steps = np.diff(values)
            least = np.full(2, max((ends[1] - ends[0]) / 10, steps[steps > 0].min()))
            least[0] = min(least[0], ends[0] / 2) if ends[0] >= 0 else least[0]
            limits[:, index] = ends + np.maximum(2 * np.abs(inner - ends), least) * [-1, 1]
    return frozen(limits, np.float64)


def threshold_of(gaps: Doubles, points: Doubles) -> float:
    """From the gaps of left-out rows, and their points.

    In a dense table the gaps are tiny, so it is never less than half the data's usual radius.
    """
    radius = np.median(np.linalg.norm(points - points.mean(axis=0), axis=1))
    return float(max(np.quantile(gaps, 1 - FALSE_ALARMS, method="higher"), radius / 2))


def concerns_of(kind: Any, rows: Longs, features: Longs) -> list[Concern]:
    """One concern for each feature, from pairs of a row and a feature."""
    if (features == features[0]).all():
        return [Concern(kind, features.item(0), rows)]
    order = features.argsort(kind="stable")
    named, firsts = np.unique(features[order], return_index=True)
    parts = zip(named.tolist(), np.split(rows[order], firsts)[1:], strict=True)
    return [Concern(kind, feature, own) for feature, own in parts]


def most_different(rows: Doubles, others: Doubles, base: Space) -> Longs:
    """For each pair of rows, the feature that adds most to their distance before any projection."""
    scaled = Space(base.table, base.projection[:0, :0])
    squares = (scaled.points(rows) - scaled.points(others)) ** 2
    axes = base.table[AXES].astype(int)
    features = np.flatnonzero(axes) if axes.any() else np.zeros(1, int)
    by_feature = np.add.reduceat(squares, (axes.cumsum() - axes)[features], axis=1)
    return np.asarray(features[by_feature.argmax(axis=1)])


def _widest_limits(base: Space) -> Doubles:
    table = base.table
    return np.array([table[MINIMUM] - table[MARGIN], table[MAXIMUM] + table[MARGIN]])


@kernel()
def gaps(nearest: int, starts: Longs, distances: Doubles) -> Doubles:
    """Each query's mean distance to its `nearest` points, or 0 if it lies on one."""
    means = np.zeros(len(starts) - 1)
    for query in range(len(means)):
        first, end = starts[query], min(starts[query] + nearest, starts[query + 1])
        total = 0.0
        for at in range(first, end):
            total += distances[at]
        if total and distances[first]:
            means[query] = total / (end - first)
    return means


@kernel()
def _check(
    limits: Doubles,
    threshold: float,
    nearest: int,
    rows: Doubles,
    starts: Longs,
    distances: Doubles,
) -> tuple[Longs, bool]:
    """Of several features out of range, blame the one that is furthest out, in ranges."""
    findings, is_notable = np.full(len(rows), NOTHING), False
    means = gaps(nearest, starts, distances)
    for row in range(len(rows)):
        if means[row] > threshold:
            findings[row], is_notable = FAR, True
        worst = 0.0
        for feature in range(limits.shape[1]):
            value, low, high = rows[row, feature], limits[0, feature], limits[1, feature]
            if not low <= value <= high:
                excess, is_notable = max(low - value, value - high) / max(high - low, 1e-300), True
                if excess > worst and not np.isnan(value):
                    findings[row], worst = feature, excess
    return findings, is_notable
