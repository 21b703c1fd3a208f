"""The time and memory of `nearkin train classifier` on seeded CSV files, at two sizes each.

Each run is a whole process, with default options. `python -m benchmarks.large_tables wide` runs
tables of awkward shapes instead, and any other argument the tables whose names contain it.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import duration, print_table

# A child's peak memory starts at its parent's, so a small process in between measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def clusters(count, width, class_count=5):
    random = np.random.default_rng(0)
    labels = random.integers(class_count, size=count)
    centers = random.normal(0, 3 / min(width, 100) ** 0.5, (class_count, width))
    rows = (centers[labels] + random.normal(size=(count, width))).round(4)
    return pd.DataFrame(rows).add_prefix("x").assign(label=labels)


def with_texts(count):
    table, random = clusters(count, 6), np.random.default_rng(1)
    for name, categories in ("plan", 4), ("town", 5_000):
        table[name] = name + pd.Series(random.integers(categories, size=count)).astype(str)
    return table.assign(x0=table.x0.mask(random.random(count) < 0.05))


def with_rules(count):
    """Labels that follow sharp rules, for which `auto` takes the guided space."""
    table = clusters(count, 20)
    is_flipped = np.random.default_rng(1).random(count) < 0.05
    return table.assign(label=((table.x0 > 1) ^ (table.x1.abs() < 0.5) ^ is_flipped).astype(int))


TABLES = {
    "8 numbers": (1_000_000, lambda count: clusters(count, 8)),
    "20 numbers": (1_000_000, lambda count: clusters(count, 20)),
    "6 numbers, 2 texts (one of 5,000 values)": (1_000_000, with_texts),
    "20 numbers, guided": (1_000_000, with_rules),
}
WIDE_TABLES = {
    "3 small integers: nearly all repeats": (1_000_000, lambda count: clusters(count, 3).round()),
    "2,000 classes": (200_000, lambda count: clusters(count, 8, 2_000)),
    "784 numbers": (30_000, lambda count: clusters(count, 784)),
}


def train(table, folder):
    """The seconds, peak bytes and held-out accuracy of one run."""
    file = Path(folder, "table.csv")
    pyarrow.csv.write_csv(pa.table(table), file)
    nearkin = Path(sys.executable).with_name("nearkin")
    command = [nearkin, "train", "classifier", file, "--out", Path(folder, "model"), "--json"]
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *command], text=True)
    seconds = time.perf_counter() - start
    result, peak = output.rstrip().rsplit("\n", 1)
    peak = int(peak) * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak, json.loads(result)["evaluation"]["accuracy"]


def measure(name, count, make):
    with tempfile.TemporaryDirectory() as folder:
        tenth, _, _ = train(make(count // 10), folder)
        seconds, peak, accuracy = train(make(count), folder)
    figures = [duration(seconds), f"{peak / 1e9:.2f} GB", f"{accuracy:.1%}", duration(tenth)]
    return [name, f"{count:,}", *figures, f"{seconds / tenth:.1f}x"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        train(clusters(50_000, 20), folder)  # compiles the kernels
    named = {name: each for name, each in TABLES.items() if all(w in name for w in sys.argv[1:])}
    tables = WIDE_TABLES if "wide" in sys.argv else named
    print_table(
        ["table", "rows", "time", "peak memory", "accuracy", "a tenth of the rows", "growth"],
        (measure(name, *table) for name, table in tables.items()),
    )


if __name__ == "__main__":
    main()
