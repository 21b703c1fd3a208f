"""The vote of the nearest rows.

Identical rows are one point to the search, so that a million copies cost no more than one. Rows
tied at the k-th distance share the places left, and a tied vote goes to the nearer class: no answer
depends on the order of the training rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin_classifier.index.base import TIE, Neighbors
from nearkin_common.arrays import Doubles, Ints, Longs, starts_of
from nearkin_common.kernels import kernel

WEIGHTS = ("uniform", "distance", "tapered")  # kernels know a weighting by its index here
_UNIFORM, _DISTANCE, _TAPERED = range(len(WEIGHTS))
_TAPER = 3.0  # the k-th row weighs exp(-_TAPER) of the nearest; fitted on 30 tables
_GIL_WORK = 3_000  # a call that counts fewer votes keeps the GIL


class NeighborRows(NamedTuple):
    """The nearest training rows of some queries. Each field is (queries, k)."""

    rows: Longs  # indices into the examples
    distances: Doubles
    weights: Doubles

    def put_first(self, query: int, row: int) -> None:
        """Give the query's whole vote to a row with exactly its values. The others follow."""
        others = np.flatnonzero(self.rows[query] != row)[: self.rows.shape[1] - 1]
        self.rows[query] = [row, *self.rows[query, others]]
        self.distances[query] = [0, *self.distances[query, others]]
        self.weights[query] = np.arange(self.rows.shape[1]) == 0


@dataclass(frozen=True)
class Vote:
    """Knows the training rows at each point, and counts their votes."""

    offsets: Ints  # (points + 1, 2): where a point's entries start in `members` and in `tallies`
    members: Ints  # the rows of each point in turn, its most frequent class first
    tallies: Ints  # (entries, 2): a class, and how many of the point's rows have it
    class_count: int

    @classmethod
    def build(cls, point_of_row: Longs, labels: Ints, class_count: int) -> Self:
        pairs, pair_of_row, counts = np.unique(
            point_of_row * class_count + labels, return_inverse=True, return_counts=True
        )
        points, classes = np.divmod(pairs, class_count)
        offsets = np.zeros((points[-1] + 2, 2), np.int32)
        offsets[1:, 0], offsets[1:, 1] = np.bincount(point_of_row), np.bincount(points)
        members = np.lexsort((labels, -counts[pair_of_row], point_of_row))
        tallies = np.column_stack([classes, counts]).astype(np.int32)
        offsets = offsets.cumsum(axis=0, dtype=np.int32)
        return cls(offsets, members.astype(np.int32), tallies, class_count)

    def with_copies(self, points: Longs, *, without: Ints) -> "Vote":
        """This vote with more points: a copy of each of `points`, less one row of that label."""
        sizes = self.offsets[points + 1] - self.offsets[points]  # rows, and entries in `tallies`
        starts, lengths = starts_of(sizes[:, 1]), sizes[:, 1]
        entries = np.arange(starts[-1]) + (self.offsets[points, 1] - starts[:-1]).repeat(lengths)
        tallies = self.tallies[entries]
        tallies[:, 1] -= tallies[:, 0] == without.repeat(lengths)
        offsets = self.offsets[-1] + (sizes - [1, 0]).cumsum(axis=0, dtype=np.int32)
        arrays = (
            np.vstack([self.offsets, offsets]),
            self.members,
            np.vstack([self.tallies, tallies]),
        )
        return Vote(*arrays, self.class_count)

    def count(self, found: Neighbors, k: int, weights: str) -> tuple[Longs, Doubles, Doubles]:
        """Each query's label and its classes' shares, and the share of one row at each point."""
        vote = _vote if len(found[0]) * k < _GIL_WORK else _vote_without_gil
        return vote(self.offsets, self.tallies, *found, k, WEIGHTS.index(weights), self.class_count)

    def nearest_rows(self, found: Neighbors, weights: Doubles, k: int) -> NeighborRows:
        return NeighborRows(*_nearest_rows(self.offsets, self.members, *found, weights, k))

    def warm_up(self, found: Neighbors) -> None:
        _vote_without_gil(self.offsets, self.tallies, *found, 1, _UNIFORM, self.class_count)

    def stored(self) -> dict[str, Any]:
        return {
            "voters-firsts": self.offsets,
            "voters-members": self.members,
            "voters-tallies": self.tallies,
        }

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        arrays = stored["voters-firsts"], stored["voters-members"], stored["voters-tallies"]
        return cls(*arrays, len(stored["classes"]))


