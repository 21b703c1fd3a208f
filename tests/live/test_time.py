"""Time decides between a file and live changes."""

from datetime import UTC, datetime, timedelta

import pytest

from nearkin import InvalidInput, Recommender
from nearkin_common.changelog import location
from nearkin_common.registry import ModelFolder
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model
from tests.live.helpers import ratings_of
from tests.recommender.helpers import frame
from tests.servers import serve
from tests.training import train_recommender

NEXT_MONTH = (datetime.now(UTC) + timedelta(days=30)).date()


def on(month):
    return datetime(2024, month, 1, tzinfo=UTC)


def test_later_rows_count_after_a_count_is_set_or_taken_back(shop):
    with serve("recommender", shop.folder) as server, Recommender(server.address) as client:
        client.rate("a", "X")
        client.unrate("a", "Y")
        assert ratings_of(client)["a"] == {"X": 1}
    shop(f"a,X,5,{NEXT_MONTH}\na,Y,5,{NEXT_MONTH}\n")
    with Recommender.load(shop.folder) as client:
        assert ratings_of(client)["a"] == {"X": 6, "Y": 5}
        client.unrate("a", "Y")  # also what is dated ahead
        assert ratings_of(client)["a"] == {"X": 6}


def test_the_later_rating_stands_and_the_far_future_is_refused(tmp_path):
    rows = frame("u,A,5,2024-04-01 u,B,5,2024-04-01 u,C,5, v,A,1,2024-03-01")
    with Recommender.train(rows, tmp_path) as films:
        films.rate("u", "new", 2, at=on(6))
        films.rate("u", "new", 3, at=on(2))
        for item, month in [("A", 1), ("B", 5), ("C", 1)]:
            films.rate("u", item, 1, at=on(month))
        with pytest.raises(InvalidInput, match="a day ahead"):
            films.rate("u", "A", 1, at=datetime(2100, 1, 1, tzinfo=UTC))
        expected = {"new": 2, "A": 5, "B": 1, "C": 1}
        assert ratings_of(films)["u"] == expected
    with Recommender.train(rows, tmp_path) as films:
        assert ratings_of(films)["u"] == expected


def test_a_count_that_is_in_the_file_and_live_counts_once(shop):
    with Recommender.load(shop.folder) as client:
        client.rate("c", "X", 2, at=on(3))
    shop("c,X,2,2024-03-01\n")
    with Recommender.load(shop.folder) as client:
        assert ratings_of(client)["c"] == {"X": 2}


def test_a_forgotten_users_newer_rows_are_a_new_users(shop):
    with Recommender.load(shop.folder) as client:
        client.forget("a")
    shop(f"a,Z,3,{NEXT_MONTH}\n", force=True)
    with Recommender.load(shop.folder) as client:
        assert ratings_of(client)["a"] == {"Z": 3}
    ModelFolder(shop.folder).roll_back("v1")
    with Recommender.load(shop.folder) as client:
        assert client.users() == ["b"]


def test_a_file_on_another_scale_than_the_live_ratings_is_refused(tmp_path):
    with Recommender.train(frame("u,A,10 u,B,1 v,A,7"), tmp_path) as films:
        films.rate("w", "A", 9)
    for force in (False, True):
        with pytest.raises(InvalidInput, match=r"from 1 to 5, but .* such as 9"):
            train_recommender(frame("u,A,5 u,B,1 v,A,4"), tmp_path, force=force)


def test_a_worker_holds_only_what_its_version_lacks(shop):
    def held(name):
        folder = ModelFolder(shop.folder)
        with location.opened(folder, None) as log:
            state = LiveState(Model.load(folder.version(name).load()), log.owner.store_id, log.key)
            return [change.item for page in log.since(state.start) for change in page.changes]

    with Recommender.load(shop.folder) as client:
        client.rate("c", "X")
        client.hide("Y")
        shop()
        client.rate("c", "Z")
    shop(live=False)
    assert [held(name) for name in ("v1", "v2", "v3")] == [[*"XYZ"], ["Z"], [*"XYZ"]]
    for name in ("v1", "v2", "v3"):
        ModelFolder(shop.folder).roll_back(name)
        with Recommender.load(shop.folder) as client:
            assert ratings_of(client)["c"] == {"X": 1, "Z": 1}
            assert "Y" not in [item.id for item in client.recommend()]
