"""Live ratings: their store, faults in it, and their way into the next model."""

import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import psutil
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nearkin import InvalidInput, NotFound, Recommender, Unavailable, Unsupported
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.registry import ModelFolder
from nearkin_recommender.live import schema
from nearkin_recommender.live.database import Database
from nearkin_recommender.live.store import Store
from tests.faults import kill_during_writes
from tests.load import RPCS, channel
from tests.servers import Postgres, eventually, nearkin, serve
from tests.training import train_recommender


def ratings_of(films):
    return {user: {r.id: r.rating for r in films.history(user)} for user in films.users()}


def test_any_writes_give_the_same_ratings_live_restarted_and_retrained(
    films_folder, ratings_file, store, tmp_path
):
    chance = random.Random(0)
    with Recommender.load(films_folder, store=store) as films:
        expected = ratings_of(films)
        for _ in range(300):
            user = chance.choice(["1", "2", "3", "new", "007", "é'; --"])
            item = chance.choice([*map(str, range(1, 12)), "new", "%s"])
            if (draw := chance.random()) < 0.03:
                films.forget(user)
                expected.pop(user, None)
            elif draw < 0.3:
                films.unrate(user, item)
                expected.get(user, {}).pop(item, None)
            else:
                films.rate(user, item, rating := chance.choice([1, 2.5, 3.3, 5]))
                expected.setdefault(user, {})[item] = rating
        expected = {user: rated for user, rated in expected.items() if rated}
        assert ratings_of(films) == expected

    with Recommender.load(films_folder, store=store) as restarted:
        assert ratings_of(restarted) == expected

    train_recommender(ratings_file, films_folder, store=store, tune=False)
    with Recommender.load(films_folder, store=f"sqlite:///{tmp_path}/empty.db") as model_alone:
        assert ratings_of(model_alone) == expected
        assert model_alone.search("new")[0].match == "id"


def test_a_forgotten_user_stays_out_through_retraining_and_rollback(films_folder, ratings_file):
    with Recommender.load(films_folder) as films:
        films.rate("9", "a private matter", 5)
        films.rate("other", "1", 5)
        films.forget("9")
        assert not any(
            b"a private matter" in f.read_bytes() for f in films_folder.glob("ratings.db*")
        )
    for options, users in [([], 60), (["--no-live"], 59)]:
        nearkin("train", "recommender", ratings_file, "--out", films_folder, *options)
        with Recommender.load(films_folder) as films:
            assert films.info().user_count == users
    ModelFolder(films_folder).roll_back("v1")
    with Recommender.load(films_folder) as films:
        assert films.recommend("9").strategy == films.predict("9", "1")[0].strategy == "popular"
        assert "9" not in films.users()
        with pytest.raises(NotFound):
            films.history("9")


def test_a_model_remembers_its_store(films_folder, ratings_file, tmp_path):
    with Recommender.load(films_folder, store=f"sqlite:///{tmp_path}/elsewhere.db") as films:
        films.forget("9")
    with Recommender.train(ratings_file, films_folder, tune=False) as films:
        assert films.info().user_count == len(films.users()) == 59


def test_a_store_belongs_to_one_model_until_handed_over(
    films_folder, ratings_file, store, tmp_path
):
    other = tmp_path / "other"
    with Recommender.load(films_folder, store=store) as films:
        films.rate("new", "1", 5)
    with pytest.raises(InvalidInput, match="another model"):
        train_recommender(ratings_file, other, store=store)
    train_recommender(ratings_file, other, tune=False)
    with pytest.raises(InvalidInput, match="another model"):
        Recommender.load(other, store=store)
    nearkin("store", "adopt", other, store)
    with Recommender.load(other, store=store) as films:
        assert films.history("new")[0].rating == 5


def test_ratings_move_to_another_store(films_folder, store):
    with Recommender.load(films_folder) as films:
        films.forget("9")
        films.hide("1")
        last = films.rate("new", "2", 5).revision
    nearkin("store", "move", films_folder, store)
    with Recommender.load(films_folder, store=store) as films:
        assert ("9" in films.users(), films.history("new")[0].id) == (False, "2")
        assert "1" not in [item.id for item in films.recommend(n=40)]
        assert films.rate("new", "3", 5).revision == last + 1


def test_a_late_retry_does_not_undo_a_newer_write(films_folder, store):
    first = pb.RateRequest(user_id="u", item_id="1", rating=1, request_id="once")
    other = pb.RateRequest(user_id="u", item_id="2", rating=2, request_id="once")
    with (
        serve("recommender", films_folder, "--store", store) as server,
        Recommender(server.address) as films,
        channel(server.address) as connection,
    ):
        send = connection.unary_unary(RPCS[pb.RateRequest].path, pb.RateRequest.SerializeToString)
        send(first, timeout=20)
        films.rate("u", "1", 5)
        send(first, timeout=20)
        send(other, timeout=20)
        assert ratings_of(films)["u"] == {"1": 5, "2": 2}


