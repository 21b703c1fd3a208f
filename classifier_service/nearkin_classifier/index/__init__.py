"""Nearest-neighbour search: the kinds of index, and the choice among them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.errors import DamagedModel
from nearkin_classifier.index.base import Index
from nearkin_classifier.index.brute_force import BruteForce
from nearkin_classifier.index.graph import Graph
from nearkin_classifier.index.kd_tree import FANOUT, KdTree
from nearkin_common.arrays import Doubles, Longs

TREE_DIMENSIONS = 12  # beyond this, a tree may have to read most of its leaves
_GUIDED_DIMENSIONS = 256
_TREE_SIZE = 20_000  # coordinates so few that visiting them all costs less than a product
_TRIAL_POINTS, _TRIAL_DIMENSIONS = (4_096, 16_384), 128
_SCAN_ADVANTAGE = 6  # how many points a scan reads in the time that a tree reads one


def build_index(
    points: Doubles, manhattan: bool, *, is_guided: bool = False
) -> tuple[Index, Longs]:
    """An index of `points`, and the order in which it numbers them.

    A guide spreads points along its own few axes, so a tree reads few of them.
    """
    if manhattan or (is_guided and points.shape[1] <= _GUIDED_DIMENSIONS) or _suits_a_tree(points):
        return KdTree.build(points, manhattan)
    return BruteForce.build(points)


def load_index(stored: Mapping[str, Any]) -> Index:
    for kind in KdTree, BruteForce, Graph:
        if any(name.startswith(kind.prefix) for name in stored):
            return kind.load(stored)
    raise DamagedModel("the model version lacks an index")


def _suits_a_tree(points: Doubles) -> bool:
    """In many dimensions a tree still wins where the points fill few of them, as categories do.

    Count the leaves that a query reads in two small trees, and extrapolate to all the points.
    """
    count, dimensions = points.shape
    if dimensions <= TREE_DIMENSIONS or points.size <= _TREE_SIZE:
        return True
    small, large = _TRIAL_POINTS
    if count < 3 * large or dimensions > _TRIAL_DIMENSIONS:
        return False
    some = points[np.random.default_rng(0).choice(count, large + 64, replace=False)]
    few, many = (KdTree.build(some[:n], False)[0].visits(some[large:], 10) for n in _TRIAL_POINTS)
    visits = many * (count / large) ** math.log(many / few, large / small)
    return bool(visits * FANOUT * _SCAN_ADVANTAGE < count)
