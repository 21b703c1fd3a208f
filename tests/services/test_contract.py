"""What a client promises, checked on each of its forms: blocking, asyncio and in process."""

import asyncio
import math
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from nearkin import (
    AsyncClassifier,
    AsyncRecommender,
    Classifier,
    InvalidInput,
    NotFound,
    Recommender,
)

FORMS = ["blocking", "asyncio", "in process"]
NAMES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
SETOSA, VIRGINICA = [5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.2, 2.3]
NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


class Awaited:
    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        return lambda *a, **k: self.runner.run(getattr(self.client, name)(*a, **k))


@contextmanager
def opened(form, blocking, awaitable, address, folder):
    with asyncio.Runner() as runner:
        client = {
            "blocking": lambda: blocking(address),
            "asyncio": lambda: Awaited(awaitable(address), runner),
            "in process": lambda: blocking.load(folder),
        }[form]()
        yield client
        client.close()


@pytest.fixture(scope="module", params=FORMS)
def iris(request, iris_server, iris_model):
    with opened(request.param, Classifier, AsyncClassifier, iris_server.address, iris_model) as it:
        yield it


@pytest.fixture(scope="module", params=FORMS)
def films(request, films_server, films_model, tmp_path_factory):
    folder = shutil.copytree(films_model, tmp_path_factory.mktemp("contract") / "films")
    with opened(request.param, Recommender, AsyncRecommender, films_server.address, folder) as it:
        yield it


def ids(items):
    return [item.id for item in items]


def test_a_row_gets_its_label_vote_and_neighbours(iris):
    answer = iris.classify(SETOSA, explain=True)
    assert (answer.label, answer.outlier, answer.model_version) == ("setosa", False, "v1")
    assert answer.probabilities == {"setosa": 1, "versicolor": 0, "virginica": 0}
    first, second, _ = answer.neighbors
    assert (first.row, first.label, first.distance) == (1, "setosa", 0)
    assert first.features == dict(zip(NAMES, SETOSA, strict=True))
    assert (second.row, second.distance) == (18, pytest.approx(0.1))
    assert list(answer.neighbors.to_frame()["row"][:2]) == [1, 18]
    assert iris.classify(SETOSA).neighbors == []


def test_iris_rows_1_and_2_are_the_textbook_distance_apart(iris):
    distances = {n.row: n.distance for n in iris.classify(SETOSA, k=50, explain=True).neighbors}
    assert distances[2] == pytest.approx(0.538516, abs=1e-6)


@pytest.mark.parametrize(
    "row",
    [
        tuple(VIRGINICA),
        np.array(VIRGINICA, np.float32),
        [str(value) for value in VIRGINICA],
        dict(zip(NAMES[::-1], VIRGINICA[::-1], strict=True)),
        pd.Series(VIRGINICA[::-1], NAMES[::-1]),
        pd.Series(VIRGINICA),
    ],
)
def test_a_row_may_come_in_any_form(iris, row):
    assert iris.classify(row).label == "virginica"


@pytest.mark.parametrize(
    "rows",
    [
        [SETOSA, VIRGINICA],
        np.asfortranarray([SETOSA, VIRGINICA]),
        [SETOSA, [str(value) for value in VIRGINICA]],
        [dict(zip(NAMES, row, strict=True)) for row in (SETOSA, VIRGINICA)],
        pd.DataFrame([SETOSA, VIRGINICA]),
        pd.DataFrame([SETOSA, VIRGINICA], columns=NAMES, index=[7, 3])[NAMES[::-1]],
        pd.DataFrame([SETOSA, VIRGINICA], columns=NAMES).convert_dtypes(),
        dict(zip(NAMES, zip(SETOSA, VIRGINICA, strict=True), strict=True)),
    ],
)
def test_a_batch_may_come_in_any_form(iris, rows):
    answers = iris.classify_batch(rows)
    assert answers.labels == ["setosa", "virginica"]
    assert answers[-1].probabilities == iris.classify(VIRGINICA).probabilities
    assert list(answers.to_frame()["p(setosa)"]) == [1, 0]


