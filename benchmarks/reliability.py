"""Faults and overload at full length, with real processes on loopback. Needs Linux.

Usage: python -m benchmarks.reliability [kills] [retrained] [swaps] [overload] [memory]
"""

import math
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import synthetic
from benchmarks.harness import duration, print_table
from benchmarks.load import answer_times
from nearkin import Classifier, Recommender
from nearkin.v1.classifier_pb2 import ClassifyBatchRequest, ClassifyRequest
from nearkin.v1.recommender_pb2 import RecommendRequest
from nearkin.wire import put_arrays
from nearkin_common.changelog import location
from nearkin_common.changelog.change import Change
from nearkin_common.registry import ModelFolder
from tests import faults
from tests.load import RPCS, callers, channel, offer, outcome
from tests.servers import Postgres, serve

CALLS = {
    "classifier": ClassifyRequest(values=[5.1, 3.5, 1.4, 0.2]),
    "recommender": RecommendRequest(user_id="9"),
}


def counted(statuses):
    return ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())


def megabytes(*sizes):
    return " → ".join(f"{size / 1e6:.0f}" for size in sizes) + " MB"


def kills(models):
    ratings = pd.DataFrame({"user": [*"aabb"], "item": [*"XYXZ"], "rating": [5, 1, 4, 2]})
    with Postgres() as postgres:
        stores = {"SQLite": f"sqlite:///{models}/kills.db", "PostgreSQL": postgres.new_database()}
        for name, store in stores.items():
            Recommender.train(ratings, models / name, store=store).close()
            acknowledged, lost = faults.kill_during_writes(models / name, store, rounds=100)
            yield (
                f"100 x kill -9 during batches of events, {name}",
                f"{len(acknowledged):,} acknowledged, {len(lost)} lost",
            )


def retrained(models):
    """A million ratings that came live, against the same ones from a file."""
    table = pd.read_csv(synthetic.ratings_file("1M"))
    first = table.groupby("userId").head(1).head(1000)
    Recommender.train(first, models / "live", tune=False).close()
    with location.opened(ModelFolder(models / "live"), None) as log:
        rest = table.drop(first.index).astype({"userId": str, "movieId": str})
        for start in range(0, len(rest), 10_000):
            log.append(
                [
                    Change("rate", *row)
                    for row in rest[start : start + 10_000].itertuples(index=False)
                ]
            )

    def cost(folder, runs=5):
        found = []
        for _ in range(runs):
            began = time.perf_counter()
            with serve("recommender", models / folder) as server:
                found.append((time.perf_counter() - began, server.memory()))
        return np.median(found, axis=0)

    waiting = cost("live", runs=1)
    Recommender.train(first, models / "live", tune=False, force=True).close()
    Recommender.train(table, models / "file", tune=False).close()
    for name, (seconds, size) in {
        f"{len(rest):,} live ratings, before retraining": waiting,
        "after retraining": cost("live"),
        "the same ratings from a file": cost("file"),
    }.items():
        yield (
            f"a worker with {name}" if "live" in name else name,
            f"starts in {duration(seconds)}, {megabytes(size)}",
        )


def swaps(models):
    for service, request in CALLS.items():
        with serve(service, models / service) as server:
            before = server.memory()
            statuses, versions = faults.swap_under_load(server, models / service, request, 50)
            result = f"{counted(statuses)}; {len(versions)} versions answered"
            yield (
                f"50 swaps under load, {service}",
                f"{result}; {megabytes(before, server.memory())}",
            )
        statuses = Counter()
        for workers in [1, 2] * 3:
            with serve(service, models / service, "--workers", workers) as server:
                statuses += faults.terminate_under_load(server, request)[0]
        yield f"6 x SIGTERM under load, {service}", counted(statuses)


def overload(models):
    """Calls slow enough that one core can offer ten times what the server can do."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1_200_000, 64))).assign(label=["a", "b"] * 600_000)
    pins = {"k": 5, "scale": "none", "metric": "manhattan", "weights": "uniform"}
    Classifier.train(table, models / "large", **pins).close()
    batch = ClassifyBatchRequest(row_count=8)
    put_arrays(batch, numbers=random.normal(size=(8, 64)))
    for name, request in {
        "one-row calls": ClassifyRequest(values=[0.1] * 64),
        "batches": batch,
    }.items():
        with serve("classifier", models / "large") as server:
            with callers(server.address, request, threads=4) as statuses:
                time.sleep(5)
            peak, seconds = statuses["OK"] / 5, 20
            with ThreadPoolExecutor(1) as pool:
                offered = pool.submit(offer, server.address, request, 10 * peak, seconds)
                probes = [probe(server) for _ in range(2 * seconds - 4)]
            ended = offered.result()
        sent = sum(end - took < seconds for _, took, end in ended) / seconds
        good = sum(status == "OK" and end < seconds for status, _, end in ended) / seconds
        refusal = statistics.median(
            took for status, took, _ in ended if status == "RESOURCE_EXHAUSTED"
        )
        yield (
            f"{sent / peak:.1f}x capacity for {seconds} s, {name}",
            f"{good:.3g}/s succeed, {good / peak:.0%} of the peak of {peak:.3g}/s "
            f"({counted(Counter(status for status, _, _ in ended))}); median refusal "
            f"{duration(refusal)}; slowest health check {duration(max(p[0] for p in probes))}; "
            f"{megabytes(probes[3][1], probes[-1][1])}",
        )


def probe(server):
    """The seconds that a health check takes on a new connection, and the server's memory."""
    time.sleep(0.5)
    with channel(server.address) as connection:
        start = time.perf_counter()
        assert outcome(connection.unary_unary("/grpc.health.v1.Health/Check"), b"")[0] == "OK"
        return time.perf_counter() - start, server.memory()


def memory(models):
    for service, request in CALLS.items():
        with serve(service, models / service, "--metrics", "127.0.0.1:0") as server:
            path, payload = RPCS[type(request)].path, request.SerializeToString()
            sizes = []
            for _ in range(20):
                answer_times(server.address, path, [payload], math.inf, most=50_000)
                sizes.append(server.memory())
        yield (
            f"a million calls, {service}: after 50,000, 500,000 and all",
            megabytes(sizes[0], sizes[9], sizes[-1]),
        )


def main(names):
    with tempfile.TemporaryDirectory() as scratch:
        models = Path(scratch)
        Classifier.train("iris", models / "classifier").close()
        Recommender.train("movielens", models / "recommender", tune=False).close()
        checks = [
            c
            for c in (kills, retrained, swaps, overload, memory)
            if c.__name__ in names or not names
        ]
        print_table(["check", "result"], (row for check in checks for row in check(models)))


if __name__ == "__main__":
    main(sys.argv[1:])
