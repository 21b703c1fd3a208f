"""Next-item nDCG@10 of the default recommender, against popularity and RecTools's SASRec.

Each user's last item is held out, and every item that they have not seen is ranked. The variants:

- ids: training gets all the other items.
- strict: the last but one is kept out of training too, as in published figures, and is sent with
  the request.
- attributes: as ids, and Nearkin also gets the items' attributes. SASRec still has only ids.

Name data sets or variants as arguments to run only those. SASRec's lists and time are kept in
.bench; making them takes about ten CPU minutes for each data set.
"""

import hashlib
import json
import sys
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from benchmarks.harness import HERE, WORK, duration, print_table, real_data, run_peer
from nearkin import Recommender

DATA_SETS = ["beauty", "lastfm", "ml-latest-small"]
VARIANTS = ["ids", "strict", "attributes"]
TOP = 10
MINUTE, YEAR = 60, 365 * 86_400
FIRST_START = 1_600_000_000  # of the times that are made up for sequences that have none
WARM_UP_USERS = 200
CACHE = WORK / "next_item"

# The network is that of BSARec's code (Shin et al. 2024). On MovieLens's validation items its
# dropout also beats RecTools's default of 0.2. A sequence here has up to 50 targets, where BSARec's
# has one, so batches hold fewer of them and the learning rate is doubled.
NETWORK = {"n_factors": 64, "n_blocks": 2, "n_heads": 1, "session_max_len": 50, "dropout_rate": 0.5}
SASREC_SETTINGS = {
    "lastfm": NETWORK | {"batch_size": 32, "lr": 0.002},
    "ml-latest-small": NETWORK | {"batch_size": 16, "lr": 0.002},
}
SASREC_SOURCES = ["sasrec.py", "rectools.txt"]


def read_sequences(name):
    """Events by user and oldest first, and items' attributes. Users start at random in a year."""
    folder, random = real_data("sequences"), np.random.default_rng(0)
    rows = []
    for line in (folder / f"{name}.txt").read_text().splitlines():
        user, *items = map(int, line.split())
        start = FIRST_START + random.integers(YEAR)
        rows += [(user, item, start + place * MINUTE) for place, item in enumerate(items)]
    attributes = json.loads((folder / f"{name}-attributes.json").read_text())
    genres = [(item, "|".join(map(str, sorted(set(ids))))) for item, ids in attributes.items()]
    return (
        pd.DataFrame(rows, columns=["user", "item", "timestamp"]),
        pd.DataFrame(genres, columns=["item", "genres"]),
    )


def read_movielens(name):
    """The same for MovieLens, where every rating is an event, whatever its value.

    The file lists a user's ratings by film id, which would give away the last of those that share
    a second. So they are shuffled, then moved a second apart for every method to see one order.
    """
    names = {"userId": "user", "movieId": "item"}
    ratings = pd.read_csv(real_data(name) / "ratings.csv").rename(columns=names)
    events = ratings.drop(columns="rating").sample(frac=1, random_state=0)
    events = events.sort_values(["user", "timestamp"], kind="stable", ignore_index=True)
    places = events.groupby("user").cumcount()
    events["timestamp"] = (events.timestamp - places).groupby(events.user).cummax() + places
    films = pd.read_csv(real_data(name) / "movies.csv").rename(columns=names)
    return events, films[["item", "genres"]]


def without_last(events):
    return events[events.duplicated("user", keep="last")]


def sequences(events):
    return [items.tolist() for _, items in events.groupby("user")["item"]]


def own_lists(train, known, attributes):
    """Nearkin's lists, asked a minute after each user's last known event, and its CPU seconds."""
    unsent = known.drop(train.index).groupby("user")["item"].agg(list)
    with TemporaryDirectory() as folder:
        options = {}
        if attributes is not None:
            options["items"] = Path(folder) / "items.csv"
            attributes.to_csv(options["items"], index=False)
        start = time.process_time()
        with Recommender.train(train, Path(folder) / "model", **options) as model:
            seconds, lists = time.process_time() - start, []
            for user, last in known.groupby("user").timestamp.max().items():
                at = datetime.fromtimestamp(last + MINUTE, UTC)
                picks = model.recommend(user, TOP, history=unsent.get(user, ()), at=at)
                lists.append([int(pick.id) for pick in picks])
    return lists, seconds


