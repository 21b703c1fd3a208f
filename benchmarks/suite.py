"""Default training against gradient boosting on twelve tables: error, Brier's score, CPU time.

Fold f of a table is the rows whose position mod 5 is f. A table under 2,500 rows is tested on five
folds, one under 7,500 on three, and a larger one on one. The peers' predictions and CPU times are
kept in .bench/suite. Arguments name fewer tables.
"""

import hashlib
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import HERE, WORK, duration, print_ratios, print_table, real_data, run_peer
from nearkin import Classifier
from nearkin_classifier.storage import load_model
from tests.training import train_classifier

TABLES = "churn credit german oj letter email adult phoneme ionosphere sonar wdbc digits"
PEERS = ["CatBoost", "HistGradientBoosting", "majority class"]


def read_table(name):
    """The table, with its labels as c0, c1 and so on, which no reader takes for anything else."""
    table = pd.read_parquet(real_data(f"suite/{name}.parquet"))
    return table.assign(label=[f"c{code}" for code in pd.factorize(table.label, sort=True)[0]])


def fold_count(table):
    return 5 if len(table) < 2_500 else 3 if len(table) < 7_500 else 1


def peer_folds(peer, table):
    text = table.to_csv(index=False)
    recipe = peer + text + (HERE / "peers" / "boosting.py").read_text()
    kept = WORK / "suite" / f"{hashlib.sha256(recipe.encode()).hexdigest()[:20]}.json"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "table.csv")).write_text(text)
            folds = run_peer("classifiers", "boosting", peer, file, fold_count(table))
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps(folds))
    return json.loads(kept.read_text())


def own_folds(table):
    """As `peer_folds`, and for each fold a few facts that only Nearkin has."""
    for fold in range(fold_count(table)):
        tested = table[table.index % 5 == fold]
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            version = train_classifier(table.drop(tested.index), Path(folder), label="label")
            seconds = time.process_time() - start
            with Classifier.load(folder) as served:
                rows = tested.drop(columns="label")
                answers = served.classify_batch(rows, coverage=0.95, explain=True)
            model = load_model(version)
        pairs = zip(tested.label, answers.plausible, strict=True)
        facts = {
            "scale": model.settings.scale,
            "coverage": np.mean([label in plausible for label, plausible in pairs]),
            "labels": np.mean([len(plausible) for plausible in answers.plausible]),
            "outliers": answers.outliers.mean(),
            "rank": neighbor_rank(table.drop(tested.index), tested, answers),
        }
        yield answers.classes, answers.probabilities, seconds, facts


def neighbor_rank(training, tested, answers):
    """How alike the five nearest neighbours look: the median share of rows that are nearer.

    Nearness here knows no labels. It is Gower's distance, the mean over the features of a mismatch
    or of a difference divided by the range. Neighbours drawn at random would get 50%.
    """
    distances = np.zeros((min(len(tested), 200), len(training)))
    for name, theirs in training.drop(columns="label").items():
        ours, theirs = tested[name].to_numpy()[: len(distances), None], theirs.to_numpy()
        if theirs.dtype == object:
            distances += ours != theirs
        else:
            distances += np.nan_to_num(abs(ours - theirs) / (np.ptp(theirs[theirs == theirs]) or 1))
    ranks = [
        np.mean(own < own[neighbor.row - 1])
        for own, answer in zip(distances, answers, strict=False)
        for neighbor in answer.neighbors[:5]
    ]
    return np.median(ranks)


def score(table, folds):
    """The error, Brier's score and CPU seconds, each as a mean over the folds."""
    figures = []
    for fold, (classes, probabilities, seconds, *_) in enumerate(folds):
        truths = table.label[table.index % 5 == fold].to_numpy()[:, None] == np.array(classes)
        is_right = truths[np.arange(len(truths)), np.argmax(probabilities, axis=1)]
        brier = ((probabilities - truths.astype(float)) ** 2).sum(axis=1) + ~truths.any(axis=1)
        figures.append([1 - is_right.mean(), brier.mean(), seconds])
    return np.mean(figures, axis=0)


def main(names):
    tables = {name: read_table(name) for name in names}
    next(own_folds(read_table("ionosphere")))  # loads the kernels and libraries
    ours = {}
    for name, table in tables.items():
        ours[name] = list(own_folds(table))
        print(name, score(table, ours[name]).round(4), file=sys.stderr)
    figures = {"Nearkin": np.array([score(tables[name], ours[name]) for name in names])}
    for peer in PEERS:
        figures[peer] = np.array([score(each, peer_folds(peer, each)) for each in tables.values()])

    shows = {"error": "{:.2%}".format, "Brier's score": "{:.4f}".format, "CPU time": duration}
    for column, (what, show) in enumerate(shows.items()):
        rows = [
            [who, *map(show, own[:, column]), show(own[:, column].mean())]
            for who, own in figures.items()
        ]
        print_table([what, *names, "mean"], rows)
    facts = [pd.DataFrame(fold[-1] for fold in ours[name]) for name in names]
    print_table(
        ["", *names],
        [
            ["folds guided", *(f"{sum(f.scale == 'guided')} of {len(f)}" for f in facts)],
            ["covered at 0.95", *(f"{f.coverage.mean():.1%}" for f in facts)],
            ["plausible labels", *(f"{f.labels.mean():.2f}" for f in facts)],
            ["outliers", *(f"{f.outliers.mean():.1%}" for f in facts)],
            ["rank of the neighbours", *(f"{f['rank'].mean():.1%}" for f in facts)],
        ],
    )
    means = zip(shows.items(), figures["Nearkin"].mean(0), figures["CatBoost"].mean(0), strict=True)
    print_ratios(
        [f"mean {what}, {len(names)} tables", show(mine), "CatBoost", show(other), other / mine, 1]
        for (what, show), mine, other in means
    )


if __name__ == "__main__":
    main(sys.argv[1:] or TABLES.split())
