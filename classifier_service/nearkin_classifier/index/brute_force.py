"""Brute force by matrix products: exact Euclidean search in many dimensions.

Products in float32 give each distance a lower bound. The few points that it cannot rule out are
measured in float64.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin_classifier.index.base import (
    MAX_TIES,
    NO_MASK,
    Index,
    Mask,
    Neighbors,
    insert_neighbor,
    is_masked,
)
from nearkin_common.arrays import Doubles, Floats, Longs
from nearkin_common.kernels import kernel

_TILE = 512  # points in one product, whose result then fits the cache


@dataclass(frozen=True)
class BruteForce(Index):
    prefix, part_size, uses_blas = "scan-", 512, True

    points: Doubles  # (points, dimensions), which their space has centred
    rounded: Floats  # the points divided by `unit`
    norms: Floats  # lower bounds on their squared lengths
    unit: Doubles  # one number: the largest coordinate
    tiles: Longs  # where each starts; shuffled, as sorted points would keep replacing the best

    @classmethod
    def build(cls, points: Doubles) -> tuple[Self, Longs]:
        """The index, and the order in which it numbers `points`."""
        unit = max(points.max(), -points.min(), 1e-150)
        rounded = np.divide(points, unit, out=np.empty(points.shape, np.float32))
        norms = np.einsum("ij,ij->i", points, points) / unit**2 * _rounding_factor(points.shape[1])
        tiles = np.random.default_rng(0).permutation(np.arange(0, len(points), _TILE))
        index = cls(points, rounded, norms.astype(np.float32), np.array([unit]), tiles)
        return index, np.arange(len(points))

    @property
    def cost(self) -> int:
        return self.points.size

    def search(self, queries: Doubles, k: int, mask: Mask = NO_MASK) -> Neighbors:
        arrays = self.points, self.rounded, self.norms, self.unit[0], self.tiles
        return _search(*arrays, mask, queries, k)

    def stored(self) -> dict[str, Any]:
        return {
            "scan-points": self.points,
            "scan-rough": self.rounded,
            "scan-norms": self.norms,
            "scan-unit": self.unit,
            "scan-tiles": self.tiles,
        }

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        points, rounded, norms = stored["scan-points"], stored["scan-rough"], stored["scan-norms"]
        return cls(points, rounded, norms, stored["scan-unit"], stored["scan-tiles"])


@kernel()
def _rounding_factor(dimensions: int) -> float:
    """The share of |p|² + |q|² that is left after the worst rounding of a float32 distance."""
    return 1 - (dimensions + 16) * 2.0**-24


@kernel(fastmath=True)
def _squared_distance(points: Doubles, point: int, queries: Doubles, query: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        total += (points[point, axis] - queries[query, axis]) ** 2
    return total


@kernel(nogil=True)
def _search(
    exact: Doubles,
    rounded: Floats,
    norms: Floats,
    unit: float,
    tiles: Longs,
    mask: Mask,
    queries: Doubles,
    k: int,
) -> Neighbors:
    """Search points (n, dimensions) for queries (m, dimensions), one tile of points at a time.

    |p - q|² is |p|² - 2 p·q + |q|², and one matrix product gives p·q for a whole tile.
    """
    count, dimensions = queries.shape
    doubled, query_norms = np.zeros((count, dimensions), np.float32), np.zeros(count)
    for query in range(count):
        norm = 0.0
        for axis in range(dimensions):
            norm += (queries[query, axis] / unit) ** 2
        if norm < 1e30:  # a query that would overflow float32 stays zero, so no point is skipped
            query_norms[query] = norm * _rounding_factor(dimensions) - 1e-30
            for axis in range(dimensions):
                doubled[query, axis] = -2 * queries[query, axis] / unit

    room = k + MAX_TIES
    points, distances = np.empty(count * room, np.int64), np.empty(count * room)
    sizes, bounds = np.zeros(count, np.int64), np.full(count, np.inf)
    scratch = np.empty(count * _TILE, np.float32)
    for tile in tiles:
        tile_norms = norms[tile : tile + _TILE]
        width = len(tile_norms)
        products = scratch[: count * width].reshape(count, width)
        np.dot(doubled, rounded[tile : tile + _TILE].T, products)
        for query in range(count):
            limit = np.float32(bounds[query] / unit**2 * (1 + 1e-6) - query_norms[query])
            first_hit, last_hit = np.int32(width), np.int32(-1)
            for slot in range(width):  # vectorised: the span of the points that may be near enough
                is_hit = tile_norms[slot] + products[query, slot] <= limit
                first_hit = min(first_hit, np.int32(slot) if is_hit else np.int32(width))
                last_hit = max(last_hit, np.int32(slot) if is_hit else np.int32(-1))
            for slot in range(first_hit, last_hit + 1):
                if tile_norms[slot] + products[query, slot] > limit or is_masked(mask, tile + slot):
                    continue
                distance = _squared_distance(exact, tile + slot, queries, query)
                if distance < bounds[query]:
                    sizes[query], bounds[query] = insert_neighbor(
                        points, distances, query * room, sizes[query], k, tile + slot, distance
                    )
                    limit = np.float32(bounds[query] / unit**2 * (1 + 1e-6) - query_norms[query])

    starts = np.zeros(count + 1, np.int64)
    for query in range(count):
        starts[query + 1] = starts[query] + sizes[query]
        for rank in range(sizes[query]):
            points[starts[query] + rank] = points[query * room + rank]
            distances[starts[query] + rank] = np.sqrt(distances[query * room + rank])
    return starts, points, distances
