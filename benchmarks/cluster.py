"""What training costs on a Dask cluster on loopback, for each worker and for the command itself.

Arguments name the sets, of 10M and 31M. Each is cut by time into Parquet parts, so that users are
spread over parts. Tuning is left out: it works on a sample, on one machine, in either case.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import chain

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import parquet

from benchmarks import synthetic
from benchmarks.harness import WORK, duration, print_table
from benchmarks.memory import size
from nearkin_common.registry import ModelFolder
from tests.distributed.cluster import DaskCluster
from tests.distributed.compare import assert_same_tables, moved_scores, same_picks
from tests.servers import NEARKIN

PART_ROWS = 500_000
# Each with a worker's memory limit. The second set's rows alone, at 20 bytes each, are over that.
SETS = {
    "10M": (synthetic.SHAPES["10M"], "2GB"),
    "31M": (synthetic.Shape(200_000, 3_700, 32_000_000, 1.5), "600MB"),
}


def parts(name):
    folder = WORK / "data" / f"parts-{name}"
    if not folder.exists():
        table = pa.table(synthetic.columns(SETS[name][0]))
        order = np.argsort(table["timestamp"].to_numpy())
        draft = folder.with_suffix(".draft")
        draft.mkdir(parents=True, exist_ok=True)
        for number, first in enumerate(range(0, len(order), PART_ROWS)):
            part = table.take(order[first : first + PART_ROWS])
            parquet.write_table(part, draft / f"part-{number}.parquet")
        draft.rename(folder)
    return folder


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def train(data, out, workers=(), *options):
    """Seconds, and for the command and each worker its CPU seconds and its peak memory.

    Memory is sampled, and leaves out mapped files, which the system can drop at any time.
    """
    command = [*NEARKIN, "train", "recommender", data, "--out", out, "--no-tune", *options]
    start, before = time.perf_counter(), [0, *map(cpu_seconds, workers)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    watched = [process, *workers]
    peaks, used = [0] * len(watched), list(before)
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        for number, member in enumerate(watched):
            with suppress(psutil.NoSuchProcess):
                memory = member.memory_info()
                peaks[number] = max(peaks[number], memory.rss - memory.shared)
                used[number] = cpu_seconds(member)
        time.sleep(0.02)
    if process.wait() or not all(worker.is_running() for worker in workers):
        raise SystemExit(f"training on {data} failed, or a worker died")
    return time.perf_counter() - start, np.subtract(used, before), peaks


def rows(name):
    folder = WORK / "cluster" / name
    shutil.rmtree(folder, ignore_errors=True)
    data, (shape, limit) = parts(name), SETS[name]
    label = f"{name} ratings, {shape.items:,} items"
    seconds, (cpu,), (peak,) = train(data, folder / "here")
    yield label, "none", duration(seconds), duration(cpu), size(peak), "", "", "", ""
    with DaskCluster(2, limit) as cluster:
        seconds, (cpu, *cpus), (peak, *peaks) = train(
            data, folder / "there", cluster.workers(), "--scheduler", cluster.address
        )
    versions = [ModelFolder(folder / out, "recommender").current() for out in ("there", "here")]
    agreement = (
        f"{same_picks(*versions):.2%}",
        "{:.1%}, by up to {:.2g}".format(*moved_scores(*versions)),
    )
    own = duration(seconds), duration(cpu), size(peak)
    yield label, f"2 of {limit}", *own, duration(np.mean(cpus)), size(max(peaks)), *agreement
    assert_same_tables(*versions)


if __name__ == "__main__":
    columns = ["data", "workers", "time", "command's CPU", "its memory", "a worker's CPU"]
    columns += ["its memory", "same picks", "scores moved"]
    print_table(columns, chain(*map(rows, sys.argv[1:] or SETS)))
