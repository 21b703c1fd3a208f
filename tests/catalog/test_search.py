import pandas as pd
import pytest

from nearkin import Recommender
from nearkin.cli.items import find_item, item_to_write
from tests.training import train_recommender

TITLES = {
    "1": "Godfather, The (1972)",
    "2": "Star Wars: Episode IV - A New Hope (1977)",
    "3": "Interstellar (2014)",
    "4": "300 (2007)",
    "5": "Interns (1962)",
    "6": "Star 80 (1983)",
    "300": "Quiz Show (1994)",
}


def load(rows, folder):
    train_recommender(pd.DataFrame(rows), folder, tune=False)
    return Recommender.load(folder)


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    rows = [{"user": u, "item": i, "title": title} for u in "ab" for i, title in TITLES.items()]
    with load(rows, tmp_path_factory.mktemp("films")) as films:
        yield films


@pytest.mark.parametrize(("text", "item"), [("godf", "1"), ("star w", "2"), ("interst", "3")])
def test_prefixes_match(films, text, item):
    assert [(found.id, found.match) for found in films.search(text)] == [(item, "prefix")]


def test_a_title_comes_before_an_id_only_in_a_search(films):
    assert [(f.id, f.match) for f in films.search("300")] == [("4", "title"), ("300", "id")]
    assert find_item(films, "300").id == "300"


def test_ids_are_searched_where_there_are_no_titles(tmp_path):
    rows = [{"user": u, "item": i} for u in "ab" for i in ("green tea", "teapots", "mug")]
    with load(rows, tmp_path / "shop") as shop:
        assert [found.id for found in shop.search("tea")] == ["green tea", "teapots"]
        assert [found.match for found in shop.search("mug")] == ["id"]
        assert item_to_write(shop, "teapot", as_id=False)[0] == "teapot"
