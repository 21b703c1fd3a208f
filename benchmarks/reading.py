"""Time and peak memory of reading large files, beside pandas doing the same job.

python -m benchmarks.reading [MILLIONS_OF_RATINGS]
"""

import json
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.harness import HERE, WORK, best_time, duration, print_table


def write(name, make_columns):
    import pyarrow as pa
    from pyarrow import csv

    path = WORK / name
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        draft = path.with_suffix(".part")
        table = pa.table(make_columns(np.random.default_rng(0)))
        csv.write_csv(table, draft, csv.WriteOptions(quoting_style="none"))
        draft.rename(path)
    return path


def ratings_file(millions):
    def columns(random):
        items = 10_000
        pairs = np.cumsum(random.integers(1, 140, millions * 10**6))
        return {
            "userId": pairs // items,
            "movieId": random.permutation(items)[pairs % items],
            "rating": random.integers(1, 11, len(pairs)) / 2,
            "timestamp": random.integers(8 * 10**8, 17 * 10**8, len(pairs)),
        }

    return write(f"reading-ratings-{millions}m.csv", columns)


def table_file():
    def columns(random):
        features = {f"x{i}": random.normal(size=10**6).round(6) for i in range(20)}
        return features | {"label": random.choice(["red", "green", "blue"], 10**6)}

    return write("reading-table.csv", columns)


def nearkin_ratings(path):
    from nearkin.recommender.options import FitOptions
    from nearkin_recommender.data.readers.survey import read_dataset

    dataset = read_dataset(path, FitOptions())
    (histories,) = dataset.blocks.collect()
    return [len(dataset.user_ids), len(dataset.catalog), histories.values.sum(dtype=float)]


def pandas_ratings(path):
    import pandas as pd

    frame = pd.read_csv(path, engine="pyarrow").drop_duplicates(["userId", "movieId"], keep="last")
    frame = frame.sort_values(["userId", "timestamp"])  # as a data set groups its rows
    ids = [pd.factorize(frame[name], sort=True)[1] for name in ["userId", "movieId"]]
    return [*map(len, ids), frame["rating"].sum()]


def nearkin_table(path):
    from nearkin_common.tables import read_table

    table = read_table(path)
    features = [table.numbers(i) for i in range(len(table.names)) if table.is_numeric(i)]
    return [len(table.codes(len(features))[1]), sum(column.sum() for column in features)]


def pandas_table(path):
    import pandas as pd

    frame = pd.read_csv(path, engine="pyarrow")
    return [len(pd.factorize(frame.pop("label"))[1]), frame.sum().sum()]


def measure(job, path):
    """Seconds, peak megabytes and result of `job`, in a process of its own."""
    code = f"from benchmarks import reading; reading.report(reading.{job.__name__}, {str(path)!r})"
    return json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=HERE.parent))


def report(job, path):
    seconds, result = best_time(lambda: job(path), repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), result]))


def main(millions=10):
    # A child's peak memory starts from its parent's, so the parent must not make the files.
    with ProcessPoolExecutor(1) as pool:
        ratings, table = pool.submit(ratings_file, millions), pool.submit(table_file)
    rows = []
    for work, path, ours, theirs in [
        (f"{millions}M ratings", ratings.result(), nearkin_ratings, pandas_ratings),
        ("1M rows of 21 columns", table.result(), nearkin_table, pandas_table),
    ]:
        seconds, peak, answer = measure(ours, path)
        their_seconds, their_peak, their_answer = measure(theirs, path)
        np.testing.assert_allclose(answer, their_answer)
        figures = f"{duration(seconds)}, {peak:,.0f} MB"
        their_figures = f"{duration(their_seconds)}, {their_peak:,.0f} MB"
        rows.append([work, figures, their_figures, f"{their_seconds / seconds:.2f}x"])
    print_table(["file", "Nearkin", "pandas", "speed ratio"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
