"""How often the release gate holds back a sound version, and how often a spoilt one.

A sound pair is two seeded samples of one data set, or two windows of time. For a spoilt one, the
second sample's labels or items are shuffled.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table, real_data
from nearkin import HeldBack
from nearkin_common.registry import ModelFolder
from tests.training import train_classifier, train_recommender

TABLES = ["sonar", "ionosphere", "wdbc", "german", "oj"]
COLUMNS = ["user", "item", "value", "time"]
RATINGS = {
    "ml-latest-small/ratings.csv": {"header": 0, "names": COLUMNS},
    "movietweetings-100k/ratings.dat": {"sep": "::", "engine": "python", "names": COLUMNS},
    "lastfm-2k/user_artists.dat": {"sep": "\t", "header": 0, "names": ["user", "item", "plays"]},
}
TABLE_PAIRS, RATING_PAIRS = 10, 5
SHARE = 0.5  # of the data in each sample; two samples have no row in common


def verdicts(train, first, second, column, random, **options):
    """Whether `second` is held back for its score after `first`: as it is, and shuffled."""
    spoilt = second.assign(**{column: random.permutation(second[column].to_numpy())})
    with tempfile.TemporaryDirectory() as scratch:
        folder = ModelFolder(Path(scratch))
        train(first, folder.path, **options)
        for table in second, spoilt:
            try:
                train(table, folder.path, **options)
                yield False
            except HeldBack as error:
                cause = error.metadata["cause"]
                is_score = "accuracy" in cause or "nDCG" in cause
                if not is_score:
                    print("held back, but not for its score:", cause, file=sys.stderr)
                yield is_score
            folder.roll_back("v1")


def tables(name, seed):
    table, random = pd.read_parquet(real_data(f"suite/{name}.parquet")), np.random.default_rng(seed)
    chosen, label = random.random(len(table)) < SHARE, table.columns[-1]
    return verdicts(train_classifier, table[chosen], table[~chosen], label, random, label=label)


def ratings(name, seed, windows=False):
    table, random = pd.read_csv(real_data(name), **RATINGS[name]), np.random.default_rng(seed)
    if windows:  # half of all ratings, and the window a tenth of its length later
        place, start = table["time"].rank(pct=True), random.uniform(0, 0.45)
        first, second = (table[place.between(low, low + 0.5)] for low in (start, start + 0.05))
    else:
        users = table["user"].unique()
        chosen = table["user"].isin(users[random.random(len(users)) < SHARE])
        first, second = table[chosen], table[~chosen]
    return verdicts(train_recommender, first, second, "item", random, tune=False)


def main():
    def row(name, pair, count):
        held = np.sum([[*pair(seed)] for seed in range(count)], axis=0)
        return [name, *(f"{times} of {count}" for times in held)]

    rows = [row(name, partial(tables, name), TABLE_PAIRS) for name in TABLES]
    for name, layout in RATINGS.items():
        rows.append(row(f"{name}, by user", partial(ratings, name), RATING_PAIRS))
        if "time" in layout["names"]:
            rows.append(row(f"{name}, windows", partial(ratings, name, windows=True), RATING_PAIRS))
    print_table(["data", "sound, held back", "shuffled, held back"], rows)


if __name__ == "__main__":
    main()
