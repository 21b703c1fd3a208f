import csv
import json
import operator
import random
from datetime import UTC, datetime

import pandas as pd
import pytest

from nearkin import InvalidInput, NotFound, Recommender
from nearkin_common.changelog.purge import purge
from nearkin_common.cli import store
from nearkin_common.registry import ModelFolder
from nearkin_recommender.release import trainer
from tests.catalog.conftest import products
from tests.distributed.cluster import DaskCluster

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
    assert purge(trainer, ModelFolder(train.folder, "recommender"), None).refitted == [first]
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


TESTS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
CHOICES = {
    "price": [1.0, 7.5, 20.0, 39.0],
    "brand": ["Acme", "BEST", "Other"],
    "categories": [("Home > Mugs",), ("Garden", "Home > Lamps > Desk"), ("Mugs",)],
    "fresh": [True, False],
    "added": [datetime(year, 1, 1, tzinfo=UTC) for year in (1960, 2026, 2027)],
}


def passes(value, test, operand):
    if test in TESTS:
        return value is not None and TESTS[test](value, operand)
    has = [value]
    if isinstance(value, str | tuple):
        paths = [value] if isinstance(value, str) else value
        has = [step.lower() for path in paths for step in path.split(" > ")]
    wanted = operand if isinstance(operand, list) else [operand]
    found = any((each.lower() if isinstance(each, str) else each) in has for each in wanted)
    return found == (test in ("eq", "any_of"))


def random_condition(dice):
    name = dice.choice([*CHOICES])
    values = ["home", "Mugs", "Desk", "Shed"] if name == "categories" else CHOICES[name]
    test = dice.choice(
        ["eq", "ne", "any_of", "not_in", *TESTS.keys()][: 8 if name in ("price", "added") else 4]
    )
    is_list = test in ("any_of", "not_in")
    return name, test, dice.sample(values, dice.randrange(3)) if is_list else dice.choice(values)


@pytest.mark.parametrize("seed", range(2))
def test_any_changes_and_conditions_agree_with_plain_dicts(train, shop, seed):
    dice, ids = random.Random(seed), [f"P{i}" for i in range(170)]
    shop.put_items({"id": "P0", **{name: values[0] for name, values in CHOICES.items()}})
    model = fields(shop, ids)
    for _ in range(60):
        item = dice.choice(ids[1:20] + ids[150:])
        if dice.random() < 0.2:
            shop.delete_items(item)
            model.pop(item, None)
        else:
            names = dice.sample([*CHOICES], 2)
            given = {name: dice.choice([*CHOICES[name], None]) for name in names}
            shop.put_items({"id": item, **given})
            changed = model.get(item, {"title": ""}) | given
            model[item] = {name: value for name, value in changed.items() if value is not None}
        conditions = [random_condition(dice) for _ in range(dice.randint(1, 2))]
        where = [(name, {test: operand}) for name, test, operand in conditions]
        passing = {
            item
            for item, has in model.items()
            if all(passes(has.get(name), test, operand) for name, test, operand in conditions)
        }
        n, source = dice.choice([5, 200]), dice.choice([*model])
        for listed, expected in [
            (shop.recommend(None, n, where=where), passing),
            (shop.recommend_batch(["u1"], n, where=where, allow_seen=True)[0], passing),
            (shop.similar(source, n, where=where), passing - {source}),
        ]:
            found = {item.id for item in listed}
            assert found <= expected
            assert len(found) == len(listed) == min(n, len(expected))
            assert (scores := [item.score for item in listed]) == sorted(scores, reverse=True)
    assert fields(shop, ids) == model == stored(train, ids)
    train()
    assert stored(train, ids) == model


def test_changes_outlast_training_on_a_cluster(train, shop):
    shop.put_items([POT, {"id": "P1", "stock": 9}])
    with DaskCluster(workers=1) as cluster:
        train(scheduler=cluster.address)
    assert stored(train, ["POT", "P1", "P2"]) == fields(shop, ["POT", "P1", "P2"])
