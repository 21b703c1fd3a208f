"""Search among a model version's points, less those that are gone, and among live ones.

Live points get an index of their own, which is built again each time they have grown by a share.
Those that came since are scanned. So on average a write costs the same, however many there are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin_classifier.index import build_index, load_index
from nearkin_classifier.index.base import MAX_TIES, NO_MASK, Index, Mask, Neighbors, insert_neighbor
from nearkin_classifier.index.graph import Graph
from nearkin_common.arrays import Doubles, Ints, Longs, frozen
from nearkin_common.kernels import kernel

_FEWEST_SCANNED, _SCANNED_SHARE = 128, 1 / 32  # with more than both, the index is built again
_FEWEST_IN_GRAPH = 500_000  # coordinates; a scan reads fewer in less time
_GIL_WORK = 200_000  # a search that scans fewer coordinates keeps the GIL
_NO_POINTS = np.zeros(0, np.int64)
_NOTHING: Neighbors = _NO_POINTS, _NO_POINTS, np.zeros(0)


class _Indexed(NamedTuple):
    """The first live points, in an index."""

    own: Index | None = None
    mask: Mask = NO_MASK
    points: Longs = _NO_POINTS  # the point that each of its numbers stands for
    numbers: Longs = _NO_POINTS  # and the reverse, for each of those live points


@dataclass(frozen=True)
class LiveIndex(Index):
    """Live points count on from the trained ones. A search gives points' entries in the vote."""

    part_size, uses_blas = 512, True

    trained: Index
    metric: str
    entries: Ints  # of all points; -1 for one that is gone
    live: Doubles  # the coordinates of the live points
    mask: Mask = field(default_factory=NO_MASK.copy)  # of the trained points
    indexed: _Indexed = field(default_factory=_Indexed)

    def changed(self, entries: Ints, live: Doubles, gone: Longs) -> Self:
        """With more live points, and without those that have just `gone`."""
        first, mask, indexed = len(entries) - len(live), self.mask, self.indexed
        if len(points := gone[gone < first]):
            mask = self.trained.masking(mask, points)
        count = len(indexed.numbers)
        if indexed.own and len(points := gone[(gone >= first) & (gone < first + count)]):
            hidden = indexed.own.masking(indexed.mask, indexed.numbers[points - first])
            indexed = indexed._replace(mask=hidden)
        if len(live) - count > max(_FEWEST_SCANNED, _SCANNED_SHARE * len(indexed.points)):
            indexed = self._indexing(indexed, live, first, np.flatnonzero(entries[first:] >= 0))
        return replace(self, entries=entries, live=live, mask=mask, indexed=indexed)

    @property
    def cost(self) -> int:
        return self.trained.cost + self.live.size

    def search(self, queries: Doubles, k: int, mask: Mask = NO_MASK) -> Neighbors:
        work = queries.size * (len(self.live) - len(self.indexed.numbers) + k)
        return self._search(_joined if work < _GIL_WORK else _joined_without_gil, queries, k)

    def _search(self, joined: Callable[..., Neighbors], queries: Doubles, k: int) -> Neighbors:
        index, hidden, points, numbers = self.indexed
        return joined(
            *self.trained.search(queries, k, self.mask),
            *(index.search(queries, k, hidden) if index else _NOTHING),
            points,
            len(numbers),
            self.live,
            self.entries,
            self.metric == "manhattan",
            queries,
            k,
        )

    def warm_up(self, queries: Doubles) -> None:
        self.trained.warm_up(queries)
        self.search(queries, 1)
        self._search(_joined_without_gil, queries, 1)

    def query_order(self, queries: Doubles) -> Longs:
        return self.trained.query_order(queries)

    def stored(self) -> dict[str, Any]:
        """Live points are in the log."""
        return self.trained.stored()

    def _indexing(self, before: _Indexed, live: Doubles, first: int, present: Longs) -> _Indexed:
        """An index of the live points that are `present`. Beside a graph, many get one too."""
        own: Index | None = None
        mask, points = NO_MASK, present
        if isinstance(self.trained, Graph) and len(present) * live.shape[1] > _FEWEST_IN_GRAPH:
            earlier = before.own if isinstance(before.own, Graph) else None
            if earlier and len(before.points) < 2 * len(present):  # most of its points are left
                added = present[present >= len(before.numbers)]
                mask, points = before.mask, np.concatenate([before.points - first, added])
            else:
                earlier, added = None, present
            own = Graph.grown(earlier, live[added], self.trained.breadth)
        elif len(present):
            built, order = build_index(live[present], self.metric == "manhattan")
            # Read-only, as a loaded index is, so that no kernel is compiled again.
            arrays = {name: frozen(array, array.dtype) for name, array in built.stored().items()}
            own, points = load_index(arrays | {"metric": self.metric}), present[order]
        numbers = np.zeros(len(live), np.int64)
        numbers[points] = np.arange(len(points))
        return _Indexed(own, mask, first + points, numbers)


@kernel(fastmath={"contract", "reassoc"}, forceinline=True)
def _distance(points: Doubles, point: int, queries: Doubles, query: int, manhattan: bool) -> float:
    total = 0.0
    for axis in range(queries.shape[1]):
        gap = points[point, axis] - queries[query, axis]
        total += abs(gap) if manhattan else gap * gap
    return total if manhattan else math.sqrt(total)


@kernel()
def _joined(
    trained_starts: Longs,
    trained_points: Longs,
    trained_distances: Doubles,
    indexed_starts: Longs,
    indexed_numbers: Longs,
    indexed_distances: Doubles,
    indexed_points: Longs,
    indexed_count: int,
    live: Doubles,
    entries: Ints,
    manhattan: bool,
    queries: Doubles,
    k: int,
) -> Neighbors:
    """The nearest of what both indexes found, and of the live points after `indexed_count`."""
    starts = np.zeros(len(queries) + 1, np.int64)
    found = np.empty(len(queries) * (k + MAX_TIES), np.int64)
    distances = np.empty(len(found))
    first_live = len(entries) - len(live)
    for query in range(len(queries)):
        first, size, bound = starts[query], 0, np.inf
        trained_at, indexed_at = trained_starts[query], 0
        trained_end, indexed_end, scanned = trained_starts[query + 1], 0, indexed_count
        if len(indexed_starts):
            indexed_at, indexed_end = indexed_starts[query], indexed_starts[query + 1]
        while True:
            if trained_at < trained_end:
                point, distance = trained_points[trained_at], trained_distances[trained_at]
                trained_at += 1
            elif indexed_at < indexed_end:
                point = indexed_points[indexed_numbers[indexed_at]]
                distance = indexed_distances[indexed_at]
                indexed_at += 1
            elif scanned < len(live):
                point, distance = (
                    first_live + scanned,
                    _distance(live, scanned, queries, query, manhattan),
                )
                scanned += 1
            else:
                break
            if distance < bound and entries[point] >= 0:
                entry = entries[point]
                size, bound = insert_neighbor(found, distances, first, size, k, entry, distance)
        starts[query + 1] = first + size
    return starts, found, distances


@kernel(nogil=True)
def _joined_without_gil(*arguments: Any) -> Neighbors:
    return _joined(*arguments)
