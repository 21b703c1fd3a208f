"""nDCG@10 of the default recommender against tuned EASE, ALS and BM25, on the same splits.

Each peer takes the best of its grid on the same cut of the training part. Nearkin gets no hint of
which split it is on. Name data sets as arguments to run only those.
"""

import itertools
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, real_data, run_peer
from nearkin.recommender.options import FitOptions
from nearkin_recommender.evaluation import protocol
from nearkin_recommender.evaluation.summary import estimate
from nearkin_recommender.fitting.blocks import Dataset
from nearkin_recommender.fitting.statistics import fit_scale
from nearkin_recommender.holdout import splits
from nearkin_recommender.holdout.metrics import Judge
from nearkin_recommender.sources import load_ratings

DATA_SETS = ["ml-latest-small", "movietweetings-100k", "lastfm-2k"]
GRIDS = {
    "EASE": {"ridge": [30, 100, 300, 1000, 3000]},
    "ALS": {"factors": [12, 32, 64], "regularization": [10, 30, 100], "alpha": [2, 6, 20]},
    "BM25": {"K": [50, 400], "K1": [1.2, 20], "B": [0, 0.1, 0.5]},
}
INNER_CUTS = {
    protocol.SAME_VISIT: splits.same_visit,
    protocol.RETURNING: splits.returning,
    protocol.RANDOM: splits.at_random,
    protocol.CALENDAR: lambda h: splits.calendar(h, h.times.max() - splits.CALENDAR_WINDOW),
}


def peer_ndcg(dataset, scale, split, candidates):
    """For each of `candidates`, a peer's name and settings, the nDCG of each judged user."""
    judge, train = Judge(split, scale), split.train
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(
            folder / "problem.npz",
            starts=train.starts,
            items=train.items,
            shape=[train.user_count, len(dataset.item_ids)],
            users=judge.users,
            all=np.ones_like(train.values),
            liked=(train.values >= scale.liked).astype(np.float32),
            logs=np.log1p(train.values) / np.log1p(train.values).mean(),
        )
        (folder / "settings.json").write_text(json.dumps(candidates))
        run_peer("item_knn", "rankers", folder)
        return [judge.ndcg(lists) for lists in np.load(folder / "lists.npy")]


def tuned(dataset, scale, validation):
    """Each peer's name with its best settings."""
    inputs = {"input": ["liked", "all"] if scale.is_rated else ["logs", "all"]}
    candidates = [
        (name, dict(zip(grid | inputs, values, strict=True)))
        for name, grid in GRIDS.items()
        for values in itertools.product(*(grid | inputs).values())
    ]
    means = [ndcg.mean() for ndcg in peer_ndcg(dataset, scale, validation, candidates)]
    return list(dict(candidates[place] for place in np.argsort(means)).items())


def rows(data_set):
    dataset = Dataset.of(load_ratings(real_data(data_set))[0])
    scale = fit_scale(dataset.blocks, dataset.feedback, None)
    peers, results = {}, defaultdict(lambda: defaultdict(list))
    for name, split in protocol.named_splits(dataset):
        if name not in peers:  # the calendar's first date chooses for all three
            peers[name] = tuned(dataset, scale, INNER_CUTS[name](split.train))
            print(data_set, name, peers[name], file=sys.stderr)
        outcomes, _ = protocol.compare(dataset, split, Judge(split, scale), FitOptions())
        for method, outcome in outcomes.items():
            results[name][method].append(outcome.ndcg)
        scores = peer_ndcg(dataset, scale, split, peers[name])
        for (peer, _), ndcg in zip(peers[name], scores, strict=True):
            results[name][peer].append(ndcg)

    for name, dates in results.items():
        ndcg = {method: np.concatenate(parts) for method, parts in dates.items()}
        best = max(GRIDS, key=lambda peer: ndcg[peer].mean())
        columns = ["blend", *GRIDS, protocol.RECENT_POPULARITY]
        yield [
            data_set,
            name,
            f"{len(ndcg['blend']):,}",
            *(f"{ndcg[method].mean():.3f}" if method in ndcg else "" for method in columns),
            f"{best}: {estimate(ndcg['blend'] - ndcg[best])}",
        ]


def main(data_sets=DATA_SETS):
    if real_data("") is None:
        print("Recommender accuracy needs the real data sets: set NEARKIN_TEST_DATA.")
        return
    columns = ["data", "split", "lists", "Nearkin", *GRIDS, "recent popularity"]
    print_table(
        [*columns, "lead over the best peer"], (row for name in data_sets for row in rows(name))
    )


if __name__ == "__main__":
    main(sys.argv[1:] or DATA_SETS)
