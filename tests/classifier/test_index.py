"""Both back ends against a plain numpy search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from nearkin_classifier.index import build_index
from nearkin_classifier.index.base import MAX_TIES, TIE
from nearkin_classifier.index.brute_force import BruteForce
from nearkin_classifier.index.kd_tree import KdTree

BACK_ENDS = {
    "tree": (lambda points: KdTree.build(points, False), "euclidean"),
    "manhattan tree": (lambda points: KdTree.build(points, True), "cityblock"),
    "scan": (BruteForce.build, "euclidean"),
}
SHAPES = {
    "normal": lambda values: values,
    "lattice": np.round,
    "far from the origin": lambda values: values + 1e6,
    "tiny": lambda values: values * 1e-60,
    "huge": lambda values: values * 1e90,
    "heavy tails": lambda values: values**15,
}


def assert_exact(found, order, distances, k):
    starts, points, reported = found
    for query, expected in enumerate(distances):
        entries = slice(starts[query], starts[query + 1])
        rows, kth = order[points[entries]], np.sort(expected)[min(k, len(expected)) - 1]
        assert len(set(rows)) == len(rows)
        assert set(np.flatnonzero(expected <= kth * TIE)) <= set(rows) or len(rows) == k + MAX_TIES
        assert expected[rows].max() <= kth * TIE**4
        np.testing.assert_allclose(reported[entries], np.sort(expected)[: len(rows)], rtol=1e-12)


@pytest.mark.parametrize("back_end", BACK_ENDS)
@given(
    count=st.sampled_from([1, 2, 31, 32, 33, 147, 256, 257, 1024, 1025, 3000]),
    dimensions=st.sampled_from([1, 2, 5, 17, 70]),
    k=st.sampled_from([1, 2, 5, 40, 600]),
    shape=st.sampled_from(list(SHAPES)),
    seed=st.integers(0, 1000),
)
def test_finds_the_nearest_and_their_ties(back_end, count, dimensions, k, shape, seed):
    build, metric = BACK_ENDS[back_end]
    values = SHAPES[shape](np.random.default_rng(seed).normal(size=(count + 10, dimensions)))
    points, queries = values[:count], values[-12:]
    index, order = build(points)
    assert_exact(index.search(queries, k), order, cdist(queries, points, metric), k)


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_query_equally_far_from_everything_finds_a_bounded_number(back_end):
    index, _ = BACK_ENDS[back_end][0](np.random.default_rng(0).normal(size=(5_000, 3)))
    starts, _, distances = index.search(np.full((1, 3), 1e99), 5)
    assert starts[1] == 5 + MAX_TIES
    assert np.isfinite(distances[: starts[1]]).all()


@pytest.mark.parametrize(
    ("dimensions", "filled", "kind"), [(4, 4, KdTree), (20, 20, BruteForce), (20, 3, KdTree)]
)
def test_a_large_batch_answers_each_query_in_its_place(dimensions, filled, kind):
    random = np.random.default_rng(0)
    points = random.normal(size=(50_000, dimensions))
    points[:, filled:] /= 100
    index, order = build_index(points, manhattan=False)
    assert isinstance(index, kind)
    wanted, nearest = random.permutation(len(points))[:5_000], np.full(5_000, -1)

    def keep(part, found):
        nearest[part] = order[found[1][found[0][:-1]]]

    index.search_in_parts(points[wanted] + 1e-6, 1, keep)
    assert (nearest == wanted).all()
