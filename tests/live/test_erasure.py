"""`forget` and `purge`."""

import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from nearkin import NotFound, Recommender
from nearkin_common.changelog import log
from nearkin_common.registry import ModelFolder
from tests.live.helpers import files_with, ratings_of
from tests.recommender.helpers import frame, random_frame
from tests.servers import eventually, nearkin, serve
from tests.training import train_recommender

ADA, SECRET = "ada@example.com", "424242424242"  # a user, and an item that only she has


def with_ada(table):
    own = [(ADA, item, 5, 1_502_000_000, f"Film {item}", "Drama") for item in ("1", "2", SECRET)]
    return pd.concat([table, pd.DataFrame(own, columns=table.columns)])


def test_forget_says_what_it_found(films_folder):
    with serve("recommender", films_folder) as server:
        asked = ["--server", server.address]
        assert "9 is forgotten. Ratings removed: 12." in nearkin("forget", "9", *asked).stdout
        assert "Nothing was found of the user '9'" in nearkin("forget", "9", *asked).stdout
        with Recommender(server.address) as films:
            assert (films.forget("nobody").found, films.forget("8").rating_count) == (False, 12)


def test_a_forgotten_user_stays_out_through_retraining_and_rollback(films_folder, ratings_file):
    with Recommender.load(films_folder) as films:
        films.rate("other", "1", 5)
        films.forget("9")
    for live, users in [(True, 60), (False, 59)]:
        with Recommender.train(ratings_file, films_folder, live=live, tune=False) as films:
            assert films.info().user_count == users
    ModelFolder(films_folder).roll_back("v1")
    with Recommender.load(films_folder) as films:
        assert films.recommend("9").strategy == films.predict("9", "1")[0].strategy == "popular"
        assert "9" not in films.users()
        with pytest.raises(NotFound):
            films.history("9")


def test_erasing_does_not_read_the_whole_log(films_folder):
    Recommender.load(films_folder).close()
    with closing(sqlite3.connect(films_folder / "ratings.db")) as connection:
        plan = connection.execute(
            f"EXPLAIN QUERY PLAN {log._ERASE}", {"erased": "9", "last_run": 9}
        )
        assert "INDEX nearkin_log_subjects" in str(plan.fetchall())


def test_a_reader_holds_up_the_erasure_only_until_it_goes(films_folder):
    with (
        serve("recommender", films_folder) as server,
        Recommender(server.address) as films,
        closing(sqlite3.connect(films_folder / "ratings.db", isolation_level=None)) as reader,
    ):
        films.rate(ADA, SECRET, 5)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM nearkin_log").fetchall()
        assert films.forget(ADA).found
        reader.execute("COMMIT")
        # In another process: closing a file here would release the reader's locks on it.
        search = ["grep", "-rqe", ADA, "-e", SECRET, films_folder]
        eventually(lambda: subprocess.run(search, check=False).returncode == 1)


def test_after_retraining_the_new_version_and_the_store_have_nothing_of_the_user(tmp_path):
    table = with_ada(random_frame())
    with Recommender.train(table, tmp_path, tune=False) as films:
        films.rate(ADA, SECRET + "2", 4)
        films.forget(ADA)
    with Recommender.train(table, tmp_path, tune=False) as films:
        assert not films.search(SECRET)
    assert {
        name.split("/")[1] for text in (ADA, SECRET) for name in files_with(tmp_path, text)
    } == {"v1"}


@pytest.mark.parametrize(
    "options", [{"tune": False}, {"method": "cosine", "neighbors": "all"}], ids=str
)
def test_purge_leaves_the_models_that_never_knew_the_user(tmp_path, options):
    folder, table = tmp_path / "films", random_frame()
    with Recommender.train(with_ada(table), folder, **options) as films:
        films.rate(ADA, SECRET + "2", 4)
        train_recommender(with_ada(table), folder, **options)
        films.forget(ADA)
        films.rate("u1", "3", 1)
        expected = ratings_of(films)
    assert "Fitted again without them: v1, v2" in nearkin("purge", folder).stdout
    assert files_with(folder, ADA) + files_with(folder, SECRET) == []

    clean = train_recommender(table, tmp_path / "clean", **options).load()
    for name in ("v1", "v2"):
        purged = ModelFolder(folder).version(name).load()
        np.testing.assert_equal((purged.arrays, purged.texts), (clean.arrays, clean.texts))
    with Recommender.load(folder) as films:
        assert ratings_of(films) == expected
    assert "Fitted" not in nearkin("purge", folder).stdout


def test_purge_under_a_running_server_rewrites_the_stores_files(tmp_path, store, postgres):
    folder = tmp_path / "films"
    train_recommender(with_ada(random_frame()), folder, tune=False, store=store)
    with (
        serve("recommender", folder, "--store", store) as server,
        Recommender(server.address) as films,
    ):
        films.rate(ADA, "5", 4)
        films.rate("someone-else", "5", 4)
        films.forget(ADA)
        nearkin("purge", folder, "--store", store)
        eventually(lambda: not films.search(SECRET))
        assert films.history("someone-else")[0].id == "5"
    files = postgres.files_of(store) if store.startswith("postgresql") else tmp_path
    assert files_with(files, "someone-else")
    assert files_with(files, ADA) + files_with(folder, ADA) == []


def test_purge_removes_a_version_that_would_be_empty_unless_it_is_served(tmp_path):
    with Recommender.train(frame(f"{ADA},A {ADA},B"), tmp_path) as films:
        films.forget(ADA)
    assert "train a new one first" in nearkin("purge", tmp_path, status=1).stderr
    train_recommender(frame("u,A u,B v,A"), tmp_path, force=True)
    assert "Removed: v1" in nearkin("purge", tmp_path).stdout
    assert files_with(tmp_path, ADA) == []
