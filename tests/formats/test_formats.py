"""What a release stored opens whole in every later one."""

import json
import shutil
from pathlib import Path

import pytest

from nearkin import Recommender, Unavailable
from nearkin_common.registry import ModelFolder
from nearkin_common.registry.version import FORMAT
from tests.formats.make import answers
from tests.live.helpers import files_with, ratings_of
from tests.recommender.helpers import frame
from tests.servers import nearkin
from tests.training import train_recommender

HERE = Path(__file__).parent
FORMATS = [str(number) for number in range(1, FORMAT + 1)]


@pytest.mark.parametrize("number", FORMATS)
@pytest.mark.parametrize("name", ["classifier", "recommender", "recommender-cosine"])
def test_a_stored_model_gives_its_answers(number, name, tmp_path):
    expected = json.loads((HERE / number / "answers.json").read_text())[name]
    folder = shutil.copytree(HERE / number / name, tmp_path / name)
    close = [pytest.approx(x, rel=1e-4) if isinstance(x, float) else x for x in expected]
    assert answers(folder) == close


@pytest.mark.parametrize("number", FORMATS)
def test_a_stored_rating_store_keeps_its_changes_and_takes_more(number, tmp_path):
    with Recommender.load(shutil.copytree(HERE / number / "recommender", tmp_path / "m")) as films:
        assert "2" not in films.users()
        assert "7" not in [item.id for item in films.recommend(n=10)]
        assert ("unknown", 3.5) in [(rated.id, rated.rating) for rated in films.history("1")]
        assert films.rate("new", "5", 1).revision == 6
        assert [(rated.id, rated.rating) for rated in films.history("new")] == [("4", 5), ("5", 1)]


def test_a_store_of_format_1_in_postgresql(postgres, tmp_path):
    """shop.sql is its dump. v2 was trained with all its changes but the last, and v1 with none."""
    folder, store = shutil.copytree(HERE / "1" / "shop", tmp_path / "shop"), postgres.new_database()
    with pytest.raises(Unavailable, match="missing or empty"):
        Recommender.load(folder, store=store)
    postgres.run(store, (HERE / "1" / "shop.sql").read_text())
    rows = "a,X,8 a,Y,1 b,X,1 b,Z,2 gone@example.com,X,1 gone@example.com,W,3 back,X,1 back,Y,1"
    table = frame(rows, ["user", "item", "quantity"]).assign(date="2024-01-01")

    for step in [
        lambda: None,
        lambda: ModelFolder(folder).roll_back("v1"),
        lambda: train_recommender(table, folder, store=store, method="cosine", force=True),
        lambda: nearkin("purge", folder, "--store", store),
    ]:
        step()
        with Recommender.load(folder, store=store) as shop:
            assert ratings_of(shop) == {
                "a": {"X": 2},
                "b": {"new": 5, "Z": 2, "X": 1},
                "back": {"Z": 4},
            }
            listed = [item.id for item in shop.recommend()]
            assert ("X" in listed, "Z" in listed) == (True, False)
    assert files_with(folder, "gone@") + files_with(postgres.files_of(store), "gone@") == []
    assert files_with(folder, '"W"') == []