@kernel(error_model="numpy")
def _vote(
    offsets: Ints,
    tallies: Ints,
    starts: Longs,
    points: Longs,
    distances: Doubles,
    k: int,
    weighting: int,
    class_count: int,
) -> tuple[Longs, Doubles, Doubles]:
    """Give labels (queries,), shares (queries, classes) and a weight for each point found.

    For each query: share the k places among the nearest rows, weight them by distance, sum the
    weights by class, and take the nearest of the classes with the largest share.
    """
    labels = np.zeros(len(starts) - 1, np.int64)
    shares, weights = np.zeros((len(labels), class_count)), np.zeros(starts[-1])
    for query in range(len(labels)):
        first, end = starts[query], starts[query + 1]
        nearest, total, places, last = distances[first], 0.0, k, first
        while places > 0 and last < end:  # take equally distant rows together, until k are in
            first_tied, distance, rows = last, distances[last], 0
            while last < end and distances[last] <= distance * TIE:
                rows += offsets[points[last] + 1, 0] - offsets[points[last], 0]
                last += 1
            for at in range(first_tied, last):
                weights[at] = min(places / rows, 1.0)
            places -= rows

        for at in range(first, last):
            if distances[at] > nearest * TIE:
                if weighting == _DISTANCE:  # if the nearest is at distance 0, the rest get 0
                    weights[at] *= nearest / distances[at]
                elif weighting == _TAPERED:
                    further = (distances[at] - nearest) / (distances[last - 1] - nearest)
                    weights[at] *= np.exp(-_TAPER * further)
            total += weights[at] * (offsets[points[at] + 1, 0] - offsets[points[at], 0])

        most = 0.0
        for at in range(first, last):
            weights[at] /= total
            for entry in range(offsets[points[at], 1], offsets[points[at] + 1, 1]):
                shares[query, tallies[entry, 0]] += weights[at] * tallies[entry, 1]
                most = max(most, shares[query, tallies[entry, 0]])

        winner, winner_distance = class_count, np.inf
        for at in range(first, last):
            if distances[at] > winner_distance:
                break
            for entry in range(offsets[points[at], 1], offsets[points[at] + 1, 1]):
                label = tallies[entry, 0]
                if shares[query, label] * TIE >= most and label < winner:
                    winner, winner_distance = label, min(winner_distance, distances[at] * TIE)
        labels[query] = winner
    return labels, shares, weights


@kernel(nogil=True)
def _vote_without_gil(*arguments: Any) -> tuple[Longs, Doubles, Doubles]:
    return _vote(*arguments)


@kernel()
def _nearest_rows(
    offsets: Ints,
    members: Ints,
    starts: Longs,
    points: Longs,
    distances: Doubles,
    weights: Doubles,
    k: int,
) -> tuple[Longs, Doubles, Doubles]:
    """Expand the points found into each query's first k training rows, as (queries, k)."""
    shape = (len(starts) - 1, k)
    rows, row_distances, row_weights = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape)
    for query in range(shape[0]):
        rank = 0
        for at in range(starts[query], starts[query + 1]):
            first = offsets[points[at], 0]
            for member in range(first, min(offsets[points[at] + 1, 0], first + k - rank)):
                rows[query, rank] = members[member]
                row_distances[query, rank], row_weights[query, rank] = distances[at], weights[at]
                rank += 1
    return rows, row_distances, row_weights
