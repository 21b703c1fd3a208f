"""An id has one spelling, and what a release stored under another still applies."""

import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin import InvalidInput, Recommender
from nearkin.recommender.options import FitOptions
from nearkin_common.cli import store as commands
from nearkin_common.ids import plain_id
from tests.live.helpers import ratings_of
from tests.recommender.helpers import load_ratings
from tests.tables.helpers import workbook
from tests.training import train_recommender

HERE = Path(__file__).parent


def test_only_whole_floats_are_respelled():
    floats = ["17850.0", "-3.00", "0.0", "1e+05", "9.780306406001e+12"]
    assert [*map(plain_id, floats)] == ["17850", "-3", "0", "100000", "9780306406001"]
    others = ["07", "07.0", "1.5", "1.10", "12E3", "1e5", "9.78031E+12", "1e+16", "1.25e+01", "a.0"]
    assert [*map(plain_id, others)] == others


def test_padding_and_quotes_are_no_part_of_an_id():
    assert {*map(plain_id, [" 007 ", "'007'", '="007"', "'007"])} == {"007"}
    assert plain_id("'@bob") == "@bob"
    others = ["a b", "O'Neil", "'71", "'a' or 'b'", '"Heroes"', "''"]
    assert [*map(plain_id, others)] == others


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "excel", "json", "sql"])
def test_every_format_gives_the_same_ids(form, tmp_path):
    key = uuid.UUID(int=5)
    tables = [
        ([4100.0, None], [9780306406001.0, 1.0], ("4100", "9780306406001")),
        ([key, key], [Decimal("1.0000000000")] * 2, (str(key), "1")),
        (["007  ", None], [Decimal("0.0000000000")] * 2, ("007", "0")),
    ]
    for users, items, expected in tables:
        data = frame = pd.DataFrame({"user": users, "item": items})
        file, query = tmp_path / f"table.{'xlsx' if form == 'excel' else form}", None
        if form in ("json", "sql"):  # which have no UUIDs or decimals
            frame = frame.map(lambda x: x if isinstance(x, float) else str(x), na_action="ignore")
        if form == "sql":
            data, query = f"sqlite:///{file}", "SELECT * FROM t"
            frame.to_sql("t", data, index=False, if_exists="replace")
        elif form != "frame":
            more = {"orient": "records"} if form == "json" else {}
            getattr(frame, f"to_{form}")(data := file, index=False, **more)
        assert load_ratings(data, FitOptions(query=query))[0].rows == [(*expected, 1)]


def test_a_workbook_gives_ids_as_it_shows_them(save):
    rows = [["user", "item", "rating"], [1, 123456789, 4], [123456, 5, 3]]
    file = save(workbook(data=rows, formats={"A": '"C"00000', "B": r"000\-00\-0000", "C": "0.00"}))
    assert load_ratings(file)[0].rows == [
        ("C00001", "123-45-6789", 4),
        ("C123456", "000-00-0005", 3),
    ]
    assert load_ratings(file, FitOptions(cell_formats=False))[0].user_ids == ["1", "123456"]


@pytest.mark.parametrize("ids", [["9.78031E+12"], [2.0**60], np.array([2**24 + 2], np.float32)])
def test_an_id_that_has_lost_digits_is_refused(ids):
    with pytest.raises(InvalidInput, match=r"row 1, column 'item'.* lost .*digits"):
        load_ratings(pd.DataFrame({"user": ["u"], "item": ids}))


def test_genres_may_be_lists_in_any_format(save):
    genres = [["Drama", "War, Cold"], []]
    films = pd.DataFrame({"id": [7.0, 8.0], "title": ["Up", "It"], "genres": genres})
    objects = films.assign(genres=[[{"id": 1, "name": name} for name in own] for own in genres])
    for content in films.to_parquet(), films.to_csv(index=False), objects.to_json(orient="records"):
        options = FitOptions(items=save(content))
        assert load_ratings(pd.DataFrame({"user": 1, "item": [7, 8]}), options)[0].genres == genres


def test_what_the_release_stored_under_floats(tmp_path):
    """It trained on float-ids.csv; then came rate 2.0 8.0 5, rate 4.0 9.0 3, forget 3.0, forget 4
    and hide 9.0."""
    folder = shutil.copytree(HERE / "1" / "float-ids", tmp_path / "shop")
    for step in [
        lambda: None,
        lambda: commands.purge(folder),
        lambda: train_recommender(
            HERE / "1" / "float-ids.csv", folder, method="cosine", force=True
        ),
    ]:
        step()
        with Recommender.load(folder) as shop:
            assert ratings_of(shop) == {
                "1": {"7": 1, "8": 1, "9": 2},
                "2": {"7": 1, "8": 5, "9": 1},
                "07": {"7": 1},
                "7": {"8": 1},
            }
            assert shop.history("2.0") == shop.history(2)
            assert [item.id for item in shop.recommend(exclude=["7.0"])] == ["8"]
    with Recommender.load(folder) as shop:
        assert shop.forget("1.0").rating_count == 3


def test_what_the_release_stored_for_a_workbook_that_shows_zeros(save, tmp_path):
    """It trained on these rows, and read 00001 as 1; then came rate 1 9 5, rate "pad " 7 2,
    forget 3, forget 'q', and hide 8."""
    rows = [[1, 7, 4], [1, 8, 2], [2, 7, 5], [2, 9, 3], [3, 8, 1], [3, 9, 4], ["'q'", 7, 3]]
    padded = workbook(
        data=[["user", "item", "rating"], *rows], formats=dict.fromkeys("AB", "00000")
    )
    file = save(padded, "ratings.xlsx")
    folder = shutil.copytree(HERE / "1" / "workbook", tmp_path / "films")
    for is_retrained in False, True, True:
        if is_retrained:
            train_recommender(file, folder, method="cosine", force=True)
        with Recommender.load(folder) as films:
            assert ratings_of(films) == {
                "1": {"7": 4, "8": 2, "9": 5},
                "2": {"7": 5, "9": 3},
                "pad": {"7": 2},
            }
            assert films.history("00001") == films.history("1")
            assert films.history("pad ") == films.history("pad")
            assert [item.id for item in films.recommend(exclude=["00007"])] == ["9"]
    with Recommender.train(file, tmp_path / "new", method="cosine") as films:
        assert films.users() == ["00001", "00002", "00003", "q"]
        assert not films.recommend("1").user_known
