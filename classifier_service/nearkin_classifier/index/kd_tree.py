"""A kd-tree with wide nodes: exact search in few dimensions, in either metric.

Five levels of halving make one node of 32 children, and a leaf holds 32 points. Both are stored
axis by axis, so a few vector instructions measure all 32, and a million points are four steps deep.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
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
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.kernels import kernel

FANOUT = 32
_ONE_LEAF = 256  # points so few that one wide leaf beats any tree; a power of two
_GIL_WORK = 500_000  # a search that reads fewer coordinates, about 0.1 ms of work, keeps the GIL
_FAST = {"contract", "reassoc", "nsz", "nnan"}  # not "ninf": infinity fills the empty slots


@dataclass(frozen=True)
class KdTree(Index):
    """Slot s of a level's n-th node is the next level's node, leaf or point n * FANOUT + s."""

    prefix, part_size = "tree-", 2048

    leaves: Doubles  # (leaves, dimensions, FANOUT)
    boxes: (
        Doubles  # (nodes, dimensions, 2, FANOUT): the least and greatest coordinates of each child
    )
    levels: Longs  # where each level's nodes start in `boxes`, from the root down
    manhattan: bool

    @classmethod
    def build(cls, points: Doubles, manhattan: bool) -> tuple[Self, Longs]:
        """The tree, and the order in which it numbers `points`."""
        order = _kd_order(points)
        width = -(-len(points) // FANOUT) * FANOUT if len(points) <= _ONE_LEAF else FANOUT
        leaves = _as_nodes(points, order, width)
        low, high = _corners(leaves, leaves)
        levels: list[Doubles] = []
        while len(low) > 1:
            lows, highs = (_as_nodes(corners, np.arange(len(low))) for corners in (low, high))
            levels.insert(0, np.stack([lows, highs], axis=2))
            low, high = _corners(lows, highs)
        boxes = np.concatenate([np.empty((0, points.shape[1], 2, FANOUT)), *levels])
        return cls(leaves, boxes, np.cumsum([0, *map(len, levels)])[:-1].copy(), manhattan), order

    @cached_property
    def cost(self) -> int:
        leaves, dimensions, width = self.leaves.shape
        return int(min(leaves, 2 << dimensions) * dimensions * width)

    def search(self, queries: Doubles, k: int, mask: Mask = NO_MASK) -> Neighbors:
        work = len(queries) * (self.cost + 4 * k * k)
        search = _search if work < _GIL_WORK else _search_without_gil
        return search(self.leaves, self.boxes, self.levels, self.manhattan, mask, queries, k)

    def warm_up(self, queries: Doubles) -> None:
        for search in _search, _search_without_gil:
            search(self.leaves, self.boxes, self.levels, self.manhattan, NO_MASK, queries, 1)

    def visits(self, queries: Doubles, k: int) -> float:
        """How many leaves a Euclidean query has to read, on average."""
        starts, _, distances = self.search(queries, k)
        low, high = _corners(self.leaves, self.leaves)
        gaps = np.linalg.norm(queries[:, None] - queries[:, None].clip(low, high), axis=2)
        return float((gaps <= distances[starts[1:] - 1, None]).sum(axis=1).mean())

    def query_order(self, queries: Doubles) -> Longs:
        """Nearby queries go together, so that the leaves they share stay in the cache."""
        if self.leaves.nbytes < 2**20:
            return np.arange(len(queries))
        return _nearest_nodes(self.boxes, self.levels, queries).argsort()

    def stored(self) -> dict[str, Any]:
        return {"tree-leaves": self.leaves, "tree-boxes": self.boxes, "tree-levels": self.levels}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        manhattan = stored["metric"] == "manhattan"
        return cls(stored["tree-leaves"], stored["tree-boxes"], stored["tree-levels"], manhattan)


def _kd_order(points: Doubles) -> Longs:
    """Keep halving along the widest axis, so that each run of FANOUT**n points is a box."""
    order = np.empty(len(points), np.int64)
    unit = max(points.max(), -points.min(), 1e-150)
    # Rounding can make a poorer tree but never a wrong one, since boxes come from the exact points.
    columns = np.divide(points.T, unit, out=np.empty(points.T.shape, np.float32))
    pending = [(0, np.arange(len(points)), columns)]
    while pending:
        first, members, columns = pending.pop()
        if len(members) <= FANOUT:
            order[first : first + len(members)] = members
            continue
        half = 2 ** ((len(members) - 1).bit_length() - 1)
        split = columns[(columns.max(axis=1) - columns.min(axis=1)).argmax()].argpartition(half)
        for side, start in (split[:half], first), (split[half:], first + half):
            pending.append((start, members[side], columns.take(side, axis=1)))
    return order


def _as_nodes(rows: Doubles, order: Longs, width: int = FANOUT) -> Doubles:
    """rows[order] as (n / width, dimensions, width), with infinity in the slots left over."""
    nodes = np.empty((-(-len(rows) // width), rows.shape[1], width))
    slots = np.resize(order, (len(nodes), width))
    for first in range(0, len(nodes), 1024):  # a part at a time, to spare a copy of all the rows
        nodes[first : first + 1024] = rows[slots[first : first + 1024]].transpose(0, 2, 1)
    nodes[-1, :, len(rows) % width or width :] = np.inf
    return nodes


def _corners(lows: Doubles, highs: Doubles) -> tuple[Doubles, Doubles]:
    """The least and greatest coordinates of each node's filled slots, as (nodes, dimensions)."""
    high = highs.max(axis=2)
    high[-1] = highs[-1].max(axis=1, where=np.isfinite(highs[-1]), initial=-np.inf)
    return lows.min(axis=2), high


