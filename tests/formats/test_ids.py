"""An id has one spelling, and what a release stored under another still applies."""

import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest

from nearkin import Recommender
from nearkin_common.cli import store as commands
from nearkin_common.ids import plain_id
from tests.live.helpers import ratings_of
from tests.recommender.helpers import load_ratings
from tests.training import train_recommender

HERE = Path(__file__).parent


def test_only_whole_floats_are_respelled():
    floats = ["17850.0", "-3.00", "0.0", "1e+05", "9.780306406001e+12"]
    assert [*map(plain_id, floats)] == ["17850", "-3", "0", "100000", "9780306406001"]
    others = ["07", "07.0", "1.5", "1.10", "12E3", "1e5", "9.78031E+12", "1e+16", "1.25e+01", "a.0"]
    assert [*map(plain_id, others)] == others


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "excel"])
def test_every_format_gives_the_same_ids(form, tmp_path):
    key = uuid.UUID(int=5)
    tables = [
        ([4100.0, None], [9780306406001.0, 1.0], ("4100", "9780306406001")),
        ([key, key], [Decimal("1.0000000000")] * 2, (str(key), "1")),
    ]
    for users, items, expected in tables:
        data = frame = pd.DataFrame({"user": users, "item": items})
        if form != "frame":
            data = tmp_path / f"table.{'xlsx' if form == 'excel' else form}"
            getattr(frame, f"to_{form}")(data, index=False)
        assert load_ratings(data)[0].rows == [(*expected, 1)]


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
