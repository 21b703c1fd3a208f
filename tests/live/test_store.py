"""The store: durability, faults in it, and the databases that it runs on."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nearkin import InvalidInput, Recommender, Unavailable, Unsupported
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog import location, log, schema
from nearkin_common.changelog.change import Change
from nearkin_common.changelog.database import Database
from nearkin_common.registry import ModelFolder
from tests.conftest import missing
from tests.faults import kill_during_writes
from tests.live.helpers import ratings_of
from tests.load import RPCS, channel
from tests.servers import Postgres, eventually, nearkin, pgbouncer, serve

OLD_SQLITE = Path(sys.prefix) / "tools" / "old-sqlite" / "lib"


def write_and_read_back(folder, store, **options):
    with (
        serve("recommender", folder, "--store", store, **options) as server,
        Recommender(server.address) as films,
    ):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda item: films.rate("Zoë 千", item, 4), range(40)))
        assert films.forget("9").found
    with Recommender.load(folder, store=store) as films:
        assert (len(films.history("Zoë 千")), "9" in films.users()) == (40, False)


def test_writes_that_wait_are_committed_together(films_folder, store):
    batches = [[Change("rate", f"u{n}", str(item), 1) for item in range(5)] for n in range(6)]
    with (
        location.opened(ModelFolder(films_folder), store) as changes,
        ThreadPoolExecutor(6) as pool,
    ):
        with changes._committing:
            writes = [
                pool.submit(changes.append, batch, "same" * (n < 2))
                for n, batch in enumerate(batches)
            ]
            eventually(lambda: len(changes._waiting) == 6)
        pages, repeats = zip(*(write.result() for write in writes), strict=True)
        assert {(page.start, page.end) for page in pages} == {(0, 25)}
        assert sum(repeats) == 1
        assert list(changes.since(0)) == [pages[0]]


def test_a_long_log_is_read_in_pages_with_no_transaction_left_open(
    films_folder, postgres, monkeypatch
):
    monkeypatch.setattr(log, "_PAGE", 7)
    store, items = postgres.new_database(), []
    with location.opened(ModelFolder(films_folder), store) as changes:
        changes.append([Change("rate", "u", str(item), 1) for item in range(30)])
        for page in changes.since(2):
            assert not postgres.run(
                store,
                "SELECT 1 FROM pg_stat_activity WHERE state LIKE 'idle in%'",
            )
            items += [int(change.item) for change in page.changes]
    assert items == list(range(2, 30))


def test_sqlite_3_34(films_folder, tmp_path):
    if not OLD_SQLITE.exists():
        missing(f"SQLite 3.34 is not in {OLD_SQLITE}")
    # Python's module may name newer functions, which lazy binding never looks for.
    (tmp_path / "sitecustomize.py").write_text("import os, sys; sys.setdlopenflags(os.RTLD_LAZY)")
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    env = {"LD_PRELOAD": str(OLD_SQLITE / "libsqlite3.so.0"), "PYTHONPATH": paths}
    asked = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    assert subprocess.check_output(asked, env=os.environ | env, text=True).startswith("3.34")
    write_and_read_back(films_folder, f"sqlite:///{tmp_path}/old.db", env=env)


def test_a_sql_ascii_database(films_folder, postgres):
    write_and_read_back(
        films_folder, postgres.new_database("ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    )


def test_pgbouncer_in_transaction_mode(films_folder, postgres):
    if not shutil.which("pgbouncer", path="/usr/sbin:" + os.environ["PATH"]):
        missing("PgBouncer is not installed")
    with pgbouncer(postgres, postgres.new_database()) as store:
        write_and_read_back(films_folder, store)
        timeouts = (
            "SELECT DISTINCT setting FROM pg_settings WHERE name ~ '^(lock|idle_in.*)_timeout'"
        )
        assert postgres.run(store, timeouts) == [("0",)]
        assert not postgres.run(store, "SELECT name FROM pg_prepared_statements")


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
def test_an_id_that_cannot_be_stored_is_refused(films_folder, user):
    with Recommender.load(films_folder) as films, pytest.raises(InvalidInput, match="user id"):
        films.rate(user, "1", 5)


def test_kill_9_loses_no_acknowledged_write(films_folder, store):
    acknowledged, lost = kill_during_writes(films_folder, store, rounds=3)
    assert acknowledged
    assert not lost


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux's prlimit")
def test_a_store_that_cannot_grow_refuses_writes_while_reads_go_on(films_folder):
    with serve("recommender", films_folder) as server, Recommender(server.address) as films:
        films.rate("new", "1", 5)
        process = psutil.Process(server.process.pid)
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (2048, unlimited[1]))
        with pytest.raises(Unavailable, match="store"):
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
            with pytest.raises(Unavailable, match="store") as refused:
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
        eventually(lambda: server.events("the store is back"))
    written = str(refused.value) + failed_start.stderr + server.log
    assert postgres.address in written
    assert Postgres.PASSWORD not in written + (films_folder / "store.json").read_text()


def test_a_frozen_database_holds_up_no_read_and_is_named(films_folder, postgres):
    store = postgres.new_database()
    with (
        serve("recommender", films_folder, "--store", store) as server,
        Recommender(server.address) as films,
    ):
        films.rate("new", "1", 5)
        with postgres.frozen(), ThreadPoolExecutor(1) as thread:
            write = thread.submit(films.rate, "new", "2", 5)
            with Recommender(server.address) as reader:
                assert all(reader.recommend("new").strategy == "personal" for _ in range(20))
            assert not write.done()
            with pytest.raises(Unavailable, match=f"store .*{postgres.address}"):
                write.result()
            eventually(lambda: server.events("answering without the store"))
        eventually(lambda: server.events("the store is back"))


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


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # SQLite cannot reflect one
def test_the_migrations_build_the_schema_even_when_servers_start_together(
    films_folder, store, tmp_path
):
    def start(copy):
        with location.opened(
            ModelFolder(shutil.copytree(films_folder, tmp_path / str(copy))), store
        ):
            pass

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
        start("later")


def test_sqlite_on_a_network_file_system_needs_only_locks(films_folder, monkeypatch):
    mount = SimpleNamespace(mountpoint=str(films_folder.resolve()), fstype="nfs4", opts="rw")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    with Recommender.load(films_folder) as films:
        films.rate("new", "1", 5)
    with Recommender.load(films_folder) as films:
        assert [rated.id for rated in films.history("new")] == ["1"]
    with closing(sqlite3.connect(films_folder / "ratings.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    mount.opts = "rw,nolock"
    with pytest.raises(InvalidInput, match="without locks"):
        Recommender.load(films_folder)
