import pandas as pd
import pytest

from nearkin import Recommender
from tests.catalog.conftest import products
from tests.recommender.helpers import random_frame
from tests.training import train_recommender

NEW = [
    {"id": "MUG", "title": "red mug no0", "categories": "Home > Mugs"},
    {"id": "LAMP", "title": "blue lamp no1", "categories": "Home > Lamps"},
    {"id": "ODD", "title": "Xylophone"},
]
IDS = [item["id"] for item in NEW]


def ids(items):
    return [item.id for item in items]


def are_mugs(items):
    return all("mug" in item.title for item in items)


def check_new_items(shop):
    assert ids(shop.recommend("u0", only=IDS))[0] == "MUG"  # u0 takes mugs, and u1 lamps
    assert ids(shop.recommend("u1", only=IDS))[0] == "LAMP"
    assert ids(shop.similar("MUG"))[0] == "P0"
    assert are_mugs(shop.similar("MUG"))
    assert "MUG" in ids(shop.similar("P0"))
    assert len(shop.similar("ODD")) == 10


def test_an_item_that_is_put_is_scored_at_once_and_after_retraining(train, shop):
    shop.put_items(NEW)
    check_new_items(shop)
    train()
    with Recommender.load(train.folder) as again:
        check_new_items(again)


def test_so_is_one_that_only_the_items_file_has(train):
    train(pd.concat([products(), pd.DataFrame(NEW).rename(columns={"id": "sku"})]))
    with Recommender.load(train.folder) as shop:
        check_new_items(shop)
        assert sorted(ids(shop.recommend("u0", 200, allow_seen=True))) == sorted(
            [*products().sku, *IDS]
        )


def test_the_cosine_method_scores_only_those_that_are_put(train):
    table = pd.concat([products(), pd.DataFrame(NEW[:1]).rename(columns={"id": "sku"})])
    train(table, method="cosine", force=True)
    with Recommender.load(train.folder) as shop:
        assert shop.similar("MUG") == []
        shop.put_items(NEW)
        assert are_mugs(shop.similar("MUG"))


def test_titles_that_are_put_after_training_count(clicks, tmp_path):
    train_recommender(clicks, tmp_path / "bare", tune=False)
    with Recommender.load(tmp_path / "bare") as shop:
        shop.put_items(NEW)
        shop.recommend("u0")
        shop.put_items(products().rename(columns={"sku": "id"}))
        check_new_items(shop)


@pytest.mark.parametrize("asked", [{"history": ["MUG"]}, {"viewing": "MUG"}, {"cart": ["MUG"]}])
def test_a_new_item_leads_to_others_and_is_named_as_the_reason(shop, asked):
    shop.put_items(NEW)
    picks = shop.recommend(n=5, explain=True, **asked)
    assert (picks.strategy, picks.unknown_items) == ("personal", [])
    assert are_mugs(picks)
    assert {reason.id for item in picks for reason in item.because} == {"MUG"}
    everything = ids(shop.recommend(n=200, **asked))
    assert "MUG" not in everything
    assert len(everything) == 152


def test_the_reasons_for_a_new_item_are_its_whole_personal_score(shop):
    shop.put_items(NEW)
    (bare,) = shop.recommend(history=["P3", "P6", "P9"], only="MUG", explain=True)
    assert {reason.id for reason in bare.because} == {"P3", "P6", "P9"}
    assert sum(reason.contribution for reason in bare.because) == pytest.approx(bare.score, 1e-3)


def test_new_items_do_not_flood_a_list(shop):
    before = shop.recommend("u0")
    best = before.items[0]
    shop.put_items({"id": f"N{i}", "title": best.title} for i in range(30))
    for i in range(30):
        for user in range(8):
            shop.rate(f"new{user}", f"N{i}")
    after = ids(shop.recommend("u0"))
    assert [item for item in after if item[0] == "P"] == ids(before)[:8]
    assert len(after) == 10


def test_live_events_lift_a_new_item(shop):
    shop.put_items({"id": twin, "title": "red mug"} for twin in "AB")
    assert ids(shop.recommend("u0", only=["A", "B"])) == ["A", "B"]
    assert "B" not in ids(shop.recommend())
    for user in range(100):
        shop.rate(f"new{user}", "B")
    assert ids(shop.recommend("u0", only=["A", "B"])) == ["B", "A"]
    assert "B" in ids(shop.recommend())
    assert "B" not in ids(shop.recommend("new0", 200))


def test_a_new_film_has_a_predicted_rating(tmp_path):
    train_recommender(random_frame(), tmp_path / "films", tune=False)
    with Recommender.load(tmp_path / "films") as films:
        films.put_items([{"id": "twin", "title": "Film 3 (1953)"}, {"id": "odd"}])
        twin, film, odd = films.predict("u0", ["twin", "3", "odd"], explain=True)
        assert twin.rating == pytest.approx(film.rating, abs=0.01)
        assert 0.5 <= odd.rating <= 5
        (listed,) = films.recommend("u0", only="twin", predict=True)
        assert listed.rating == pytest.approx(twin.rating, abs=1e-4)


def test_a_list_that_is_asked_for_again_follows_the_new_items(shop):
    def lists():
        """Each is asked for twice, and must be what scoring gives."""
        found = []
        for user in ("u0", "u1", "u2"):
            for n in (5, 2, 20):
                first, again = ids(shop.recommend(user, n)), ids(shop.recommend(user, n))
                assert first == again == ids(shop.recommend(user, n, explain=True))
                found += first
        return found

    shop.put_items(NEW[2:])
    assert "MUG" not in lists()
    shop.put_items(NEW[:1])
    before = lists().count("MUG")
    shop.record([{"user": f"fan{number}", "item": "MUG"} for number in range(100)])
    assert lists().count("MUG") > before
    shop.hide(["MUG"])
    assert "MUG" not in lists()
