"""What a replica costs: three recommenders on one model folder and one PostgreSQL, on loopback.

Arguments name the sets, of small, 1M and 10M. It needs PostgreSQL's server programs.
"""

import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import psycopg

from benchmarks import synthetic
from benchmarks.harness import duration, print_table, real_data
from benchmarks.memory import size
from nearkin import Recommender
from tests.servers import Postgres, nearkin, serve

REPLICAS = 3
IDLE_SECONDS = 5
SPREAD_WRITES = 40
WRITES, WRITERS = 1_200, 6


def measure(data, postgres):
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        nearkin("train", "recommender", data, "--out", folder, "--no-tune")
        store = postgres.new_database()
        servers, starts = zip(
            *(start(folder, store, cleanup) for _ in range(REPLICAS)), strict=True
        )
        addresses = [server.address for server in servers]
        for address in addresses:
            with Recommender(address) as client:
                for user in client.users()[:500]:
                    client.recommend(user, explain=True, predict=True)
        memory = private_memory(servers[-1])
        return {
            "model on disk, mapped once for a machine": size(
                sum(file.stat().st_size for file in folder.rglob("*"))
            ),
            "memory of a replica's own": size(memory),
            "start, until it answers": duration(min(starts)),
            **idling(servers, store),
            **spreading(addresses),
            **writing(addresses),
        }


def start(folder, store, cleanup):
    began = time.perf_counter()
    server = cleanup.enter_context(serve("recommender", folder, "--store", store))
    return server, time.perf_counter() - began


def private_memory(server):
    """Resident memory that no file backs, and that another replica therefore cannot share."""
    memory = psutil.Process(server.process.pid).memory_info()
    return memory.rss - memory.shared


def idling(servers, store):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with psycopg.connect(store, autocommit=True) as connection:
        rows = connection.execute(f"SELECT pid {others} AND backend_type = 'client backend'")
        backends = [psutil.Process(pid) for (pid,) in rows]
    groups = [psutil.Process(server.process.pid) for server in servers], backends
    before = list(map(cpu_seconds, groups))
    time.sleep(IDLE_SECONDS)
    own, database = (
        (cpu_seconds(group) - earlier) / IDLE_SECONDS / len(servers)
        for group, earlier in zip(groups, before, strict=True)
    )
    return {
        "idle: a replica's share of a core": f"{own:.1%}",
        "idle: PostgreSQL's, for each replica": f"{database:.2%}",
        "idle: connections for each replica": f"{len(backends) / len(servers):.2g}",
    }


def cpu_seconds(processes):
    """From the scheduler, which counts nanoseconds where `cpu_times` counts ticks."""
    files = (f for p in processes for f in Path(f"/proc/{p.pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def spreading(addresses):
    """How long after its acknowledgement a write is seen by callers of all the other replicas."""
    delays, pause = [], random.Random(0)
    with ExitStack() as cleanup:
        writer, *readers = (cleanup.enter_context(Recommender(each)) for each in addresses)
        user, item = writer.users()[0], writer.recommend(n=1).items[0].id
        for step in range(SPREAD_WRITES):
            time.sleep(pause.uniform(0, 0.2))  # so as not to fall in step with the polling
            rating = step % 5 + 1
            writer.rate(user, item, rating)
            began = time.perf_counter()
            for reader in readers:
                while (item, rating) not in ((r.id, r.rating) for r in reader.history(user)):
                    if time.perf_counter() > began + 10:
                        raise SystemExit("a write did not reach every replica")
                    time.sleep(0.002)
            delays.append(time.perf_counter() - began)
    return {
        "a write shows on all replicas: median": duration(statistics.median(delays)),
        f"and the longest of {SPREAD_WRITES}": duration(max(delays)),
    }


def writing(addresses):
    figures = {}
    for writers in (1, WRITERS):
        users, each = [f"writer-{writers}-{n}" for n in range(writers)], WRITES // writers
        with Recommender(addresses) as client, ThreadPoolExecutor(writers) as pool:
            began = time.perf_counter()
            list(pool.map(lambda user: [client.rate(user, n, 4) for n in range(each)], users))  # noqa: B023
            rate = WRITES / (time.perf_counter() - began)
            if any(len(client.history(user)) != each for user in users):
                raise SystemExit("a write was lost")
        figures[f"writes a second over all replicas, {writers} at a time"] = f"{rate:,.0f}"
    return figures


if __name__ == "__main__":
    names = sys.argv[1:] or ["small", "1M"]
    small = real_data("ml-latest-small") or "movielens"
    sets = [small if name == "small" else synthetic.ratings_file(name) for name in names]
    with Postgres() as database:
        columns = [measure(data, database) for data in sets]
    print_table(
        [f"{REPLICAS} replicas", *(Path(data).stem for data in sets)],
        [[what, *(column[what] for column in columns)] for what in columns[0]],
    )