@pytest.mark.parametrize("user", ["", "x" * 257, "a\0b"])
def test_an_id_that_cannot_be_stored_is_refused(films_server, user):
    with Recommender(films_server.address) as films, pytest.raises(InvalidInput, match="user id"):
        films.rate(user, "1", 5, at=datetime.now(UTC))


def test_kill_9_loses_no_acknowledged_rating(films_folder, store):
    acknowledged, lost = kill_during_writes(films_folder, store, rounds=3)
    assert acknowledged
    assert not lost


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux's prlimit")
def test_a_store_that_cannot_grow_refuses_writes_while_reads_go_on(films_folder):
    with serve("recommender", films_folder) as server, Recommender(server.address) as films:
        films.rate("new", "1", 5)
        process, size = (
            psutil.Process(server.process.pid),
            (films_folder / "ratings.db-wal").stat().st_size,
        )
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (size, unlimited[1]))
        with pytest.raises(Unavailable, match="rating store"):
            films.rate("new", "2", 5)
        assert [rated.id for rated in films.history("new")] == ["1"]
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        films.rate("new", "2", 4)
        assert [rated.id for rated in films.history("new")] == ["1", "2"]


def test_a_stopped_database_refuses_writes_while_reads_go_on(films_folder, postgres):
    store = postgres.new_database()
    with (
        serve("recommender", films_folder, "--store", store) as server,
        Recommender(server.address) as films,
    ):
        films.rate("new", "1", 5)
        postgres.stop()
        try:
            with pytest.raises(Unavailable, match="rating store") as refused:
                films.rate("new", "2", 5)
            assert films.recommend("new").strategy == "personal"
            failed_start = nearkin(
                "serve",
                "recommender",
                films_folder,
                "--store",
                store,
                "--listen",
                "127.0.0.1:0",
                status=1,
            )
        finally:
            postgres.start()
        films.rate("new", "3", 4)
        assert [rated.id for rated in films.history("new")] == ["1", "3"]
        eventually(lambda: server.events("the rating store is back"))
    written = str(refused.value) + failed_start.stderr + server.log
    assert postgres.address in written
    assert Postgres.PASSWORD not in written + (films_folder / "store.url").read_text()


def test_a_frozen_database_does_not_hold_up_reads(films_folder, postgres):
    store = postgres.new_database()
    with (
        serve("recommender", films_folder, "--store", store) as server,
        Recommender(server.address) as films,
    ):
        films.rate("new", "1", 5)
        with closing(Database(store)) as database, database.transaction() as connection:
            others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
            others += " AND pid <> pg_backend_pid()"
            backends = connection.scalars(sa.text(others)).all()
        for pid in backends:
            os.kill(pid, signal.SIGSTOP)
        try:
            time.sleep(0.3)
            with Recommender(server.address, timeout=5) as reader:
                assert all(reader.recommend("new").strategy == "personal" for _ in range(20))
        finally:
            for pid in backends:
                os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:se@cret@127.0.0.1:1/db",
        "postgresql://me:se/cret@127.0.0.1:1/db",
        "postgresql://me@127.0.0.1:1/db?password=secret",
        "postgresql://me:secret@127.0.0.1:port/db",
        "mysql://me:secret@127.0.0.1:1/db",
        "host=127.0.0.1 password=secret",
    ],
)
def test_no_form_of_url_leaks_its_password(films_folder, url):
    with pytest.raises((InvalidInput, Unavailable)) as raised:
        Recommender.load(films_folder, store=url)
    assert "cret" not in str(raised.value)


def test_the_migrations_build_the_schema_even_when_servers_start_together(store):
    def start(_):
        with closing(Database(store)) as database:
            Store(database, "model")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(4)))
    with closing(Database(store)) as database, database.transaction() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert compare_metadata(context, schema.metadata) == []
        assert schema.stored_format(connection) == schema.FORMAT
        connection.execute(sa.text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '99'"))
    with pytest.raises(Unsupported, match="upgrade"):
        start(None)


def test_a_folder_made_anew_gets_a_new_store(films_folder, ratings_file):
    with serve("recommender", films_folder) as server, Recommender(server.address) as films:
        films.rate("old", "1", 5)
        shutil.rmtree(films_folder)
        train_recommender(ratings_file, films_folder, tune=False)
        eventually(lambda: "old" not in films.users())
        films.rate("new", "1", 5)
    with Recommender.load(films_folder) as films:
        assert "new" in films.users()
