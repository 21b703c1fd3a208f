import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, ndcg_score, recall_score, root_mean_squared_error

from nearkin.errors import InvalidInput
from nearkin.recommender.options import FitOptions
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import DAY, Histories
from nearkin_recommender.evaluation import protocol
from nearkin_recommender.evaluation.summary import evaluate
from nearkin_recommender.training import holdout
from tests.recommender.helpers import dataset, frame, ids, predict, random_frame, recommend


def test_the_cuts():
    days = [0] * 3 + [5] * 8 + [7] * 4 + [9] * 3 + [40] * 2
    histories = Events.of_histories(
        Histories.stacked(
            [
                Histories.of([0, n], range(n), np.ones(n), np.multiply(days[:n], DAY))
                for n in (20, 9, 4)
            ]
        )
    )
    assert holdout.same_visit(histories).test.items.tolist() == [16, 17, 18, 19, 8]
    assert holdout.returning(histories).test.items.tolist() == [15, 16, 17, 18, 19]
    assert holdout.returning(histories).request_times[0] == 9 * DAY
    assert holdout.next_item(histories).test.items.tolist() == [19, 8, 3]
    by_date = holdout.calendar(histories, 7 * DAY)
    assert (by_date.train.lengths.tolist(), by_date.test.lengths.tolist()) == (
        [11, 9, 4],
        [7, 0, 0],
    )
    assert holdout.at_random(histories).test.lengths.tolist() == [4, 1, 0]


def test_ratings_of_one_second_are_cut_in_the_order_of_their_ids():
    data = dataset(frame(" ".join(f"u,{item},5,100" for item in (10, 9, 100, 2, 1))))
    (item,) = holdout.same_visit(data.blocks.collect()[0]).test.items
    assert data.catalog.ids[item] == "100"


def test_the_model_cannot_see_test_ratings(method):
    """Swap every test rating for another item and value: the models must not change by a bit."""
    data = dataset(random_frame(users=200))
    (histories,) = data.blocks.collect()
    held = (
        np.arange(len(histories.items))
        >= (histories.starts[:-1] + holdout.last_fifths(histories))[histories.users]
    )
    items, values = histories.items.copy(), np.where(held, 5.5 - histories.values, histories.values)
    for user in range(200):
        own = histories.users == user
        unseen = np.setdiff1d(np.arange(len(data.catalog.ids)), items[own])
        items[own & held] = unseen[: (own & held).sum()]
    swapped = Histories.of(histories.starts, items, values, histories.times)

    runs = []
    for version in (data, data.with_events(Events.of_histories(swapped))):
        outcomes, model = protocol.compare(
            version, protocol.rounds(version)[0], FitOptions(method=method)
        )
        runs.append((outcomes["same visit"][method].ndcg.mean(), model.contents()))
    (ndcg, first), (other_ndcg, second) = runs
    assert ndcg != other_ndcg
    np.testing.assert_equal(vars(first), vars(second))


def test_the_figures_are_scikit_learns_of_what_a_servicer_answers(serve):
    table = random_frame(users=120).astype({"item": int}).sort_values(["user", "timestamp", "item"])
    by_user = table.groupby("user")
    held = by_user.cumcount(ascending=False) < by_user.item.transform("size") // 5
    train, test = table[~held], table[held]
    assert train.item.nunique() == table.item.nunique() == 90
    servicer = serve(train)

    relevant, ranked, predicted = [], [], []
    for user, own in test.groupby("user"):
        at = int(own.timestamp.min())
        reply = predict(servicer, user, list(own.item.astype(str)), at={"seconds": at})
        predicted += [prediction.rating for prediction in reply.predictions]
        if (own.rating >= 4).any():
            relevant.append(np.isin(range(90), own.item[own.rating >= 4]))
            ranked.append(np.zeros(90))
            ranked[-1][list(map(int, ids(recommend(servicer, user, at=at))))] = np.arange(10, 0, -1)

    figures = evaluate(dataset(table), FitOptions()).splits["same visit"].methods["blend"]
    listed = np.array(ranked) > 0
    assert figures.ndcg.value == pytest.approx(ndcg_score(relevant, ranked, k=10))
    assert figures.recall.value == pytest.approx(recall_score(relevant, listed, average="samples"))
    assert figures.coverage == pytest.approx(listed.any(axis=0).mean())
    assert figures.rmse.value == pytest.approx(root_mean_squared_error(test.rating, predicted))
    assert figures.mae.value == pytest.approx(mean_absolute_error(test.rating, predicted))
    assert figures.ndcg.low < figures.ndcg.value < figures.ndcg.high


def test_an_item_that_training_never_saw_is_a_miss():
    rows = " ".join(f"u,{item},5,{item}" for item in range(1, 6))
    evaluation = evaluate(dataset(frame(rows)), FitOptions())
    assert evaluation.splits["same visit"].methods["blend"].ndcg.value == 0
    assert evaluation.skipped == ["returning"]


def test_data_without_times_gets_a_random_split_and_too_little_a_message():
    clicks = dataset(random_frame()[["user", "item"]])
    ((name, split),) = evaluate(clicks, FitOptions()).splits.items()
    assert (name, list(split.methods)) == ("random", ["blend", "cosine", "popularity"])
    assert split.methods["blend"].rmse is None
    with pytest.raises(InvalidInput, match="it has no times"):
        evaluate(clicks, FitOptions(), "calendar")
    with pytest.raises(InvalidInput, match="too small"):
        evaluate(dataset(frame("u,A v,B")), FitOptions())


def test_a_calendar_with_enough_users_is_the_default_and_tunes_each_date_anew(monkeypatch):
    monkeypatch.setattr(protocol, "_CALENDAR_LISTS", 30)
    data, options = dataset(random_frame(users=120)), FitOptions(ranker=False)
    evaluation = evaluate(data, options)
    assert evaluation.others == ["same visit", "returning", "next item"]
    last = protocol.fit(data.with_events(protocol.rounds(data)[-1].train), options)
    first, *_, settings = evaluation.splits["calendar"].settings
    assert first != settings == last.parameters


def test_the_blend_on_movielens(data):
    ratings = dataset(data / "ml-latest-small")
    outcomes = protocol.compare(ratings, protocol.rounds(ratings)[0], FitOptions())[0]["same visit"]
    count, squares, _ = outcomes["blend"].errors.sum(axis=0)
    assert outcomes["blend"].ndcg.mean() >= 0.145
    assert (squares / count) ** 0.5 <= 0.840
    assert outcomes["cosine"].ndcg.mean() == pytest.approx(0.100, abs=0.001)
    assert outcomes["popularity"].ndcg.mean() == pytest.approx(0.074, abs=0.001)


@pytest.mark.parametrize(
    ("neighbors", "mse", "within"), [("all", 9.8952, 1e-3), ("20", 3.695, 5e-3)]
)
def test_the_textbooks_training_error(data, neighbors, mse, within):
    model = protocol.fit(
        dataset(data / "ml-latest-small"), FitOptions(method="cosine", neighbors=neighbors)
    )
    assert protocol.training_mse(model) == pytest.approx(mse, abs=within)
