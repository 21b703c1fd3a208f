"""What every index provides, and the sorted list in which a search keeps its best points."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin_common.arrays import Doubles, Longs
from nearkin_common.kernels import in_parallel, kernel, one_blas_thread, thread_count

# (starts, points, distances): query q found points[starts[q]:starts[q + 1]], nearest first.
Neighbors = tuple[Longs, Longs, Doubles]
Result = TypeVar("Result")
Mask = NDArray[np.uint8]  # a bit for each point that a search passes over; it may end early

NO_MASK: Mask = np.zeros(0, np.uint8)

TIE = 1 + 1e-9  # distances within this factor are equal, whatever order their terms were added in
MAX_TIES = 1_000  # the distinct points beyond k that can share the k-th place
_SQUARED_TIE = TIE**3  # TIE for squared distances, with room for rounding
_THREAD_WORK = 2_000_000  # coordinates read in the time that it takes to start threads
_COSTLY_QUERY, _COSTLY_PART_SIZE = 100_000, 512  # a cancelled batch stops only between parts


class Index(ABC):
    prefix: ClassVar[str]  # of the names that it stores
    part_size: ClassVar[int]  # the most queries in one search
    uses_blas: ClassVar[bool] = False

    @property
    @abstractmethod
    def cost(self) -> int:
        """Roughly how many coordinates one query reads."""

    @abstractmethod
    def search(self, queries: Doubles, k: int, mask: Mask = NO_MASK) -> Neighbors:
        """The k nearest points of each query, and those tied with the k-th."""

    @abstractmethod
    def stored(self) -> dict[str, Any]: ...

    def masking(self, mask: Mask, points: Longs) -> Mask:
        """A copy of `mask` that also hides these points."""
        mask = np.pad(mask, (0, max(0, points.max() // 8 + 1 - len(mask))))
        np.bitwise_or.at(mask, points // 8, (1 << points % 8).astype(np.uint8))
        return mask

    def warm_up(self, queries: Doubles) -> None:
        self.search(queries, 1)

    def query_order(self, queries: Doubles) -> Longs:
        """The order in which these queries are quickest to search."""
        return np.arange(len(queries))

    def search_in_parts(
        self, queries: Doubles, k: int, use: Callable[[Longs, Neighbors], Result]
    ) -> list[Result]:
        """Search on every core. `use` gets each part's query indices and neighbours."""
        order = self.query_order(queries)
        threads = thread_count() if len(queries) * (self.cost + 200 * k) > _THREAD_WORK else 1
        size = self.part_size if self.cost < _COSTLY_QUERY else _COSTLY_PART_SIZE
        count = threads * -(-len(queries) // (threads * size))
        parts = np.array_split(order, min(count, len(order))) if count > 1 else [order]
        with one_blas_thread(self.uses_blas):
            return in_parallel(lambda part: use(part, self.search(queries.take(part, 0), k)), parts)


@kernel(inline="always")
def is_masked(mask: Mask, point: int) -> bool:
    return point >> 3 < len(mask) and mask[point >> 3] >> (point & 7) & 1 == 1


@kernel(inline="always")
def insert_neighbor(
    points: Longs, distances: Doubles, first: int, size: int, k: int, point: int, distance: float
) -> tuple[int, float]:
    """Insert a point among the `size` sorted entries at `first`, and keep the best k and ties.

    Returns the new size, and the bound that the distance of the next point must be under.
    """
    at = first + min(size, k + MAX_TIES - 1)
    end = at + 1
    while at > first and distances[at - 1] > distance:
        points[at], distances[at] = points[at - 1], distances[at - 1]
        at -= 1
    points[at], distances[at] = point, distance
    if end - first < k:
        return end - first, np.inf
    bound = distances[first + k - 1] * _SQUARED_TIE + 1e-300
    while distances[end - 1] >= bound:
        end -= 1
    return end - first, distances[end - 1] if end - first == k + MAX_TIES else bound
