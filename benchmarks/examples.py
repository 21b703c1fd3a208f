"""Live examples: what they teach, what they cost a query and a write, and what kill -9 loses.

Usage: python -m benchmarks.examples [taught] [speed] [kills]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import duration, print_table, real_data
from nearkin import Classifier
from nearkin_classifier.storage import load_model
from nearkin_common.registry import ModelFolder
from tests import faults
from tests.servers import Postgres

LIVE = 10_000


def banking77():
    if not (folder := real_data("banking77")):
        sys.exit("set NEARKIN_TEST_DATA to the folder that holds banking77")
    return (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))


def taught(models):
    """Banking77's own split. Every eleventh intent is left out of training, and then added live."""
    train, test = banking77()
    left_out = sorted(set(train.category))[::11]
    is_new = test.category.isin(left_out)
    with Classifier.train(train[~train.category.isin(left_out)], models / "taught") as model:
        before = model.classify_batch(test[["text"]]).labels == test.category
        model.add_examples(train[train.category.isin(left_out)])
        after = model.classify_batch(test[["text"]]).labels == test.category
    shares = after[is_new].mean(), before[~is_new].mean(), after[~is_new].mean()
    columns = [f"the {len(left_out)} added intents", "the others before", "the others after"]
    print_table(columns, [[f"{share:.1%}" for share in shares]])


def tables():
    """For each: its name, a table to train on, and more rows to add and to ask about."""
    random, count = np.random.default_rng(0), LIVE + 500

    with tempfile.TemporaryDirectory() as folder, Classifier.train("iris", folder) as model:
        iris = pd.DataFrame({**e.features, "species": e.label} for e in model.list_examples())
    more = iris.sample(count, replace=True, random_state=0)
    more.iloc[:, :4] += random.normal(0, 0.1, (count, 4))
    yield "Iris", "iris", more

    for rows, width in (1_000_000, 8), (20_000, 64):
        points = random.normal(size=(rows + count, width))
        table = pd.DataFrame(points).add_prefix("x").assign(label=points[:, :3].argmax(axis=1))
        yield f"{rows:,} x {width} numbers", table[:rows], table[rows:]

    train, test = banking77()
    more = pd.concat([test] * 4)[:count]
    more = more.assign(text=more.text + " " + random.choice(" ".join(train.text).split(), count))
    yield "Banking77", train, more.sample(frac=1, random_state=0)


def speed(models):
    """In one process, where no transport hides the cost. The two models take turns."""
    results = []
    for number, (name, table, more) in enumerate(tables()):
        fixed = {"k": 5, "scale": "none", "metric": "euclidean", "weights": "uniform"}
        folder = ModelFolder(models / f"speed{number}")
        options = fixed if "numbers" in name else {}
        Classifier.train(table, folder.path, **options).close()
        copy = folder.copy_to(models / f"copy{number}")
        queries = more.iloc[LIVE:, :-1].to_numpy().tolist()
        with Classifier.load(copy.path) as plain, Classifier.load(folder.path) as live:
            rows = more[:LIVE].to_dict("records")
            first = median_time(live.add_examples, rows[:50])
            start = time.perf_counter()
            live.add_examples(rows[50:-150])
            rate = (LIVE - 200) / (time.perf_counter() - start)
            last = median_time(live.add_examples, rows[-150:])
            times = [[median_time(m.classify, queries) for m in (plain, live)] for _ in range(5)]
        without, with_live = np.min(times, axis=0)
        index = type(load_model(folder.current()).index).__name__
        costs = duration(without), duration(with_live), f"{with_live / without:.2f}x"
        results.append([name, index, *costs, duration(first), duration(last), f"{rate:,.0f}"])
    columns = ["model", "index", "a query", f"with {LIVE:,} live", "ratio"]
    print_table([*columns, "an early write", "a late write", "examples/s in batches"], results)


def median_time(call, arguments):
    times = []
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def kills(models):
    results = []
    with Postgres() as postgres:
        for name, store in {"SQLite": None, "PostgreSQL": postgres.new_database()}.items():
            Classifier.train("iris", models / name, store=store).close()
            acknowledged, lost = faults.kill_during_teaching(models / name, store, rounds=100)
            results.append([name, f"{len(acknowledged):,}", len(lost)])
    print_table(["100 x kill -9", "examples acknowledged", "lost"], results)


def main(*names):
    with tempfile.TemporaryDirectory() as models:
        for part in taught, speed, kills:
            if not names or part.__name__ in names:
                part(Path(models))


if __name__ == "__main__":
    main(*sys.argv[1:])
