"""A table that no worker could hold.

Reviews make it large, which keeps the test short. `python -m benchmarks.cluster` checks the same on
ratings whose bare numbers are over a worker's limit.
"""

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from tests.distributed.cluster import DaskCluster
from tests.distributed.compare import assert_same_model
from tests.training import train_recommender

LIMIT = 600_000_000  # bytes; about half of it goes to the libraries
PARTS, ROWS = 30, 40_000


def test_a_table_larger_than_a_worker(tmp_path, monkeypatch):
    random, parts, size = np.random.default_rng(0), tmp_path / "parts", 0
    parts.mkdir()
    for number in range(PARTS):
        columns = {
            "user": random.integers(10_000, size=ROWS),
            "item": random.geometric(0.01, ROWS),
            "rating": random.integers(1, 6, ROWS),
            "time": 1_500_000_000 + random.integers(10**7, size=ROWS),
            "review": pa.repeat("Worth seeing. " * 40, ROWS),
        }
        size += pa.table(columns).nbytes
        parquet.write_table(pa.table(columns), parts / f"{number}.parquet")
    assert size > LIMIT

    # Less than a worker's share of the ratings stays in memory, so blocks come back from disk.
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__MEMORY__TARGET", "0.01")
    with DaskCluster(memory=str(LIMIT)) as cluster:
        workers = cluster.workers()
        there = train_recommender(parts, tmp_path / "there", scheduler=cluster.address, tune=False)
        assert all(worker.is_running() for worker in workers), "one was ended for its memory"
        read_back = cluster.client.run(
            lambda dask_worker: dask_worker.data.cumulative_metrics["disk-read", "bytes"]
        )
        assert min(read_back.values()) > 10 * PARTS * ROWS
    assert_same_model(there, train_recommender(parts, tmp_path / "here", tune=False))