def warm_up(events):
    """Train on a few users, so that imports and compiling are not timed as training."""
    few = events[events.user.isin(events.user.unique()[:WARM_UP_USERS])]
    own_lists(few, few, None)


def popular_lists(train, known):
    ranked = train["item"].value_counts().index.tolist()
    return [
        list(islice((item for item in ranked if item not in seen), TOP))
        for seen in map(set, sequences(known))
    ]


def sasrec_result(known, settings):
    """What peers/sasrec.py prints. It never sees the test items."""
    problem, settings = json.dumps(sequences(known)), json.dumps(settings)
    sources = [(HERE / "peers" / name).read_bytes() for name in SASREC_SOURCES]
    key = hashlib.sha256(b"".join([problem.encode(), settings.encode(), *sources])).hexdigest()
    path = CACHE / f"{key[:20]}.json"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        problem_file = path.with_suffix(".sequences.json")
        problem_file.write_text(problem)
        path.write_text(json.dumps(run_peer("rectools", "sasrec", problem_file, settings)))
    return json.loads(path.read_text())


def ndcg(lists, answers):
    """For each user, who has one relevant item."""
    pairs = zip(lists, answers, strict=True)
    return np.array([1 / np.log2(top.index(item) + 2) if item in top else 0 for top, item in pairs])


def with_interval(values):
    """The mean over users, and its 95% bootstrap interval."""
    result = bootstrap((values,), np.mean, n_resamples=1_000, batch=50, method="percentile", rng=0)
    return "{:.4f} ({:.4f} to {:.4f})".format(values.mean(), *result.confidence_interval)


def rows(name, variants):
    events, attributes = (read_movielens if name == "ml-latest-small" else read_sequences)(name)
    known, answers = without_last(events), events.groupby("user")["item"].last()
    sasrec = sasrec_result(known, SASREC_SETTINGS[name]) if name in SASREC_SETTINGS else None
    warm_up(known)
    for variant in variants:
        strict = variant == "strict"
        train = without_last(known) if strict else known
        lists, seconds = own_lists(train, known, attributes if variant == "attributes" else None)
        ours, rivals = ndcg(lists, answers), {"popularity": popular_lists(train, known)}
        if sasrec:
            rivals["SASRec"] = sasrec["strict" if strict else "lists"]
        theirs = {rival: ndcg(lists, answers) for rival, lists in rivals.items()}
        best = max(theirs, key=lambda rival: theirs[rival].mean())
        yield [
            name,
            variant,
            f"{len(ours):,}",
            with_interval(ours),
            f"{theirs['popularity'].mean():.4f}",
            f"{theirs['SASRec'].mean():.4f}" if sasrec else "",
            f"{best}: {with_interval(ours - theirs[best])}",
            duration(seconds),
            f"{duration(sasrec['seconds'])}, {sasrec['epochs']} epochs"
            if sasrec and not strict
            else "",
        ]


def main(names):
    if unknown := set(names) - {*DATA_SETS, *VARIANTS}:
        sys.exit(f"{min(unknown)} is not one of {', '.join(DATA_SETS + VARIANTS)}")
    if real_data("") is None:
        print("Next-item accuracy needs the real data sets: set NEARKIN_TEST_DATA.")
        return
    data_sets, variants = (
        [name for name in choices if name in names] or choices for choices in (DATA_SETS, VARIANTS)
    )
    columns = ["data", "variant", "users", "Nearkin", "popularity", "SASRec"]
    print_table(
        [*columns, "lead over the best rival", "Nearkin's training CPU", "SASRec's"],
        (row for name in data_sets for row in rows(name, variants)),
    )


if __name__ == "__main__":
    main(sys.argv[1:])
