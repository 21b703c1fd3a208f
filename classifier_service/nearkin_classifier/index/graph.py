"""faiss's HNSW graph: approximate Euclidean search that reads a few thousand points of any number.

faiss is imported on first use, since only large sets of vectors need it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.progress import progress
from nearkin_classifier.index.base import NO_MASK, Index, Mask, Neighbors
from nearkin_common.arrays import Doubles, Floats, Longs
from nearkin_common.kernels import thread_count

LEAST_AGREEMENT = 0.995

_LINKS, _BUILD_BREADTH = 16, 80  # faiss's M and efConstruction
_BREADTHS = (48, 96, 192, 384)  # its efSearch: how many candidates a search keeps
_VALIDATION_POINTS = 2_000
_PART = 10_000  # points added at a time
_LARGEST = 1e15  # of a coordinate, so that squares fit float32


@dataclass(frozen=True)
class Graph(Index):
    prefix, part_size = "graph-", 256

    content: NDArray[np.uint8]  # the graph and its points, as faiss writes them
    numbers: Longs  # what the model calls each of those points
    breadth: int

    @classmethod
    def build(
        cls, points: Doubles, k: int, label: Callable[[Neighbors], Longs]
    ) -> tuple[Self | None, float]:
        """A graph whose labels agree with exact search, if there is one; and how often they do.

        The validation points join the graph after the trial, as a point is easy to find in it.
        """
        import faiss

        faiss.omp_set_num_threads(thread_count())
        numbers = np.random.default_rng(0).permutation(len(points))
        known, held = np.split(numbers, [-min(_VALIDATION_POINTS, len(points) // 4)])
        graph = _empty_graph(points.shape[1])
        with progress("Building the graph", len(known)) as advance:
            for start in range(0, len(known), _PART):
                graph.add(_rounded(points[known[start : start + _PART]]))
                advance(len(known[start : start + _PART]))

        queries, agreement = _rounded(points[held]), 0.0
        squares, found = graph.storage.search(queries, k)
        if (found < 0).any():
            return None, agreement
        exact = label(_neighbors(squares, found, numbers))
        for breadth in _BREADTHS:
            answers = label(_neighbors(*_search(graph, queries, k, breadth), numbers))
            if (agreement := float(np.mean(answers == exact))) >= LEAST_AGREEMENT:
                graph.add(queries)
                return cls(faiss.serialize_index(graph), numbers, breadth), agreement
        return None, agreement

    @classmethod
    def grown(cls, earlier: "Graph | None", points: Doubles, breadth: int) -> Self:
        """A graph of the `earlier` one's points and then these, which is taken on trust."""
        import faiss

        faiss.omp_set_num_threads(1)  # a server's other cores are answering
        graph = faiss.deserialize_index(earlier.content) if earlier else _empty_graph(len(points.T))
        graph.add(_rounded(points))
        return cls(faiss.serialize_index(graph), np.arange(graph.ntotal), breadth)

    @property
    def cost(self) -> int:
        return int(self.breadth * 2 * _LINKS * self._graph.d)

    def search(self, queries: Doubles, k: int, mask: Mask = NO_MASK) -> Neighbors:
        import faiss

        faiss.omp_set_num_threads(1)  # for this thread; a batch has one on each core already
        found = _search(self._graph, _rounded(queries), k, self.breadth, mask)
        return _neighbors(*found, self.numbers)

    def masking(self, mask: Mask, points: Longs) -> Mask:
        return super().masking(mask, self._places[points])

    def stored(self) -> dict[str, Any]:
        arrays = {"graph-content": self.content, "graph-numbers": self.numbers}
        return arrays | {"graph-breadth": self.breadth}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["graph-content"], stored["graph-numbers"], stored["graph-breadth"])

    @cached_property
    def _places(self) -> Longs:
        """What faiss calls each of the model's points."""
        return self.numbers.argsort()

    @cached_property
    def _graph(self) -> Any:
        """A view of `content`, so that workers share one copy."""
        import faiss

        reader = faiss.ZeroCopyIOReader  # type: ignore[attr-defined]
        return faiss.read_index(reader(faiss.swig_ptr(self.content), self.content.size))


def _empty_graph(dimensions: int) -> Any:
    import faiss

    graph = faiss.IndexHNSWFlat(dimensions, _LINKS)
    graph.hnsw.efConstruction = _BUILD_BREADTH
    return graph


def _rounded(points: Doubles) -> Floats:
    return points.clip(-_LARGEST, _LARGEST).astype(np.float32)


def _search(
    graph: Any, queries: Floats, k: int, breadth: int, mask: Mask = NO_MASK
) -> tuple[Floats, Longs]:
    """Squared distances and points, as (queries, k). Where the graph leads to too few, it scans."""
    import faiss

    options = faiss.SearchParametersHNSW()
    options.efSearch = max(breadth, 2 * k)
    if len(mask):
        hidden = faiss.IDSelectorBitmap(len(mask), faiss.swig_ptr(mask))
        options.sel = shown = faiss.IDSelectorNot(hidden)  # noqa: F841, as `sel` only points to it
    k = min(k, graph.ntotal)
    squares, found = graph.search(queries, k, params=options)
    if (short := found[:, -1] < 0).any():
        squares[short], found[short] = graph.storage.search(queries[short], k, params=options)
    return squares, found


def _neighbors(squares: Floats, found: Longs, numbers: Longs) -> Neighbors:
    k = np.count_nonzero(found[0] >= 0)  # fewer only if a mask has left fewer
    starts = np.arange(len(found) + 1) * k
    return starts, numbers[found[:, :k].ravel()], np.sqrt(squares[:, :k].ravel(), dtype=np.float64)
