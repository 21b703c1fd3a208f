"""Load shedding. A table lock in PostgreSQL, or the size of a batch, makes calls slow for real."""

import re
from collections import Counter
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import psutil
import pytest
import sqlalchemy as sa

from nearkin import Classifier, Recommender
from nearkin.v1 import classifier_pb2, recommender_pb2
from nearkin.wire import put_arrays
from nearkin_common.changelog.database import Database
from tests.load import RPCS, channel, outcome
from tests.servers import eventually, serve

HEALTH = "/grpc.health.v1.Health/Check"


@contextmanager
def writes_blocked(store):
    with closing(Database(store)) as database, database.transaction() as connection:
        connection.execute(sa.text("SELECT * FROM nearkin_owner FOR UPDATE"))
        yield


def start_ratings(connection, items, timeout):
    call = connection.unary_unary(RPCS[recommender_pb2.RateRequest].path)
    requests = [recommender_pb2.RateRequest(user_id="u", item_id=str(i), rating=5) for i in items]
    return [call.future(request.SerializeToString(), timeout=timeout) for request in requests]


def test_calls_beyond_the_limit_are_refused_at_once_and_other_kinds_go_on(films_folder, postgres):
    store = postgres.new_database()
    with (
        serve("recommender", films_folder, "--store", store, "--max-calls", 10) as server,
        channel(server.address) as connection,
        Recommender(server.address) as films,
    ):
        with writes_blocked(store):
            calls = start_ratings(connection, range(30), timeout=60)
            eventually(lambda: sum(call.done() for call in calls) == 20)
            assert outcome(connection.unary_unary(HEALTH), b"")[0] == "OK"
            assert films.recommend("9").items
        statuses = Counter(call.code().name for call in calls)
        assert statuses == {"OK": 10, "RESOURCE_EXHAUSTED": 20}
        assert len(films.history("u")) == 10


def test_work_whose_deadline_has_passed_is_dropped(films_folder, postgres):
    store = postgres.new_database()
    with (
        serve("recommender", films_folder, "--store", store) as server,
        channel(server.address) as connection,
        Recommender(server.address) as films,
    ):
        with writes_blocked(store):
            slow = start_ratings(connection, range(12), timeout=60)  # more than the threads
            # Calls on one connection arrive in order, so after this one the others have arrived.
            assert outcome(connection.unary_unary(HEALTH), b"")[0] == "OK"
            expired = start_ratings(connection, range(100, 120), timeout=0.2)
            assert {call.code().name for call in expired} == {"DEADLINE_EXCEEDED"}
        assert {call.code().name for call in slow} == {"OK"}
        films.unrate("u", "0")
        assert {int(rated.id) for rated in films.history("u")} == set(range(1, 12))


def slow_classifier(folder):
    """Trains a model into `folder`. Returns a batch that takes it many seconds."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(40_000, 20))).assign(label=["a", "b"] * 20_000)
    Classifier.train(
        table, folder, k=5, scale="none", metric="manhattan", weights="uniform"
    ).close()
    batch = classifier_pb2.ClassifyBatchRequest(row_count=100_000)
    put_arrays(batch, numbers=random.normal(size=(100_000, 20)))
    return batch


def slow_recommender(folder):
    """The same, by naming a user who has clicked on nearly everything."""
    random = np.random.default_rng(0)
    clicks = [(f"u{user}", item) for user in range(300) for item in random.choice(3_000, 40)]
    clicks += [("heavy", item) for item in range(2_900)]
    Recommender.train(pd.DataFrame(clicks, columns=["user", "item"]), folder, tune=False).close()
    options = {"n": 1, "allow_seen": True}  # with no option, the precomputed list would do
    return recommender_pb2.RecommendBatchRequest(user_ids=["heavy"] * 10_000, options=options)


@pytest.mark.parametrize(
    ("service", "prepare"), [("classifier", slow_classifier), ("recommender", slow_recommender)]
)
def test_a_batch_stops_when_its_caller_leaves(service, prepare, tmp_path):
    batch = prepare(tmp_path)
    with (
        serve(service, tmp_path, "--metrics", "127.0.0.1:0") as server,
        channel(server.address) as connection,
    ):
        process = psutil.Process(server.process.pid)
        idle, memory = process.cpu_times().user, process.memory_info().rss
        call = connection.unary_unary(RPCS[type(batch)].path).future(batch.SerializeToString())
        eventually(lambda: process.cpu_times().user > idle + 0.3)
        assert process.memory_info().rss < memory + 150 * 2**20
        assert call.cancel()
        ended = eventually(lambda: re.findall(r'_count.*grpc_status="(\w+)"', server.metrics()))
        assert ended == ["DEADLINE_EXCEEDED"]


def test_small_calls_overtake_large_batches(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(10_000, 24))).assign(label=["a", "b"] * 5_000)
    Classifier.train(
        table, tmp_path, k=5, scale="none", metric="manhattan", weights="uniform"
    ).close()
    batch = classifier_pb2.ClassifyBatchRequest(row_count=2_000)
    put_arrays(batch, numbers=random.normal(size=(2_000, 24)))
    with (
        serve("classifier", tmp_path) as server,
        channel(server.address) as connection,
        Classifier(server.address) as client,
    ):
        call, payload = connection.unary_unary(RPCS[type(batch)].path), batch.SerializeToString()
        batches = [call.future(payload, timeout=120) for _ in range(40)]
        eventually(lambda: any(each.done() for each in batches))
        assert client.classify([0.0] * 24).label
        assert client.classify_batch([[0.0] * 24] * 2).labels
        assert outcome(connection.unary_unary(HEALTH), b"")[0] == "OK"
        assert not all(each.done() for each in batches)
        assert {each.code().name for each in batches} == {"OK", "RESOURCE_EXHAUSTED"}