@kernel(fastmath=_FAST, forceinline=True)
def _measure_boxes(
    boxes: Doubles,
    node: int,
    queries: Doubles,
    query: int,
    manhattan: bool,
    sums: Doubles,
    level: int,
) -> None:
    """Put the query's distance from each child of a node, squared if Euclidean, in sums[level]."""
    for slot in range(sums.shape[1]):
        sums[level, slot] = 0.0
    for axis in range(queries.shape[1]):
        value = queries[query, axis]
        for slot in range(sums.shape[1]):
            gap = value - min(max(value, boxes[node, axis, 0, slot]), boxes[node, axis, 1, slot])
            sums[level, slot] += abs(gap) if manhattan else gap * gap


@kernel(fastmath=_FAST, forceinline=True)
def _measure_points(
    leaves: Doubles,
    leaf: int,
    queries: Doubles,
    query: int,
    manhattan: bool,
    sums: Doubles,
    level: int,
) -> None:
    """As `_measure_boxes`, for the points of a leaf."""
    for slot in range(sums.shape[1]):
        sums[level, slot] = 0.0
    for axis in range(queries.shape[1]):
        value = queries[query, axis]
        for slot in range(sums.shape[1]):
            gap = value - leaves[leaf, axis, slot]
            sums[level, slot] += abs(gap) if manhattan else gap * gap


@kernel(fastmath=_FAST, forceinline=True)
def _nearest_slot(bits: Longs, level: int) -> int:
    """The argmin of the distances in bits[level], which are floats viewed as integers.

    Positive floats sort as their bits do. Writing the slot into the lowest bits turns the argmin
    into a minimum, which vectorises.
    """
    least = 2**63 - 1
    for slot in range(bits.shape[1]):
        least = min(least, (bits[level, slot] & -_ONE_LEAF) | slot)
    return least % _ONE_LEAF


@kernel(fastmath=_FAST)
def _search(
    leaves: Doubles,
    boxes: Doubles,
    levels: Longs,
    manhattan: bool,
    mask: Mask,
    queries: Doubles,
    k: int,
) -> Neighbors:
    """Search depth first for each of the queries (m, dimensions), nearest child first.

    sums[level] holds the distances to the children of the current node at that level, and infinity
    for those already visited. The search goes back up once the nearest is beyond the k-th point.
    """
    starts = np.zeros(len(queries) + 1, np.int64)
    points = np.empty(2 * (len(queries) * k + MAX_TIES), np.int64)
    distances = np.empty(len(points))
    bottom = len(levels)
    sums = np.empty((bottom + 1, leaves.shape[2]))
    bits = sums.view(np.int64)
    for query in range(len(queries)):
        first, size, bound = starts[query], 0, np.inf
        if first + k + MAX_TIES > len(points):
            points = np.concatenate((points, points))
            distances = np.concatenate((distances, distances))
        level, node, is_new = 0, 0, True
        while level >= 0:
            if is_new and level < bottom:
                _measure_boxes(boxes, levels[level] + node, queries, query, manhattan, sums, level)
            elif is_new:
                _measure_points(leaves, node, queries, query, manhattan, sums, level)
            slot = _nearest_slot(bits, level)
            distance, sums[level, slot], is_new = sums[level, slot], np.inf, False
            if distance >= bound:
                level, node = level - 1, node // FANOUT
            elif level < bottom:
                level, node, is_new = level + 1, node * FANOUT + slot, True
            elif not is_masked(mask, node * FANOUT + slot):
                size, bound = insert_neighbor(
                    points, distances, first, size, k, node * FANOUT + slot, distance
                )
        starts[query + 1] = first + size
    if not manhattan:
        for found in range(starts[-1]):
            distances[found] = np.sqrt(distances[found])
    return starts, points, distances


@kernel(nogil=True)
def _search_without_gil(*arguments: Any) -> Neighbors:
    return _search(*arguments)


@kernel(nogil=True, fastmath=_FAST)
def _nearest_nodes(boxes: Doubles, levels: Longs, queries: Doubles) -> Longs:
    """The lowest node that each query reaches by always taking the nearest child."""
    nodes, sums = np.zeros(len(queries), np.int64), np.empty((1, boxes.shape[3]))
    bits = sums.view(np.int64)
    for query in range(len(queries)):
        for first in levels[:-1]:
            _measure_boxes(boxes, first + nodes[query], queries, query, False, sums, 0)
            nodes[query] = nodes[query] * FANOUT + _nearest_slot(bits, 0)
    return nodes
