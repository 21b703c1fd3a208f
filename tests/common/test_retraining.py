"""`nearkin retrain`, and the folders that `serve DATA` keeps."""

import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

from nearkin import InvalidInput, NotFound, Recommender
from nearkin.recommender.options import RecommenderOptions
from nearkin_common.registry import ModelFolder, retraining
from nearkin_common.registry.own import folder_for
from nearkin_common.registry.recipe import Recipe
from nearkin_recommender.release import trainer
from tests.servers import NEARKIN, nearkin, serve
from tests.training import train_recommender

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1" / "recommender"
COUNTS = "user,item,quantity\na,X,8\na,Y,1\nb,X,1\nb,Z,1\nc,Y,2\nc,Z,1\n"


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch, caplog):
    """The working directory, with jan.csv, feb.csv and a link to the first."""
    monkeypatch.setenv("NEARKIN_HOME", str(tmp_path / "home"))
    caplog.set_level(logging.INFO, "nearkin.notes")
    (shop := tmp_path / "shop").mkdir()
    (shop / "jan.csv").write_text(COUNTS)
    (shop / "feb.csv").write_text(COUNTS + "d,X,1\n")
    (shop / "latest.csv").symlink_to("jan.csv")
    monkeypatch.chdir(shop)
    return shop


def repoint():
    Path("latest.csv").unlink()
    Path("latest.csv").symlink_to("feb.csv")


def served(data):
    """The folder and the version that `serve recommender DATA` would serve."""
    folder = folder_for(trainer, data)
    return folder.path, folder.current_name()


def test_retrain_follows_a_link_with_the_options_and_the_live_changes(shop, postgres):
    folder, store = shop / "model", postgres.new_database()
    with Recommender.train("latest.csv", folder, method="cosine", store=store, force=True) as old:
        old.rate("live", "X", 3)
        old.forget("a")
    repoint()
    os.chdir(shop.parent)
    assert "v2 is now" in nearkin("retrain", folder, env={"NEARKIN_STORE": store}).stdout
    version = ModelFolder(folder).current()
    recipe = Recipe.of(version)
    assert (recipe.source, recipe.options) == (str(shop / "latest.csv"), {"method": "cosine"})
    assert set(version.load().part("users")["ids"]) == {"b", "c", "d", "live"}
    files = filter(Path.is_file, folder.rglob("*"))
    assert not any(postgres.PASSWORD.encode() in file.read_bytes() for file in files)


def test_what_cannot_be_read_again_is_named(shop):
    train_recommender(pd.read_csv("jan.csv"), shop / "model")
    with pytest.raises(InvalidInput, match="DataFrame or a pipe"):
        retraining.plan(ModelFolder(shop / "model"), None)
    with pytest.raises(InvalidInput, match="recorded no source"):
        retraining.plan(ModelFolder(FORMAT_1), None)
    os.mkfifo("pipe")
    with Path("jan.csv").open() as redirected:
        for data in "pipe", f"/dev/fd/{redirected.fileno()}":
            assert trainer.recipe(data, RecommenderOptions()).source is None


@pytest.mark.parametrize("interval", ["24", "0h", "-1h", "daily", "1e9d"])
def test_an_interval_needs_a_unit_and_a_length(interval):
    with pytest.raises(InvalidInput, match="such as"):
        retraining.seconds(interval)


