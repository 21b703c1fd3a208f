"""Each kernel against a plain numpy version of its formula."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import rankdata

from nearkin_common.arrays import frozen
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.linalg.gram import Gram
from nearkin_recommender.linalg.topk import best_first, top_k
from nearkin_recommender.scorers import item_knn
from nearkin_recommender.scorers.base import Settings
from nearkin_recommender.scorers.ease import Regression
from nearkin_recommender.scorers.item_knn import Cosines
from nearkin_recommender.scorers.sequential import Sequential
from nearkin_recommender.scorers.spectral import related_items
from tests.recommender.helpers import dataset, random_frame
from tests.recommender.oracles import dense


def training_set(max_head=None, **shape):
    data = dataset(random_frame(**shape))
    basics = data.timelines(), len(data.catalog), data.scale(None), data.description.aggregation
    return replace(TrainingSet.of(*basics), max_head=max_head)


@given(
    st.integers(0, 2**32), st.integers(0, 3000), st.integers(1, 700), st.sampled_from([2, 10**6])
)
def test_top_k_is_a_stable_sort(seed, size, k, variety):
    random = np.random.default_rng(seed)
    values = (random.integers(-variety, variety, size) / 7).astype(np.float32)
    values[random.random(size) < 0.1] = -np.inf
    items = frozen(random.permutation(size), np.int32)
    for floor in (-np.inf, 0.0):
        expected = np.lexsort((items, -values))[: min(k, (values > floor).sum())]
        winners, winning = top_k(values, items, k, floor)
        assert winners.tolist() == items[expected].tolist()
        assert winning.tolist() == values[expected].tolist()


@pytest.mark.parametrize(("users", "items", "parts"), [(30, 40, 1), (400, 700, 3), (9000, 300, 1)])
def test_gram_and_cosines(users, items, parts):
    random = np.random.default_rng(users)
    rated = random.random((users, items)) < np.geomspace(0.5, 0.001, items)
    x = (rated * random.normal(1, 2, rated.shape)).astype(np.float32)
    blocks = LocalBlocks([CSR.of_scipy(csr_array(part)) for part in np.array_split(x, parts)], 2000)
    gram = x.T.astype(np.float64) @ x
    whole = Gram(blocks, rated.sum(axis=0)).symmetric().whole()
    np.testing.assert_allclose(whole, gram, rtol=1e-4, atol=1e-2)

    norms = np.sqrt(gram.diagonal()) + 1e-30
    cosines = gram / norms / norms[:, None]
    np.fill_diagonal(cosines, 0)
    table = Cosines(blocks, rated.sum(axis=0)).nearest(15)
    for item in range(items):
        neighbors, found = table.row(item)
        expected = np.sort(cosines[item][cosines[item] > 0])[::-1][:15]
        np.testing.assert_allclose(found, expected, atol=1e-5)
        np.testing.assert_allclose(found, cosines[item, neighbors], atol=1e-5)


@pytest.mark.parametrize("users", [280, 600])  # solved among users, and among items
def test_ease(users):
    data = training_set(users=users, items=560, most=80)
    (histories,), counts = data.blocks.collect(), data.counts
    x = dense(histories.matrix(np.maximum(0, (histories.values - 3) * 2 / 3)), len(counts))
    gram = x.T @ x
    p = np.linalg.inv(gram + np.diag(20 + 0.5 * gram.diagonal()))
    expected = -p / p.diagonal()
    np.fill_diagonal(expected, 0)
    ease = Regression(LocalBlocks([CSR.of_scipy(csr_array(x))]), counts)
    np.testing.assert_allclose(dense(ease.solve(20, 0.5, 1000), len(counts)), expected, atol=1e-5)
    kept = np.sort(np.abs(dense(ease.solve(20, 0.5, 9), len(counts))))[:, -10:]
    np.testing.assert_allclose(kept[:, 1:], np.sort(np.abs(expected))[:, -9:], atol=1e-5)
    assert not kept[:, 0].any()


def test_the_sequential_model():
    data = training_set(size := 300, users=80, items=400, most=150)
    (histories,), counts = data.blocks.collect(), data.counts
    gram, targets, likes = np.zeros((400, 400)), np.zeros((400, 400)), np.zeros(400)
    for _, items, values, times, _ in map(histories.user, range(80)):
        ahead = rankdata(times) - rankdata(times)[:, None]
        gram[np.ix_(items, items)] += np.exp(-abs(ahead) / 40)
        targets[np.ix_(items, items)] += np.exp(-abs(ahead) / 40) * (1 + 0.5 * np.sign(ahead))
        likes[items] += values >= 4
    gram, targets, likes, counts = (
        gram[:size, :size],
        targets[:size, :size],
        likes[:size],
        counts[:size],
    )
    p = np.linalg.inv(gram + np.diag(200 + 3 * gram.diagonal()))
    expected = p @ targets - p * ((p @ targets).diagonal() / p.diagonal())
    expected *= counts**-0.1 * ((likes + 10 * likes.sum() / counts.sum()) / (counts + 10)) ** 0.5
    expected[:, likes == 0] *= 0.2
    found = dense(Sequential.fit(data, Settings(1000)).table, size)[:size]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_rows_are_put_best_first():
    weights = np.random.default_rng(0).normal(size=(5, 30)).astype(np.float32)
    ordered = best_first(CSR.of_scipy(csr_array(weights)))
    assert (dense(ordered, 30) == weights).all()
    assert (ordered.columns.reshape(5, 30) == np.argsort(-np.abs(weights))).all()


def test_related_items_are_of_one_group_though_few_are_neighbours():
    groups, random = np.arange(400) // 8, np.random.default_rng(0)
    is_kin = (groups[:, None] == groups) & ~np.eye(400, dtype=bool)
    links = is_kin & (random.random(is_kin.shape) < 0.4) | (random.random(is_kin.shape) < 0.0005)
    links[-1] = links[:, -1] = False
    weights = (links * random.uniform(0.9, 1, links.shape)).astype(np.float32)
    related = dense(related_items([best_first(CSR.of_scipy(csr_array(weights)))]), 400)
    unlinked = ~(links | links.T)
    assert np.median(related[is_kin & unlinked]) > 0.9
    assert related[~is_kin].mean() < 0.01
    assert not related[-1].any()


def test_only_a_users_latest_ratings_make_items_similar(monkeypatch):
    monkeypatch.setattr(item_knn, "_MAX_A_USER", 3)
    data = training_set()
    (whole,) = data.blocks.collect()
    latest = [place for end in whole.starts[1:] for place in range(end - 3, end)]
    cut = replace(data, blocks=LocalBlocks([whole.where(np.isin(range(whole.starts[-1]), latest))]))
    size = len(data.counts)
    np.testing.assert_array_equal(*(dense(item_knn.similar_items(x), size) for x in (data, cut)))
