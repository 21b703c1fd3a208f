"""Each kernel against a plain numpy version of its formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import rankdata

from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import frozen
from nearkin_recommender.answers.recommender import Recommender
from nearkin_recommender.fitting.blocks import LocalBlocks
from nearkin_recommender.fitting.fit import fit
from nearkin_recommender.fitting.gram import Gram
from nearkin_recommender.fitting.neighbors import Cosines
from nearkin_recommender.fitting.sequence import fit_sequence
from nearkin_recommender.fitting.sparse import as_matrix, as_table, like_rows, user_rows
from nearkin_recommender.fitting.statistics import by_popularity, fit_scale
from nearkin_recommender.fitting.taste import Taste
from nearkin_recommender.model import predictor
from nearkin_recommender.model.ranker import LATER, all_scores
from nearkin_recommender.model.selection import best
from tests.recommender.helpers import dataset, random_frame


def dense(table, width):
    return as_matrix(table, width).toarray().astype(np.float64)


def prepared(**shape):
    data = dataset(random_frame(**shape))
    blocks, _, counts = by_popularity(data.blocks, len(data.item_ids))
    return blocks, counts, fit_scale(blocks, data.feedback, None)


@given(
    st.integers(0, 2**32), st.integers(0, 3000), st.integers(1, 700), st.sampled_from([2, 10**6])
)
def test_best_is_a_stable_sort(seed, size, k, variety):
    random = np.random.default_rng(seed)
    values = (random.integers(-variety, variety, size) / 7).astype(np.float32)
    values[random.random(size) < 0.1] = -np.inf
    items = frozen(random.permutation(size), np.int32)
    for floor in (-np.inf, 0.0):
        expected = np.lexsort((items, -values))[: min(k, (values > floor).sum())]
        winners, winning = best(values, items, k, floor)
        assert winners.tolist() == items[expected].tolist()
        assert winning.tolist() == values[expected].tolist()


@pytest.mark.parametrize(("users", "items", "parts"), [(30, 40, 1), (400, 700, 3), (9000, 300, 1)])
def test_gram_and_cosines(users, items, parts):
    random = np.random.default_rng(users)
    rated = random.random((users, items)) < np.geomspace(0.5, 0.001, items)
    x = (rated * random.normal(1, 2, rated.shape)).astype(np.float32)
    blocks = LocalBlocks([as_table(csr_array(part)) for part in np.array_split(x, parts)], 2000)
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


@pytest.mark.parametrize("neighbors", ["1", "7", "all"])
@pytest.mark.parametrize("shift", [0, -3])
def test_cosine_scores_are_the_textbooks(neighbors, shift):
    table = random_frame(most=60)
    table["rating"] += shift + np.random.default_rng(0).random(len(table))  # no ties
    options = FitOptions(method="cosine", neighbors=neighbors)
    model = fit(dataset(table), options)
    r = dense(user_rows(model.histories, model.histories.values), len(model.catalog))
    s = r.T @ r / np.outer(*[np.linalg.norm(r, axis=0)] * 2)
    if neighbors != "all":
        s[s < np.sort(s)[:, [-int(neighbors)]]] = 0
    expected = r @ s.T / np.abs(s).sum(axis=1)
    found = [all_scores(model.ranker, model.histories.user(u), LATER) for u in range(len(r))]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("users", [280, 600])  # solved among users, and among items
def test_taste_is_ease(users):
    blocks, counts, scale = prepared(users=users, items=560, most=80)
    x = dense(like_rows(blocks.collect()[0], scale.liking), len(counts))
    gram = x.T @ x
    p = np.linalg.inv(gram + np.diag(20 + 0.5 * gram.diagonal()))
    expected = -p / p.diagonal()
    np.fill_diagonal(expected, 0)
    taste = Taste(blocks, counts, scale.liking)
    np.testing.assert_allclose(dense(taste.solve(20, 0.5, 1000), len(counts)), expected, atol=1e-5)
    kept = np.sort(np.abs(dense(taste.solve(20, 0.5, 9), len(counts))))[:, -10:]
    np.testing.assert_allclose(kept[:, 1:], np.sort(np.abs(expected))[:, -9:], atol=1e-5)
    assert not kept[:, 0].any()


def test_sequence_follows_its_formula():
    blocks, counts, scale = prepared(users=80, items=400, most=150)
    histories, size = blocks.collect()[0], 300
    gram, targets, likes = np.zeros((400, 400)), np.zeros((400, 400)), np.zeros(400)
    for _, items, values, times in map(histories.user, range(80)):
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
    found = dense(fit_sequence(blocks, counts, scale, 1000), size)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_prediction_is_kernel_ridge_without_the_users_own_share():
    model = fit(dataset(random_frame()), FitOptions(tune=False))
    histories, scale, fitted, size = (
        model.histories,
        model.scale,
        model.predictor,
        len(model.catalog),
    )
    _, items, values, times = history = histories.user(0)
    left = dense(user_rows(histories, predictor.residuals(histories, scale, fitted.bias)), size)
    raters = dense(user_rows(histories, np.ones(len(histories.items))), size)[1:]

    def cosine(columns, prior):
        units = columns / np.sqrt((columns**2).sum(axis=0) + prior)
        return units.T @ units

    w, r, c = predictor._TIMED, cosine(left[1:], 20), cosine(raters, 2)
    bias = fitted.bias - left[0] / (raters.sum(axis=0) + 5)
    k = w.constant + w.bias * np.outer(bias, bias) + w.fame * np.outer(fitted.fame, fitted.fame)
    k += w.residuals * r + w.raters * c + w.raters_cubed * c**3 + w.both * r * c

    def near(apart):
        terms = zip((w.minute, w.hour, w.month), (60, 3600, 30 * 86400), strict=True)
        return sum(weight * np.exp(-abs(apart) / period) for weight, period in terms)

    at = int(times[-1]) + 100
    noise = np.diag(1 + w.rare_noise / (raters.sum(axis=0)[items] + 5))
    among = k[np.ix_(items, items)] + near(times - times[:, None]) + noise
    weights = np.linalg.solve(among, (values - scale.mean) / scale.spread - bias[items])
    expected = scale.mean + scale.spread * (bias + (k[:, items] + near(at - times)) @ weights)
    found, _ = Recommender(model).predict(model.user_ids[0], history, range(size), at)
    np.testing.assert_allclose(found, np.clip(expected, 0.5, 5), atol=1e-4)
