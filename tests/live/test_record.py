"""Recorded events: in the next answer, all or nothing, and counted once."""

import asyncio
import csv
from datetime import UTC, datetime

import pandas as pd
import pytest

from nearkin import AsyncRecommender, InvalidInput, Recommender
from nearkin.limits import MAX_BATCH_EVENTS
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog.change import ERASE, Change, keyed_hash
from nearkin_common.cli import store as commands
from nearkin_common.registry import ModelFolder
from nearkin_recommender.live.changes import EVENT
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model
from tests.live.helpers import files_with, ratings_of
from tests.servers import nearkin, serve
from tests.training import train_recommender

MAY = datetime(2026, 5, 1, 12, tzinfo=UTC)
PURCHASE = {"user": "n", "item": "X"}


@pytest.fixture
def client(shop):
    with Recommender.load(shop.folder) as loaded:
        yield loaded


def reloaded(folder):
    with Recommender.load(folder) as loaded:
        return ratings_of(loaded)


def test_events_count_at_once_and_after_training(shop, store):
    with Recommender.load(shop.folder, store=store) as client:
        events = [
            PURCHASE | {"value": 3},
            PURCHASE | {"value": -1},
            {"user": "n", "item": "Y", "event": "page_view"},
            {"user": "n", "item": "NEW", "event": "add_to_cart"},
            {"user": 7, "item": "Z", "event": "rating", "value": 1, "time": MAY},
            {"user": 7, "item": "Z", "event": "rating", "value": 5},
        ]
        assert client.record(events).event_count == 6
        found = ratings_of(client)
    assert (found["n"], found["7"]) == ({"X": 2, "Y": 0.25, "NEW": 0.5}, {"Z": 1})
    shop(store=store)
    with Recommender.load(shop.folder, store=store) as client:
        assert ratings_of(client) == found


def test_what_is_a_repeat(client):
    timed, ordered = PURCHASE | {"time": MAY}, {"user": "n", "item": "Y", "order": 1001}
    untimed = {"user": "n", "item": "Z"}
    for _ in range(2):
        client.record([timed, timed, ordered, untimed])
    assert ratings_of(client)["n"] == {"X": 2, "Y": 1, "Z": 2}
    client.record(ordered | {"value": 5})
    assert ratings_of(client)["n"]["Y"] == 5


def test_a_retry_is_applied_once(client):
    request = pb.RecordRequest(events=[pb.Event(user_id="n", item_id="X")], request_id="once")
    for _ in range(2):
        client._transport.send(request)
    assert ratings_of(client)["n"] == {"X": 1}


def test_an_event_that_a_later_file_has_counts_once(shop, client, tmp_path):
    view = {"user": "n", "item": "Y", "event": "view", "time": MAY.replace(microsecond=999_999)}
    client.record([PURCHASE | {"order": "#1"}, view, {"user": "n", "item": "Z", "event": "cart"}])
    file = tmp_path / "log.csv"
    file.write_text(
        "user,item,event,time,order\nn,X,buy,2026-04-30T09:00:00Z,#1\n"
        "n,Y,click,2026-05-01T14:00:00.999+02:00,\n"
    )
    train_recommender(file, shop.folder, force=True)
    assert reloaded(shop.folder) == {"n": {"X": 1, "Y": 0.25, "Z": 0.5}}


def test_a_type_of_its_own_outlasts_the_option_that_added_it(shop):
    shop(event={"wishlist": 2})
    with Recommender.load(shop.folder) as client:
        client.record([PURCHASE | {"event": "Wishlist"}, {"user": "n", "item": "Y"}])
        assert ratings_of(client)["n"] == {"X": 2, "Y": 1}
    ModelFolder(shop.folder).roll_back("v1")
    assert reloaded(shop.folder)["n"] == {"Y": 1}
    shop()
    assert reloaded(shop.folder)["n"] == {"X": 0.25, "Y": 1}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"user": "n"}, "it has no item"),
        (PURCHASE | {"user": ""}, "user id's length"),
        (PURCHASE | {"item": "a\0"}, "NUL"),
        (PURCHASE | {"order": "o" * 257}, "order id's length"),
        (PURCHASE | {"price": 3}, "'price' is none of"),
        (PURCHASE | {"event": "veiw"}, "'veiw' is none of 'purchase', 'view'"),
        (PURCHASE | {"event": "rating"}, "give a rating from 0 to 5"),
        (PURCHASE | {"event": "view", "value": -1}, "above 0"),
        (PURCHASE | {"value": 0}, "above 0"),
        (PURCHASE | {"value": float("inf")}, "above 0"),
        (PURCHASE | {"value": "two"}, "two"),
        (PURCHASE | {"time": "2100-01-01"}, "a day ahead"),
        (PURCHASE | {"time": "soon"}, "soon"),
        (("n", "X"), "an event is a dict"),
    ],
)
def test_a_bad_event_is_named_and_none_is_recorded(client, bad, message):
    with pytest.raises(InvalidInput, match=rf"events\[1\]: .*{message}"):
        client.record([PURCHASE, bad])
    assert "n" not in client.users()


