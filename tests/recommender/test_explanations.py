"""Scores, predicted ratings and their reasons, against the formulas in `oracles`."""

import numpy as np
import pytest

from tests.recommender import oracles
from tests.recommender.helpers import START, Served, predict, random_frame, recommend
from tests.recommender.oracles import histories_of
from tests.training import train_recommender


def trained(table, folder, **options):
    version = train_recommender(table, folder, **options)
    films = Served(version)
    return films.model, films


def assert_reasons(answer, total, model, history, parts, base, size=lambda part: part):
    """The reasons are the five largest `parts`, and the remainder is the others and the `base`."""
    order = np.argsort(-size(parts), kind="stable")
    expected = [place for place in order[:5] if size(parts[place]) > 0]
    assert [(reason.id, reason.rating, reason.contribution) for reason in answer.because] == [
        (
            model.catalog.ids[history.items[place]],
            pytest.approx(history.values[place]),
            pytest.approx(parts[place], abs=1e-4),
        )
        for place in expected
    ]
    assert answer.remainder == pytest.approx(base + np.delete(parts, expected).sum(), abs=1e-4)
    assert total == pytest.approx(base + parts.sum(), abs=1e-4)


@pytest.mark.parametrize("neighbors", ["1", "7", "all"])
@pytest.mark.parametrize("shift", [0, -3])
def test_the_cosine_method(tmp_path, neighbors, shift):
    table = random_frame(most=60)
    table["rating"] += shift + np.random.default_rng(0).random(len(table))  # no ties
    model, films = trained(table, tmp_path, method="cosine", neighbors=neighbors)
    for user in range(0, 60, 6):
        history, user_id = histories_of(model).user(user), model.users.ids[user]
        parts = oracles.cosine_parts(model, history, neighbors)
        for item in recommend(films, user_id, explain=True).items:
            own = parts[:, model.catalog.ids.numbers[item.id]]
            assert_reasons(item, item.score, model, history, own, 0)
        everything = predict(films, user_id, model.catalog.ids, explain=True).predictions
        for each, own in zip(everything, parts.T, strict=True):
            assert_reasons(each, each.rating, model, history, own, 0, np.abs)


@pytest.mark.parametrize("pause", [-5_000_000, 10, 10**8])
def test_the_blend(tmp_path, pause):
    model, films = trained(random_frame(), tmp_path, tune=False, trend=0.5, popular_share=0.25)
    for user in range(0, 60, 3):
        history = histories_of(model).user(user)
        at = int(history.times[-1]) + pause
        parts = oracles.blend_parts(model, history, at)
        bases = 0.25 * model.popularity.scores * (at >= model.popularity.since)
        scores = parts.sum(axis=0) + bases
        scores[history.items] = -np.inf
        listed = recommend(films, model.users.ids[user], at=at, explain=True).items
        items = [model.catalog.ids.numbers[item.id] for item in listed]
        assert items == np.argsort(-scores)[:10].tolist()
        for answer, item in zip(listed, items, strict=True):
            assert_reasons(answer, answer.score, model, history, parts[:, item], bases[item])
            assert answer.base == pytest.approx(bases[item], abs=1e-4)


def test_predicted_ratings(tmp_path):
    model, films = trained(random_frame(), tmp_path, tune=False)
    for user, at in enumerate(
        [START, START + 2_000_000, int(histories_of(model).user(2).times[-1])]
    ):
        parts, baselines = oracles.rating_parts(model, user, at)
        sums = baselines + parts.sum(axis=0)
        bases = baselines + np.clip(sums, 0.5, 5) - sums
        asked = {"at": {"seconds": at}, "explain": True}
        everything = predict(films, model.users.ids[user], model.catalog.ids, **asked).predictions
        for each, own, base in zip(everything, parts.T, bases, strict=True):
            assert_reasons(
                each, each.rating, model, histories_of(model).user(user), own, base, np.abs
            )
