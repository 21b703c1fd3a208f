"""What a recommender counts of its lists, and which events it credits to them."""

import dataclasses
import shutil
import time

import pandas as pd
import pytest

from nearkin import InvalidInput, Recommender
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.registry import ModelFolder
from nearkin_recommender.api.service import RecommenderService
from tests.training import train_recommender


@pytest.fixture(scope="module")
def shop_model(tmp_path_factory):
    """Users u0 to u19 each bought three of the items P0 to P19."""
    rows = [(f"u{n}", f"P{(n + step) % 20}", "purchase") for n in range(20) for step in range(3)]
    folder = tmp_path_factory.mktemp("shop-model")
    train_recommender(pd.DataFrame(rows, columns=["user", "item", "event"]), folder)
    return folder


@pytest.fixture
def folder(shop_model, tmp_path):
    return shutil.copytree(shop_model, tmp_path / "shop")


@pytest.fixture
def shop(folder):
    with Recommender.load(folder) as client:
        yield client


def counts(client):
    """By version and placement, the counts that are not 0."""
    return {
        (each.model_version, each.placement): {
            name.removesuffix("_count"): count
            for name, count in dataclasses.asdict(each).items()
            if name.endswith("_count") and count
        }
        for each in client.overview().traffic.placements
    }


def event(list_id, kind="click", **fields):
    return {"user": "u1", "item": "P9", "event": kind, "recommendation_id": list_id} | fields


def copy_version(folder):
    model = ModelFolder(folder, "recommender")
    return model.publish(model.current().load())


def test_every_kind_of_list_has_an_id_that_events_are_credited_to(shop):
    assert counts(shop) == {}
    home, stranger, visitor = shop.recommend("u1"), shop.recommend("new"), shop.recommend()
    batch = shop.recommend_batch(["u2", "nobody"])
    product, cart = shop.recommend("u1", viewing="P5", cart=["P6"]), shop.recommend(cart=["P6"])
    similar = shop.similar("P5")
    with pytest.raises(InvalidInput):
        shop.recommend("u1", n=0)
    assert len({each.id for each in [home, stranger, visitor, *batch, product, cart, similar]}) == 8

    events = [event(home.id), event(home.id), event(batch[0].id, "purchase", value=3)]
    events += [event(product.id, "add_to_cart"), event(cart.id, "rating", value=1), event(None)]
    events += [event(f" {similar.id} ", "view"), event(home.id, "purchase", value=-1)]
    shop.record(pd.DataFrame(events))
    assert counts(shop) == {
        ("v1", "home"): {"list": 5, "fallback": 3, "unknown_user": 2, "click": 2, "purchase": 1},
        ("v1", "product"): {"list": 1, "cart": 1},
        ("v1", "cart"): {"list": 1, "rating": 1},
        ("v1", "similar"): {"list": 1, "click": 1},
    }
    assert shop.overview().traffic.uncredited_event_count == 0


def test_a_model_of_ratings_is_credited_with_them(films_folder):
    with Recommender.load(films_folder) as films:
        rating = event(films.recommend("9").id, "rating", item="1", value=5, time=2 * 10**8)
        films.record(rating)
        films.record(rating)
        assert counts(films) == {("v1", "home"): {"list": 1, "rating": 1}}


def test_a_made_up_id_is_recorded_but_not_credited(shop, films_folder):
    real = shop.recommend("u1").id
    with Recommender.load(films_folder) as films:
        made_up = [films.recommend("9").id, "junk", "\0", "é" * 10_000, 17, real[:-1], real + "0"]
    made_up += [real.replace("home", "cart"), *(real.replace("v1", f"v{n}") for n in range(2, 99))]
    assert shop.record([event(each) for each in made_up]).event_count == len(made_up)
    assert counts(shop) == {("v1", "home"): {"list": 1}}
    assert shop.overview().traffic.uncredited_event_count == len(made_up)


def test_an_event_is_credited_once_and_only_if_it_is_recorded(shop, folder):
    list_id = shop.recommend("u1").id
    click = pb.Event(user_id="u1", item_id="P9", type="view", recommendation_id=list_id)
    request = pb.RecordRequest(events=[click], request_id="once")
    again = [event(list_id, time=10**9), event(list_id, "purchase", order="1001")]
    with Recommender.load(folder) as replica:
        for client in shop, replica, shop:
            client._transport.send(pb.RecordRequest(events=[click], validate_only=True))
            client._transport.send(request)
            client.forget("nobody")  # which brings it level with the store
            client.record(again)
        assert counts(replica) == {}
    with pytest.raises(InvalidInput):
        shop.record([event(list_id), event(list_id, "no such type")])
    shop.forget("u2")
    assert shop.record(event(list_id, user="u2", time=10**9)).skipped_count == 1
    assert counts(shop) == {("v1", "home"): {"list": 1, "click": 2, "purchase": 1}}
    shop.record([event(list_id, time=10**9 + 1), event(list_id, "cart", time=10**9)])
    assert counts(shop)["v1", "home"] == {"list": 1, "click": 3, "cart": 1, "purchase": 1}


def test_any_replica_credits_any_version_in_the_folder(shop, folder):
    old = shop.recommend("u1").id
    copy_version(folder)
    with Recommender.load(folder) as newer:
        new = newer.similar("P1").id
        newer.record(event(old))
        shop.record(event(new))  # of a version that it has yet to load
        assert counts(newer) == {("v2", "similar"): {"list": 1}, ("v1", "home"): {"click": 1}}
        assert counts(shop) == {("v2", "similar"): {"click": 1}, ("v1", "home"): {"list": 1}}


def test_counts_outlast_a_swap_and_go_with_their_version(folder):
    service, served = RecommenderService(folder), []
    for _ in range(8):
        loaded = service.load(copy_version(folder))
        served.append(loaded.answer(pb.RecommendRequest(user_id="u1")).id)
        first = pb.Event(user_id="u1", item_id="P9", type="view", recommendation_id=served[0])
        loaded.answer(pb.RecordRequest(events=[first]))
        loaded.sum_up()
        loaded.close()
    traffic = service.ledger.report()
    lists = [(each.model_version, each.list_count) for each in traffic.placements]
    assert lists == [(name, 1) for name in reversed(service.folder.version_names())]
    assert (len(lists), traffic.uncredited_event_count) == (5, 3)


def test_the_share_of_the_catalog_is_of_one_day_and_of_what_may_be_listed(shop, monkeypatch):
    def shown():
        traffic = shop.overview().traffic
        return traffic.shown_item_count, traffic.item_count

    assert shown() == (0, 20)
    shop.recommend(only=["P1", "P2", "P3"])
    shop.recommend(only=["P3", "P4"])
    assert shown() == (4, 20)
    shop.hide(["P1"])
    shop.delete_items(["P2", "P19"])
    shop.put_items({"id": "NEW", "title": "A new one"})
    assert shown() == (2, 18)
    tomorrow = time.monotonic() + 86_401
    monkeypatch.setattr(time, "monotonic", lambda: tomorrow)
    shop.recommend(only=["P5"])
    assert shown() == (1, 18)


def test_live_changes_are_counted_by_kind(shop):
    shop.record([event(None), event(None, "purchase")])
    shop.rate("u3", "P1", 2)
    shop.put_items({"id": "P1", "price": 2})
    shop.forget("u4")
    expected = {"events": 2, "item changes": 1, "ratings": 1, "users forgotten": 1}
    assert shop.overview().live_changes == expected
