"""A model and its store know each other, so that no other store is ever taken in silence."""

import csv
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count, takewhile

import pytest

from nearkin import InvalidInput, Recommender, Unavailable
from nearkin_common.changelog import location
from tests.live.helpers import ratings_of
from tests.servers import Postgres, eventually, nearkin, serve
from tests.training import train_recommender


def forget_9(folder, store=None):
    with Recommender.load(folder, store=store) as films:
        films.rate("new", "1", 5)
        films.forget("9")


def assert_refused(folder, ratings_file, store=None):
    listen, named = ["--listen", "127.0.0.1:0"], ["--store", store] * bool(store)
    assert (
        "store adopt" in nearkin("serve", "recommender", folder, *listen, *named, status=1).stderr
    )
    with pytest.raises(Unavailable, match="store adopt"):
        train_recommender(ratings_file, folder, store=store, tune=False)


def rated(client, user, item):
    """Whether the write was acknowledged."""
    try:
        return bool(client.rate(user, item, 5))
    except Unavailable:
        return False


@pytest.mark.parametrize("fault", ["deleted", "emptied", "older", "mistyped"])
def test_a_store_that_is_gone_or_older_is_refused_until_adopted(
    films_folder, ratings_file, tmp_path, fault
):
    file, store = films_folder / "ratings.db", None
    Recommender.load(films_folder).close()
    older = file.read_bytes()
    forget_9(films_folder)
    if fault == "mistyped":
        store = f"sqlite:///{tmp_path}/ratnigs.db"
    elif fault == "deleted":
        file.unlink()
    else:
        file.write_bytes(older if fault == "older" else b"")
    assert_refused(films_folder, ratings_file, store)
    assert not (tmp_path / "ratnigs.db").exists()

    nearkin("store", "adopt", films_folder, *[store] * bool(store))
    with Recommender.load(films_folder) as films:
        assert "9" in films.users()