def test_an_empty_batch_has_an_empty_answer(iris, films):
    assert iris.classify_batch([]).labels == []
    assert films.recommend_batch([]) == []


def test_large_batches_are_split(iris):
    flowers = load_iris().data
    expected = iris.classify_batch(flowers).labels
    assert (
        iris.classify_batch(np.resize(flowers, (500_000, 4))).labels == (expected * 3334)[:500_000]
    )

    explained = iris.classify_batch(np.resize(flowers, (5_000, 4)), k=100, explain=True)
    alone = iris.classify(flowers[4_999 % 150], k=100, explain=True)
    assert len(explained) == 5_000
    assert [n.row for n in explained[4_999].neighbors] == [n.row for n in alone.neighbors]


def test_a_bad_row_of_a_split_batch_is_named_by_its_place_in_the_whole(iris):
    rows = np.ones((150_000, 4))
    rows[140_000, 2] = math.inf
    with pytest.raises(InvalidInput, match=r"140,?001.*petal_length"):
        iris.classify_batch(rows)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([math.nan, 3, 1, 0], "sepal_length"),
        ([5, None, 1, 0], "sepal_width"),
        ([5, 3, math.inf, 0], "petal_length"),
        ([5, 3, 1, 1e308], "petal_width"),
        ([5, 3, 1, "wide"], "petal_width"),
        ([5, 3, 1], "4"),
        ({"sepal_length": 5, "sepal_width": 3, "petal_length": 1}, "petal_width"),
        ({"sepal_length": 5, "sepal_width": 3, "petal_length": 1, "petal_widht": 0}, "petal_widht"),
        ([SETOSA, SETOSA], "has 2 values"),
        ("5.1 3.5", "not a text"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(iris, row, cause):
    with pytest.raises(InvalidInput, match=cause):
        iris.classify(row)


@pytest.mark.parametrize(
    ("rows", "cause"), [(SETOSA, "list of rows"), ([SETOSA, [1, 2]], "row 2 has 2 values")]
)
def test_a_misshapen_batch_is_refused(iris, rows, cause):
    with pytest.raises(InvalidInput, match=cause):
        iris.classify_batch(rows)


def test_zero_is_not_taken_for_the_default(iris, films):
    with pytest.raises(InvalidInput, match="0"):
        iris.classify(SETOSA, k=0)
    with pytest.raises(InvalidInput, match="0"):
        films.recommend("1", n=0)
    with pytest.raises(InvalidInput, match="give a rating"):
        films.rate("1", "1")


def test_iris_in_millimetres_is_an_outlier(iris):
    assert iris.classify_batch([SETOSA, [51, 35, 14, 2]]).outliers.tolist() == [False, True]


def test_the_models_describe_themselves(iris, films):
    table, ratings = iris.info(), films.info()
    assert ([f.name for f in table.features], table.k, table.row_count) == (NAMES, 3, 150)
    assert (ratings.user_count, ratings.item_count, ratings.rating_count) == (60, 40, 720)
    assert (ratings.feedback, ratings.max_rating, ratings.model.source) == (
        "ratings",
        5,
        "ratings.csv",
    )


def test_recommendations_are_unseen_and_explained_by_the_history(films):
    picks = films.recommend(9, n=5, explain=True, predict=True)
    assert (picks.strategy, len(picks.items)) == ("personal", 5)
    history = {rated.id: rated.rating for rated in films.history("9")}
    assert not history.keys() & ids(picks)
    for item in picks:
        assert item.because
        assert {reason.id: reason.rating for reason in item.because}.items() <= history.items()
        assert 1 <= item.rating <= 5
    assert list(picks.to_frame()["id"]) == ids(picks)


def test_a_visitor_gets_what_goes_with_their_history(films):
    picks = films.recommend(history={"1": 5, 3: 5, "5": 5, "no such": 5}, n=3, at=NOON)
    assert (picks.strategy, picks.unknown_items) == ("personal", ["no such"])
    assert all(int(item.id) % 2 for item in picks)
    assert ids(films.recommend(history=["1", "3", "5"], n=3, at=NOON)) == ids(picks)


def test_filters_shape_the_list(films):
    assert {item.genres for item in films.recommend("9", genres="comedy")} == {("Comedy",)}
    assert {item.genres for item in films.recommend("9", exclude_genres=["Comedy"])} == {("Drama",)}
    seen = ids(films.history("9"))[:3]
    assert set(ids(films.recommend("9", only=seen, allow_seen=True, exclude=seen[0]))) == {
        *seen[1:]
    }
    assert films.recommend("9", only=[]).items == []
    with pytest.raises(InvalidInput, match="genre"):
        films.recommend("9", genre="Comedy")


def test_a_batch_gives_each_user_their_own_answer(films):
    users = ["2", "nobody", "09", "9"] * 3_000
    lists = films.recommend_batch(users, n=3)
    assert [each.strategy for each in lists[-4:]] == ["personal", "popular", "popular", "personal"]
    assert (len(lists), ids(lists[-1])) == (len(users), ids(films.recommend("9", n=3)))


def test_lookups(films):
    assert films.search("the godfather")[0].id == "1"
    assert len(films.similar(1, n=5)) == 5
    predictions = films.predict("9", range(1, 41))
    assert (predictions[0].id, predictions[0].title) == ("1", "Godfather, The (1972)")
    odd, even = np.reshape([each.rating for each in predictions], (20, 2)).mean(axis=0)
    assert odd > even + 0.5
    ratings = [rated.rating for rated in films.history("9")]
    assert (len(ratings), ratings) == (12, sorted(ratings, reverse=True))
    assert films.users()[:3] == ["1", "2", "3"]


def test_an_unknown_item_is_not_found_and_the_message_is_short(films):
    with pytest.raises(NotFound) as raised:
        films.similar("€" * 20_000)
    assert raised.value.reason == "UNKNOWN_ITEM"
    assert len(str(raised.value)) < 200


def test_writes_change_the_very_next_answer(films):
    assert films.rate("newcomer", "2", 5, at=NOON).item_known
    assert not films.rate("newcomer", "next year's film", 3).item_known
    assert films.recommend("newcomer").strategy == "personal"
    assert [(r.id, r.rating) for r in films.history("newcomer")] == [
        ("2", 5),
        ("next year's film", 3),
    ]
    assert films.history("newcomer")[0].time == NOON
    films.unrate("newcomer", "2")
    assert films.recommend("newcomer").strategy == "popular"
    films.forget("newcomer")
    with pytest.raises(NotFound):
        films.history("newcomer")


def test_a_hidden_item_is_in_no_list_until_shown(films):
    best = films.recommend("9").items[0].id
    films.hide(best)
    assert best not in ids(films.recommend("9", n=40)) + ids(films.recommend("nobody", n=40))
    assert best not in ids(films.similar("1", n=40))
    films.show([best])
    assert films.recommend("9").items[0].id == best


def test_many_calls_at_once_from_asyncio(iris_server):
    async def gathered():
        async with AsyncClassifier(iris_server.address) as iris:
            return await asyncio.gather(*(iris.classify(SETOSA) for _ in range(1_000)))

    assert {answer.label for answer in asyncio.run(gathered())} == {"setosa"}


def test_training_takes_a_dataframe(tmp_path):
    table = pd.DataFrame(
        {
            "size": [1.0, 1.1, None, 5.0, 5.1, 5.2] * 2,
            "colour": ["red", "red", "red", "blue", "blue", None] * 2,
            "ripe": [True, True, True, False, False, False] * 2,
            "kind": ["01", "01", "01", "NA", "NA", "NA"] * 2,
        }
    )
    with Classifier.train(table, tmp_path / "table", label="kind", k=1) as fruit:
        assert fruit.classify_batch(table.drop(columns="kind")).labels == list(table["kind"])
        assert fruit.classify({"colour": "red", "size": None, "ripe": True}).label == "01"
        assert fruit.classify(["NA", "red", "True"]).label == "01"

    clicks = pd.DataFrame({"user": [*"aabbb"], "item": [*"XYXYZ"]})
    with Recommender.train(clicks, tmp_path / "clicks") as shop:
        assert ids(shop.recommend("a")) == ["Z"]