def test_a_schedule_starts_a_folder_survives_bad_runs_and_stops_on_sigterm(shop):
    command = [*NEARKIN, "retrain", "model", "--ratings", "new.csv", "--every", "1s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as schedule:
        try:
            for event, text in [("no file", COUNTS), ("is done", COUNTS[:31]), ("held back", "")]:
                assert any(event in line for line in schedule.stderr)
                Path("draft").write_text(text)
                Path("draft").replace("new.csv")
            assert any("ended with status 1" in line for line in schedule.stderr)
            runs = psutil.Process(schedule.pid).children()
        finally:
            schedule.terminate()
    assert schedule.returncode == 0
    assert not any(run.is_running() for run in runs)


def test_serve_keeps_live_state_when_a_link_is_repointed_and_its_folder_renamed(shop):
    with Recommender.load(served("latest.csv")[0]) as first:
        first.rate("live", "X", 3)
        first.forget("a")
    repoint()
    folder, _ = served("latest.csv")
    os.chdir(shop.rename(shop.with_name("moved")))
    with serve("recommender", "latest.csv") as server, Recommender(server.address) as again:
        assert (again.info().model.version, set(again.users())) == ("v2", {"b", "c", "d", "live"})
    shop.mkdir()
    (shop / "latest.csv").write_text(COUNTS)
    assert served(str(shop / "latest.csv"))[0] != folder


def test_a_copy_gets_its_own_folder_and_another_spelling_does_not(shop):
    folder, _ = served("jan.csv")
    assert served("../shop/latest.csv") == (folder, "v1")
    assert served(str(shutil.copytree(shop, shop.with_name("copy")) / "jan.csv"))[0] != folder


def test_an_abandoned_store_is_named(caplog):
    old, _ = served("jan.csv")
    Recommender.load(old).close()
    Path("jan.csv").unlink()
    assert served("feb.csv")[0] != old
    assert f"{old} holds the live changes" in caplog.text


def test_any_file_that_is_read_retrains_and_no_other(shop):
    for name in "data/year=2025", "data/year=2026":
        Path(name).mkdir(parents=True)
    changes = [
        ("year=2025/part-1.csv", COUNTS, "v1"),
        ("README.md", "notes", "v1"),
        ("year=2026/part-1.csv", COUNTS, "v2"),
        ("items.csv", "item,title\nX,Mug\nY,Tea\nZ,Pot\n", "v3"),
        ("items.csv", "item,title\nX,Big mug\nY,Tea\nZ,Pot\n", "v4"),
    ]
    for name, text, version in changes:
        (shop / "data" / name).write_text(text)
        assert served("data")[1] == version


def test_options_are_remembered_and_their_files_watched():
    folder, _ = served("jan.csv")
    Path("names.csv").write_text("item,title\nX,Mug\nY,Tea\nZ,Pot\n")
    train_recommender("jan.csv", folder, method="cosine", items="names.csv")
    assert served("jan.csv")[1] == "v2"
    for file, version in [("jan.csv", "v3"), ("names.csv", "v4")]:
        os.utime(file, (1, 1))
        assert served("jan.csv")[1] == version
        assert ModelFolder(folder).current().manifest["parameters"]["method"] == "cosine"


def test_serve_says_that_its_retraining_is_held_back_and_does_not_repeat_it():
    folder, _ = served("jan.csv")
    Path("jan.csv").write_text(COUNTS[:31])
    assert served("jan.csv") == (folder, "v1")
    with serve("recommender", "jan.csv") as server, Recommender(server.address) as client:
        assert client.info().model.version == "v1"
        assert "v2 is stored but held back" in server.log
    assert ModelFolder(folder).version_names() == ["v1", "v2"]


def test_a_path_that_does_not_exist_is_not_the_demo():
    from nearkin_classifier.release import trainer as classifiers

    folder_for(classifiers, "iris")
    done = nearkin("serve", "classifier", "/no/such/iris", "--listen", "127.0.0.1:0", status=1)
    assert "no file or model folder /no/such/iris" in done.stderr
    with pytest.raises(NotFound):
        served("no/such/movielens")


def test_finding_a_trained_folder_imports_no_table_reader():
    served("jan.csv")
    script = (
        "import sys; from nearkin_common.registry.own import folder_for;"
        "from nearkin_recommender.release import trainer;"
        "folder_for(trainer, 'jan.csv'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "pyarrow"} & set(modules)


@pytest.fixture
def released(shop):
    """The folder that the first release made for `serve recommender latest.csv`."""
    name = "jan.csv-" + hashlib.sha256(bytes(shop.resolve() / "jan.csv")).hexdigest()[:8]
    folder = shutil.copytree(FORMAT_1, shop.parent / "home" / "models" / "recommender" / name)
    status = Path("latest.csv").stat()
    stamp = [["latest.csv", status.st_size, status.st_mtime_ns]]
    (folder / "source.json").write_text(json.dumps(stamp))
    return folder


def test_the_first_releases_folder_is_kept_untrained_even_after_a_rename(shop, released):
    os.chdir(shop.rename(shop.with_name("moved")))
    assert served("latest.csv") == (released, "v1")


def test_the_first_releases_folder_is_found_through_a_repointed_link(released):
    repoint()
    assert served("latest.csv")[0] == released
    assert ModelFolder(released).version_names() == ["v1", "v2"]


def test_the_first_releases_folder_is_not_retrained_with_unknown_options(released, caplog):
    assert served("latest.csv") == (released, "v1")
    os.utime(released / "source.json", (1, 1))
    ModelFolder(released).publish(ModelFolder(released).current().load())  # as `train --out` did
    repoint()
    assert served("latest.csv") == (released, "v2")
    assert "options of v2 were not recorded" in caplog.text
