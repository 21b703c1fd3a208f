import csv
import json
from datetime import UTC, datetime

import pandas as pd
import pytest

from nearkin import InvalidInput, NotFound, Recommender
from nearkin_common.registry import ModelFolder
from nearkin_recommender.cli import store
from nearkin_recommender.training.purge import purge
from tests.catalog.conftest import products

POT = {"id": "POT", "title": "Tea pot", "price": 19.0, "categories": ["Home > Kitchen"]}


def fields(shop, ids):
    return {item.id: {"title": item.title, **item.attributes} for item in shop.get_items(ids)}


def stored(train, ids):
    with Recommender.load(train.folder) as shop:
        return fields(shop, ids)


def test_a_change_shows_in_the_next_answer(shop):
    first = shop.recommend("u0").items[0].id
    assert shop.search("teak") == []
    assert shop.put_items([{"id": first, "title": "Teak tray", "genres": "Trays"}]).item_count == 0
    renamed = shop.recommend("u0").items[0]
    assert (renamed.id, renamed.title, renamed.genres) == (first, "Teak tray", ("Trays",))
    assert [found.id for found in shop.search("teak")] == [first]
    assert "Trays" in shop.info().genres

    assert shop.delete_items([first, "nothing"]).item_count == 1
    assert first not in [item.id for item in shop.recommend("u0", 200)]
    assert (shop.search("teak"), shop.get_items(first), shop.info().item_count) == ([], [], 149)
    with pytest.raises(NotFound):
        shop.similar(first)


def test_a_data_frame_is_put_with_its_types(shop):
    added = datetime(2026, 1, 5, tzinfo=UTC)
    table = {"id": ["P1", "N"], "stock": [7, None], "new": [True, False], "added": [added, None]}
    assert shop.put_items(pd.DataFrame(table)).item_count == 1
    assert fields(shop, "N") == {"N": {"title": "", "new": False}}
    assert fields(shop, "P1")["P1"].items() >= {"stock": 7, "new": True, "added": added}.items()


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ({"id": "B", "price": "cheap"}, "item 2, 'B': 'price' holds numbers"),
        ({"id": "B", "fresh": 1}, "item 2, 'B': 'fresh' holds booleans"),
        ({"id": "B", "price": float("inf")}, "item 2, 'B': the value of 'price' is out of range"),
        ({"id": "B", "size": {"cm": 3}}, "item 2, 'B': 'size' must be a number"),
        ({"id": "", "price": 1}, "item 2, '': the item id's length"),
        ({"price": 1}, "item 2 has no 'id'"),
    ],
)
def test_a_bad_item_is_named_and_refuses_its_batch(shop, item, cause):
    with pytest.raises(InvalidInput, match=cause):
        shop.put_items([POT | {"fresh": True}, item])
    assert (shop.get_items("POT"), "fresh" in shop.info().attributes) == ([], False)


def test_a_bad_condition_is_refused_by_name(shop):
    for where, cause in [
        ({"colour": "red"}, "no attribute 'colour'; their attributes: 'brand'"),
        ({"price": "cheap"}, "'price' holds numbers"),
        ({"brand": {"lt": "B"}}, "'brand' holds texts, which have no order"),
        ({"price": {"below": 3}}, "'price' has no test 'below'"),
        ({"price": None}, "'price' lacks a value"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            shop.recommend("u0", where=where)
        with pytest.raises(InvalidInput, match=cause):
            shop.similar("P0", where=where)


def test_changes_outlast_retraining_rollback_and_purging(train, shop, tmp_path):
    first = ModelFolder(train.folder).current_name()
    shop.put_items([POT, {"id": "P1", "stock": 9, "brand": None}])
    shop.delete_items("P2")
    shop.forget("u5")
    ids = ["POT", "P1", "P2", "P3"]
    expected = fields(shop, ids)
    assert (list(expected), expected["P1"]["stock"]) == (["POT", "P1", "P3"], 9)
    train(live=False)
    assert stored(train, ids) == expected
    ModelFolder(train.folder).roll_back(first)
    assert stored(train, ids) == expected
    assert purge(ModelFolder(train.folder, "recommender"), None).refitted == [first]
    assert stored(train, ids) == expected

    store.export(train.folder, tmp_path / "live.csv")
    rows = list(csv.DictReader((tmp_path / "live.csv").read_text().splitlines()))
    assert [row["change"] for row in rows[:3]] == ["add-item", "change-item", "delete-item"]
    assert json.loads(rows[1]["details"]) == {"stock": 9, "brand": None}


def test_a_newer_items_file_wins_in_its_own_columns(train, shop):
    table = pd.concat([products(), pd.DataFrame([{"sku": "OLD", "title": "Old"}])])
    train(table)
    with Recommender.load(train.folder) as shop:
        shop.put_items([POT, {"id": "P1", "stock": 9, "badge": "new"}, {"id": "OLD", "stock": 1}])
        shop.delete_items("P2")
    train(products())
    now = stored(train, ["POT", "P1", "P2", "OLD"])
    assert list(now) == ["POT", "P1", "P2"]
    assert (now["P1"]["stock"], now["P1"]["badge"]) == (1, "new")