def test_a_long_list_is_checked_first_and_split_between_equal_events(client):
    events = [{"user": n % 7, "item": "X", "time": MAY} for n in range(2 * MAX_BATCH_EVENTS)]
    with pytest.raises(InvalidInput, match=r"events\[10000\]: the type"):
        client.record([*events, {"user": "5", "item": "Y", "event": "?"}])
    assert client.users() == ["a", "b"]
    assert client.record(events).event_count == len(events)
    assert sum(ratings_of(client)[str(user)]["X"] for user in range(7)) == len(events)


def test_a_data_frame_with_gaps(client):
    frame = pd.DataFrame({"user": [1.0, 1.0], "item": ["X", "Y"], "event": ["view", None]})
    client.record(frame.assign(value=[None, 2], time=pd.to_datetime(["2026-05-01 12:00", None])))
    bought, viewed = client.history(1)
    assert (bought.rating, viewed.rating, viewed.time) == (2, 0.25, MAY)


def test_a_model_of_ratings_takes_ratings_only(films_folder):
    with Recommender.load(films_folder) as films:
        films.record([{"user": "n", "item": "1", "value": value} for value in (2, 4)])
        assert ratings_of(films)["n"] == {"1": 4}
        with pytest.raises(InvalidInput, match="takes no event of the type 'view'"):
            films.record([{"user": "n", "item": "1", "event": "view"}])


def test_ratings_are_not_trained_over_live_purchases(shop, client, ratings_file):
    client.record(PURCHASE)
    with pytest.raises(InvalidInput, match="live events of other types"):
        train_recommender(ratings_file, shop.folder, force=True)


def test_a_forgotten_user_is_erased_and_their_old_events_stay_out(shop, client):
    event = {"user": "ada@example.com", "item": "X", "time": MAY, "order": "secret-order"}
    client.record([event, *({"user": n, "item": "Y"} for n in range(4_500))])
    client.record(event | {"item": "Z"})
    shop(force=True)
    assert client.forget("ada@example.com").rating_count == 2
    commands.purge(shop.folder)
    assert files_with(shop.folder, "ada@") == files_with(shop.folder, "secret-order") == []
    shop(force=True)
    with Recommender.load(shop.folder) as later:
        receipt = later.record([event, {"user": "ada@example.com", "item": "Y"}])
        assert (receipt.event_count, receipt.skipped_count) == (1, 1)
        assert ratings_of(later)["ada@example.com"] == {"Y": 1}


def test_the_users_of_a_new_item_are_counted(shop):
    model = Model.load(ModelFolder(shop.folder).current().load())
    state, new = LiveState(model), len(model.catalog)
    events = [("u", "view"), ("u", "cart"), ("v", "purchase"), ("w", "cart"), ("w", "removal")]
    state.apply([Change(EVENT + name, user, "NEW", 1) for user, name in events])
    assert (state.catalog.ids[new], state.event_counts()[new]) == ("NEW", 2)
    state.apply([Change(ERASE, keyed_hash(b"", "u"))])
    assert state.event_counts()[new] == 1


def test_a_file_through_a_server(shop, tmp_path):
    file, out = tmp_path / "orders.csv", tmp_path / "live.csv"
    lines = "Name,Email,Created at,Lineitem quantity,Lineitem sku\n"
    lines += "#1,n,2026-05-01 14:00 +0200,2,X\n#1,,,1,Y\n#2,,2026-05-02 09:00 +0200,1,X\n"
    with serve("recommender", shop.folder) as server:
        command = "record", "--file", file, "--server", server.address
        file.write_text(lines + "#3,n,2100-01-01 09:00 +0200,1,Z\n")
        assert "orders.csv, line 5: the time may lie" in nearkin(*command, status=1).stderr
        file.write_text(lines)
        for _ in range(2):
            done = nearkin(*command)
        assert "Events recorded: 2" in done.stdout
        assert "rows skipped for having no user: 1" in done.stderr

        async def view():
            async with AsyncRecommender(server.address) as client:
                await client.record([PURCHASE | {"event": "view"}])
                return {item.id: item.rating for item in await client.history("n")}

        assert asyncio.run(view()) == {"X": 2.25, "Y": 1}
    commands.export(shop.folder, out)
    first = [*csv.reader(out.read_text().splitlines())][1]
    assert first == ["1", MAY.isoformat(), "record", "n", "X", "purchase", "2.0", "#1", ""]
