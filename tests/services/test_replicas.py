"""Several recommenders on one model folder and one PostgreSQL store."""

import itertools
import json
import random
import re
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

import psutil
import psycopg
import pytest
import typer

from nearkin import NotFound, Recommender, Unavailable
from nearkin.cli.status import status
from nearkin.v1.recommender_pb2 import ListRatingsRequest, RateRequest
from tests.deploy.balancer import balancer
from tests.load import RPCS, channel, outcome
from tests.servers import eventually, free_address, nearkin, serve
from tests.training import train_recommender

AT = datetime(2030, 1, 1, tzinfo=UTC)
BLOCKED = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


class Replicas:
    """Servers that keep their addresses through restarts."""

    def __init__(self, folder, store, cleanup):
        self.folder, self.store, self._cleanup = folder, store, cleanup
        with ThreadPoolExecutor() as pool:  # at once, so that they race to set up the store
            self.servers = list(pool.map(self.start, ["127.0.0.1:0"] * 3))
        self.addresses = [server.address for server in self.servers]

    def start(self, address="127.0.0.1:0", store=None):
        options = "--store", store or self.store, "--metrics", "127.0.0.1:0"
        server = serve("recommender", self.folder, *options, listen=address)
        return self._cleanup.enter_context(server)

    def restart(self, number):
        self.servers[number] = self.start(self.addresses[number])

    def store_as(self, role):
        """The store's URL for a new role, which can be cut off by itself."""
        self.sql(f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'secret'")
        return re.sub(r"//.*@", f"//{role}:secret@", self.store)

    def cut_off(self, role, server):
        self.sql(f"ALTER ROLE {role} NOLOGIN")
        self.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'")
        eventually(lambda: "nearkin_store_reachable 0" in server.metrics())

    def sql(self, statement):
        with psycopg.connect(self.store, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="module")
def replicas(films_model, postgres, tmp_path_factory):
    """Shared, so each test writes for users of its own."""
    folder = shutil.copytree(films_model, tmp_path_factory.mktemp("replicas") / "films")
    with ExitStack() as cleanup:
        yield Replicas(folder, postgres.new_database(), cleanup)


@pytest.fixture(autouse=True)
def all_running(replicas):
    for number, server in enumerate(replicas.servers):
        if server.process.poll() is not None:
            replicas.restart(number)


@pytest.fixture
def each(replicas):
    """A client for each replica alone."""
    with ExitStack() as cleanup:
        yield [cleanup.enter_context(Recommender(address)) for address in replicas.addresses]


def ratings(client, user):
    """A user's ratings. A client that has not written sees only what the replica has polled."""
    try:
        return {item.id: item.rating for item in client.history(user)}
    except LookupError:
        return {}


def reaches_all(client, servers):
    """Whether each of `servers` answers some of a few calls."""

    def answered(server):
        counts = re.findall(r"_count\{.*SearchItems.*\} (\S+)", server.metrics())
        return sum(map(float, counts))

    before = list(map(answered, servers))
    for _ in range(4 * len(servers)):
        client.search("godfather")
    return all(answered(server) > count for server, count in zip(servers, before, strict=True))


class Load:
    """Clients that write, check their own writes, and ask for recommendations."""

    def __init__(self):
        self.acknowledged = {}  # user -> item -> rating
        self.rounds = 0
        self.done = threading.Event()
        self.runs = []

    def run(self, address, user):
        choose, mine = random.Random(user), self.acknowledged.setdefault(user, {})
        with Recommender(address) as client:
            for step in itertools.takewhile(lambda _: not self.done.wait(0.03), range(20_000)):
                # Most items are rated only once, so that no later write can hide a lost one.
                item = f"new-{step}" if step % 4 else str(choose.randint(1, 40))
                if item in mine:
                    client.unrate(user, item)
                    del mine[item]
                else:
                    client.rate(user, item, rating := choose.randint(1, 5))
                    mine[item] = rating
                assert ratings(client, user) == mine
                assert len(client.recommend(choose.randint(1, 60), n=5)) == 5
                self.rounds += 1

    def wait_for_progress(self):
        """Return after some more rounds, or raise what stopped a client."""
        goal = self.rounds + 30
        eventually(lambda: self.rounds >= goal or any(run.done() for run in self.runs))
        for run in self.runs:
            assert not run.done(), run.result()


@contextmanager
def under_load(address, name):
    load = Load()
    with ThreadPoolExecutor() as pool:
        load.runs = [pool.submit(load.run, address, f"{name}-{number}") for number in range(4)]
        try:
            load.wait_for_progress()
            yield load
            load.wait_for_progress()
        finally:
            load.done.set()
    for run in load.runs:
        run.result()


def assert_agreement(clients, acknowledged):
    for user, expected in acknowledged.items():
        for client in clients:
            eventually(lambda: ratings(client, user) == expected)  # noqa: B023
    users = [*acknowledged, *range(1, 61)]
    first, *others = (
        (client.recommend_batch(users, at=AT, predict=True), sorted(client.users()))
        for client in clients
    )
    assert all(answers == first for answers in others)


def test_a_write_shows_on_every_replica(replicas, each):
    for number, address in enumerate(replicas.addresses):
        with Recommender(address) as writer:
            for write, expected in [
                (lambda user: writer.rate(user, "1", 5), {"1": 5}),
                (lambda user: writer.rate(user, "1", 2), {"1": 2}),
                (writer.forget, {}),
            ]:
                write(user := f"spreading-{number}")
                eventually(lambda: all(ratings(c, user) == expected for c in each))  # noqa: B023


def test_a_client_sees_its_own_write_at_once_on_every_replica(replicas):
    with Recommender(replicas.addresses) as client:
        eventually(lambda: reaches_all(client, replicas.servers))
        for step in range(30):
            client.rate("own", "1", rating := step % 5 + 1)
            assert [ratings(client, "own") for _ in range(3)] == [{"1": rating}] * 3


def test_a_client_sees_its_own_write_after_the_database_drops_its_connections(replicas):
    with Recommender(replicas.addresses) as client:
        eventually(lambda: reaches_all(client, replicas.servers))
        for rating in range(1, 6):
            replicas.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            client.rate("dropped", "1", rating)
            assert [ratings(client, "dropped") for _ in range(3)] == [{"1": rating}] * 3


def test_a_client_never_sees_a_user_that_it_forgot(replicas):
    with (
        replicas.start(store=replicas.store_as("cut_off")) as cut_off,
        Recommender([cut_off.address, replicas.addresses[0]]) as client,
        Recommender(cut_off.address) as reader,
    ):
        eventually(lambda: reaches_all(client, [cut_off, replicas.servers[0]]))
        reader.rate("leaver", "1", 4)
        replicas.cut_off("cut_off", cut_off)
        client.forget("leaver")
        assert [ratings(client, "leaver") for _ in range(4)] == [{}] * 4
        assert ratings(reader, "leaver") == {"1": 4}  # other callers are still served

        replicas.servers[0].kill()  # now none has the write
        with pytest.raises(Unavailable, match="store cannot be reached") as refusal:
            client.history("leaver")
        assert refusal.value.reason == "BEHIND"

        replicas.restart(0)

        def reconnected():
            with suppress(Unavailable):
                return reaches_all(client, replicas.servers[:1])

        eventually(reconnected)
        assert [ratings(client, "leaver") for _ in range(4)] == [{}] * 4

        replicas.sql("ALTER ROLE cut_off LOGIN")
        eventually(lambda: ratings(reader, "leaver") == {})
        eventually(lambda: "nearkin_store_reachable 1" in cut_off.metrics())


def test_a_slow_store_holds_up_only_those_who_need_it(replicas):
    """One replica's connections to the database stand still, and then go on."""
    with (
        replicas.start(store=replicas.store_as("slow")) as slow,
        channel(slow.address) as connection,
        Recommender(slow.address) as reader,
        Recommender(replicas.addresses[0]) as writer,
    ):
        pids = replicas.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'slow'")
        backends = [psutil.Process(pid) for (pid,) in pids]
        for backend in backends:
            backend.suspend()
        try:
            revision = [("nearkin-revision", str(writer.rate("patient", "1", 4).revision))]
            call = connection.unary_unary(RPCS[ListRatingsRequest].path)
            request = ListRatingsRequest(user_id="patient").SerializeToString()
            waiting = [call.future(request, timeout=60, metadata=revision) for _ in range(30)]
            with pytest.raises(NotFound):
                reader.history("patient")
            with channel(slow.address) as other:  # 30 calls take every thread that may wait
                code, _ = outcome(
                    other.unary_unary(RPCS[ListRatingsRequest].path),
                    request,
                    timeout=1.5,
                    metadata=revision,
                )
            assert code == "DEADLINE_EXCEEDED"
            assert not any(each.done() for each in waiting)
        finally:
            for backend in backends:
                backend.resume()
        assert {each.code().name for each in waiting} == {"OK"}


def test_status_shows_each_replica(replicas):
    def check(addresses, *flags, status):
        server = ",".join(addresses)
        return nearkin("status", "recommender", "--server", server, *flags, status=status)

    assert check(replicas.addresses, status=0).stdout.count(" ok ") == 3
    with replicas.start(store=replicas.store_as("watched")) as cut_off:
        replicas.cut_off("watched", cut_off)
        addresses = [replicas.addresses[0], cut_off.address, free_address()]
        report = json.loads(check(addresses, "--json", status=1).stdout)["recommender"]
        assert [each["state"] for each in report["replicas"]] == ["ok", "cut off", "down"]
        assert (report["serving"], report["well"], report["info"]["item_count"]) == (
            True,
            False,
            40,
        )
        done = check(addresses[:2], status=1)
    assert re.search(rf"{cut_off.address} +cut off +v1 +\d+ +postgresql://watched@", done.stdout)
    assert "not permitted to log in" in done.stderr
    assert "secret" not in done.stdout + done.stderr


def test_status_asks_every_address_of_a_name(replicas, monkeypatch, capsys):
    port, look_up = replicas.addresses[0].split(":")[1], socket.getaddrinfo
    hosts = ["::1", "127.0.0.1", "127.0.0.2"]

    def resolve(name, port, **options):
        return [entry for host in hosts for entry in look_up(host, port, **options)]

    def states():
        return [
            each["state"] for each in json.loads(capsys.readouterr().out)["recommender"]["replicas"]
        ]

    with replicas.start(f"127.0.0.2:{port}") as second:
        monkeypatch.setattr(socket, "getaddrinfo", resolve)
        options = {"server": f"localhost:{port}", "timeout": 30, "as_json": True}
        status(service="recommender", **options)
        assert states() == ["ok", "ok"]
        second.kill()
        with pytest.raises(typer.Exit):
            status(service="recommender", **options)
        assert states() == ["ok", "down"]


def test_no_write_is_skipped_when_an_earlier_one_is_slow_to_commit(replicas, each):
    replicas.sql("""
        CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON nearkin_log INITIALLY DEFERRED
            FOR EACH ROW WHEN (NEW.subject = 'slow') EXECUTE FUNCTION linger()
    """)
    with (
        Recommender(replicas.addresses[0]) as first,
        Recommender(replicas.addresses[1]) as second,
        ThreadPoolExecutor() as pool,
        psycopg.connect(replicas.store) as blocker,
    ):
        blocker.execute("SELECT pg_advisory_xact_lock(7)")
        slow = pool.submit(first.rate, "slow", "1", 5)
        eventually(lambda: replicas.sql(BLOCKED))
        quick = pool.submit(second.rate, "quick", "2", 4)
        eventually(lambda: quick.done() or len(replicas.sql(BLOCKED)) == 2)
        blocker.commit()
        assert slow.result().revision <= quick.result().revision
    assert_agreement(each, {"slow": {"1": 5}, "quick": {"2": 4}})


def test_a_write_that_is_retried_on_another_replica_is_applied_once(replicas, each):
    request = RateRequest(user_id="retried", item_id="1", rating=5, request_id="the-same")
    for address in replicas.addresses[:2]:
        with channel(address) as connection:
            connection.unary_unary(RPCS[RateRequest].path)(request.SerializeToString(), timeout=30)
        if address == replicas.addresses[0]:
            each[2].rate("retried", "1", 2)
    assert ratings(each[1], "retried") == {"1": 2}
    assert_agreement(each, {"retried": {"1": 2}})


def test_a_client_starts_though_its_first_address_is_dead(replicas):
    with Recommender(",".join([free_address(), *replicas.addresses])) as client:
        client.rate("first-dead", "1", 3)
        eventually(lambda: reaches_all(client, replicas.servers))


def test_names_serve_as_addresses(replicas):
    named = [address.replace("127.0.0.1", "localhost") for address in replicas.addresses]
    with Recommender(named) as client:
        eventually(lambda: reaches_all(client, replicas.servers))
    for address in [named[0], f"dns:///{named[0]}"]:
        with Recommender(address) as client:
            assert reaches_all(client, replicas.servers[:1])


def test_a_client_routes_around_a_replica_that_has_gone_silent(replicas):
    """A machine that dies closes no connection, and neither does a stopped process."""
    with Recommender(replicas.addresses) as client:
        eventually(lambda: reaches_all(client, replicas.servers))
        replicas.servers[0].process.send_signal(signal.SIGSTOP)
        try:
            assert [len(client.recommend("1")) for _ in range(6)] == [10] * 6
        finally:
            replicas.servers[0].process.send_signal(signal.SIGCONT)


def test_a_kill_and_a_rolling_restart_fail_no_call_and_lose_no_write(replicas, each):
    with under_load(replicas.addresses, "rolling") as load:
        replicas.servers[1].kill()
        load.wait_for_progress()
        replicas.restart(1)
        for number in range(3):
            load.wait_for_progress()
            assert replicas.servers[number].stop() == 0, replicas.servers[number].log
            replicas.restart(number)
    assert_agreement(each, load.acknowledged)


def test_nginx_hides_a_killed_replica_and_a_stopping_one(replicas, each, tmp_path):
    with balancer(replicas.addresses[:2], tmp_path) as address:
        address = address.replace("127.0.0.1", "localhost")  # by name, as within compose
        with Recommender(address) as client:
            assert reaches_all(client, replicas.servers[:2])
            large = client.recommend("1", exclude=[f"{item:0200}" for item in range(20_000)])
            assert len(large) == 10
        with under_load(address, "nginx") as load:
            replicas.servers[0].kill()
            load.wait_for_progress()
            replicas.restart(0)
            with Recommender(address) as client:
                eventually(lambda: reaches_all(client, replicas.servers[:2]))
            assert replicas.servers[1].stop() == 0
            replicas.restart(1)
    assert_agreement(each, load.acknowledged)


def test_every_replica_takes_up_a_new_version_with_the_live_ratings(replicas, each, ratings_file):
    with Recommender(replicas.addresses) as client:
        assert not client.rate("1", "premiere", 5).item_known
        version = train_recommender(
            ratings_file, replicas.folder, store=replicas.store, tune=False, force=True
        )
        eventually(lambda: all(c.info().model.version == version.name for c in each))
        assert all(c.rate("2", "premiere", 5).item_known for c in each)
