"""What a release stored opens whole in every later one."""

import json
import shutil
from pathlib import Path

import pytest

from nearkin import Recommender
from nearkin_common.registry.version import FORMAT
from tests.formats.make import answers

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
