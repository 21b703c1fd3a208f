"""How many events one worker takes in batches of 500, and what that leaves of its reads.

    python -m benchmarks.events [SECONDS]

Each store is measured with reads alone, writes alone, and both. The clients are processes that
send prepared requests, and share the machine with the server and the database.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import print_table
from nearkin import Recommender
from nearkin.v1 import recommender_pb2 as pb
from tests.load import RPCS, channel
from tests.servers import Postgres, serve

USERS, ITEMS, BATCH = 50_000, 2_000, 500
TARGET = 30_000  # events a second
READS_IN_FLIGHT, WRITES_IN_FLIGHT = 4, 3


def events(count, seed):
    """Events of users at random, so that a batch has hardly any twice."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": random.integers(USERS, size=count).astype(str),
            "item": (ITEMS * random.random(count) ** 2).astype(int).astype(str),
            "event": random.choice(["view", "cart", "purchase"], count, p=[0.8, 0.12, 0.08]),
            "time": int(time.time()) - random.integers(86_400, size=count),
        }
    )


def batches(seed):
    rows = events(200 * BATCH, seed).itertuples(index=False)
    made = [
        pb.Event(user_id=user, item_id=item, type=name, time={"seconds": when})
        for user, item, name, when in rows
    ]
    return [pb.RecordRequest(events=made[at : at + BATCH]) for at in range(0, len(made), BATCH)]


def send(address, seed, start, seconds, rate):
    """Calls answered in a second: reads with no `seed`, and else batches, at most at `rate`."""
    if seed is None:
        requests = [pb.RecommendRequest(user_id=str(user)) for user in range(0, USERS, 7)]
    else:
        requests = batches(seed)
    payloads, flying, count = cycle([r.SerializeToString() for r in requests]), [], 0
    with channel(address) as connection:
        call = connection.unary_unary(RPCS[type(requests[0])].path)
        time.sleep(max(0, start - time.time()))
        start = time.time()
        while time.time() < start + seconds:
            payload = next(payloads)
            if seed is not None:  # as the clients send one; joined messages are merged
                payload += pb.RecordRequest(request_id=os.urandom(16).hex()).SerializeToString()
                time.sleep(max(0, start + count / rate - time.time()))
            flying.append(call.future(payload, timeout=60))
            count += 1
            if len(flying) >= (READS_IN_FLIGHT if seed is None else WRITES_IN_FLIGHT):
                flying.pop(0).result()
        for future in flying:
            future.result()
    return count / (time.time() - start)


def measure(folder, store, seconds, clients):
    with serve("recommender", folder, "--store", store, "--workers", "1") as server:
        parent = psutil.Process(server.process.pid)
        processes = [parent, *parent.children()]

        def cpu():
            return sum(sum(process.cpu_times()[:2]) for process in processes)

        def run(*seeds, rate=float("inf")):
            start = time.time() + 1.5
            calls = [clients.submit(send, server.address, s, start, seconds, rate) for s in seeds]
            return [call.result() for call in calls]

        before = cpu()
        (alone,) = run(1)
        per_event = (cpu() - before) / (alone * seconds * BATCH)
        (reads,) = run(None)  # of users with live events, as they will have beside the writes
        beside, taken = run(None, 2, rate=1.02 * TARGET / BATCH)
    is_met = taken * BATCH >= TARGET and beside >= reads / 2
    return [
        store.partition(":")[0],
        f"{alone * BATCH:,.0f}",
        f"{per_event * 1e6:.1f} µs",
        f"{reads:,.0f}",
        f"{taken * BATCH:,.0f}",
        f"{beside:,.0f} ({beside / reads:.0%})" + " **missed**" * (not is_met),
    ]


def main(seconds=6.0):
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=".")))
        clients = stack.enter_context(ProcessPoolExecutor(2, get_context("spawn")))
        stores = [f"sqlite:///{work}/events.db", stack.enter_context(Postgres()).new_database()]
        rows, history = [], events(10 * USERS, 0)
        for number, store in enumerate(stores):
            Recommender.train(history, work / str(number), store=store, tune=False).close()
            rows.append(measure(work / str(number), store, seconds, clients))
    columns = ["events/s alone", "worker's CPU an event", "reads/s alone"]
    print_table(["store", *columns, "events/s with reads", "reads/s with events"], rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
