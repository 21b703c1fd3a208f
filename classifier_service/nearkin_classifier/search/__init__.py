"""Exact nearest-neighbour search, through whichever of two back ends suits the points."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nearkin_classifier.search.scan import Scan
from nearkin_classifier.search.shortlist import Floats, Ints, Neighbors
from nearkin_classifier.search.tree import FAN, Tree
from nearkin_common.kernels import in_parallel, one_blas_thread, thread_count

Index = Tree | Scan
Result = TypeVar("Result")

TREE_DIMENSIONS = 12  # beyond this, a tree may have to read most of its leaves
_TREE_SIZE = 20_000  # coordinates so few that visiting them all costs less than a product
_TRIAL_POINTS, _TRIAL_DIMENSIONS = (4_096, 16_384), 128
_SCAN_ADVANTAGE = 6  # how many points a scan reads in the time that a tree reads one
_THREAD_WORK = 2_000_000  # coordinates read in the time that it takes to start threads
_PART = {Tree: 2048, Scan: 512}  # the most queries in one search


def build_index(points: Floats, manhattan: bool) -> tuple[Index, Ints]:
    """An index of `points`, and the order in which it numbers them."""
    if manhattan or _suits_a_tree(points):
        return Tree.build(points, manhattan)
    return Scan.build(points)


def _suits_a_tree(points: Floats) -> bool:
    """In many dimensions a tree still wins where the points fill few of them, as categories do.

    Two small trees show how the leaves that a query reads grow with the points.
    """
    count, dimensions = points.shape
    if dimensions <= TREE_DIMENSIONS or points.size <= _TREE_SIZE:
        return True
    small, large = _TRIAL_POINTS
    if count < 3 * large or dimensions > _TRIAL_DIMENSIONS:
        return False
    some = points[np.random.default_rng(0).choice(count, large + 64, replace=False)]
    few, many = (Tree.build(some[:n], False)[0].visits(some[large:], 10) for n in _TRIAL_POINTS)
    visits = many * (count / large) ** math.log(many / few, large / small)
    return bool(visits * FAN * _SCAN_ADVANTAGE < count)


def search_in_parts(
    index: Index, queries: Floats, k: int, use: Callable[[Ints, Neighbors], Result]
) -> list[Result]:
    """Search on every core. `use` gets each part's places among `queries`, and what they found."""
    order = index.arrange(queries)
    threads = thread_count() if len(queries) * (index.size + 200 * k) > _THREAD_WORK else 1
    count = threads * -(-len(queries) // (threads * _PART[type(index)]))
    parts = np.array_split(order, min(count, len(order)))
    with one_blas_thread(isinstance(index, Scan)):
        return in_parallel(lambda part: use(part, index.search(queries[part], k)), parts)