def test_a_database_made_anew_is_refused(films_folder, ratings_file, postgres):
    forget_9(films_folder, store := postgres.new_database())
    postgres.run(store, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert_refused(films_folder, ratings_file, store)


def test_a_read_only_folder_gets_no_new_store(ratings_file, tmp_path, store, monkeypatch):
    train_recommender(ratings_file, tmp_path / "set-up", store=store, tune=False)
    train_recommender(ratings_file, tmp_path / "bare", tune=False)
    monkeypatch.setattr(location, "_is_writable", lambda folder: False)  # root may write anywhere
    forget_9(tmp_path / "set-up", store)
    with pytest.raises(InvalidInput, match=r"read-only.*store adopt"):
        Recommender.load(tmp_path / "bare", store=f"sqlite:///{tmp_path}/new.db")


def test_a_model_remembers_its_store_and_an_unused_one_gives_way(
    films_folder, ratings_file, tmp_path
):
    with Recommender.load(films_folder) as first:
        forget_9(films_folder, f"sqlite:///{tmp_path}/elsewhere.db")
        with pytest.raises(Unavailable, match=r"moved to .*elsewhere"):
            first.rate("late", "1", 5)
    with Recommender.train(ratings_file, films_folder, tune=False) as films:
        assert (films.info().user_count, "9" in films.users()) == (60, False)


def test_a_store_belongs_to_one_model_until_handed_over(
    films_folder, ratings_file, store, tmp_path
):
    other = tmp_path / "other"
    forget_9(films_folder, store)
    with pytest.raises(InvalidInput, match="another model"):
        train_recommender(ratings_file, other, store=store)
    with Recommender.train(ratings_file, other, tune=False) as films:
        for item in range(5):  # more than the other store has, whose revisions must not be skipped
            films.rate("earlier", item, 5)
    train_recommender(ratings_file, other, tune=False)
    with pytest.raises(InvalidInput, match="another model"):
        Recommender.load(other, store=store)
    nearkin("store", "adopt", other, store)
    with Recommender.load(other, store=store) as films:
        assert (films.history("new")[0].rating, "9" in films.users()) == (5, False)


def test_every_acknowledged_write_survives_a_move_under_a_running_server(films_folder, store):
    env = {"PGPASSWORD": Postgres.PASSWORD}
    with (
        serve("recommender", films_folder, env=env) as server,
        Recommender(server.address) as films,
        ThreadPoolExecutor(1) as thread,
    ):
        films.forget("9")
        films.hide("1")
        moving, items = (
            thread.submit(nearkin, "store", "move", films_folder, store),
            map(str, count()),
        )
        acknowledged = [
            item
            for item in takewhile(lambda _: not moving.done(), items)
            if rated(films, "u", item)
        ]
        moving.result()
        eventually(lambda: rated(films, "u", "last"))
    (films_folder / "ratings.db").unlink()
    with Recommender.load(films_folder, store=store) as films:
        assert set(ratings_of(films)["u"]) == {*acknowledged, "last"}
        assert "9" not in films.users()
        assert "1" not in [item.id for item in films.recommend(n=40)]


@pytest.mark.parametrize("way", ["copied over", "renamed over", "whole folder"])
def test_a_backup_restored_under_a_running_server_takes_no_write_until_adopted(
    films_folder, tmp_path, way
):
    backup = tmp_path / "backup"
    with serve("recommender", films_folder) as server, Recommender(server.address) as films:
        films.rate("u", "1", 5)
        nearkin("backup", films_folder, backup)
        films.rate("u", "2", 5)
        if way == "whole folder":
            films_folder.rename(tmp_path / "away")
            backup.rename(films_folder)
        else:
            put = shutil.copyfile if way == "copied over" else shutil.move
            put(backup / "ratings.db", films_folder / "ratings.db")
        with pytest.raises(Unavailable, match=r"ends at revision 1, .* store adopt"):
            films.rate("u", "3", 5)
        nearkin("store", "adopt", films_folder)
        eventually(lambda: rated(films, "u", "4"))
        assert ratings_of(films)["u"] == {"1": 5, "4": 5}


def test_a_folder_made_anew_gets_a_new_store(films_folder, ratings_file):
    with serve("recommender", films_folder) as server, Recommender(server.address) as films:
        films.rate("old", "1", 5)
        shutil.rmtree(films_folder)
        assert not rated(films, "lost", "1")
        train_recommender(ratings_file, films_folder, tune=False)
        eventually(lambda: "old" not in films.users())
        films.rate("new", "1", 5)
    with Recommender.load(films_folder) as films:
        assert "new" in films.users()


def test_a_backup_is_a_model_folder_whose_ratings_move_to_any_store(
    films_folder, postgres, tmp_path
):
    forget_9(films_folder, first := postgres.new_database())
    nearkin("backup", films_folder, tmp_path / "copy", "--store", first)
    with Recommender.load(films_folder, store=first) as films:
        expected = ratings_of(films)
        films.rate("after", "1", 5)
    nearkin("store", "move", tmp_path / "copy", second := postgres.new_database())
    with Recommender.load(tmp_path / "copy", store=second) as films:
        assert ratings_of(films) == expected
    assert stat.S_IMODE((tmp_path / "copy" / "ratings.db").stat().st_mode) == 0o600


def test_export(films_folder, tmp_path):
    with Recommender.load(films_folder) as films:
        films.rate("=cmd", "1", 4.5, at=datetime(2024, 5, 1, tzinfo=UTC))
        films.rate("gone", "1", 1)
        films.unrate("8", "2")
        films.forget("gone")
        films.hide("3")
        films.show("3")
    out = tmp_path / "live.csv"
    assert "Wrote 5 changes" in nearkin("store", "export", films_folder, out).stdout
    header, first, *rest = csv.reader(out.read_text().splitlines())
    assert header == [
        "revision",
        "time",
        "change",
        "user",
        "item",
        "event",
        "value",
        "order",
        "details",
    ]
    assert first == ["1", "2024-05-01T00:00:00+00:00", "rate", "'=cmd", "1", "", "4.5", "", ""]
    assert [row[2:5] for row in rest] == [
        ["unrate", "8", "2"],
        ["forget", "", ""],
        ["hide", "", "3"],
        ["show", "", "3"],
    ]
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
