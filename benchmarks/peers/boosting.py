"""Gradient boosting at its defaults on one table's folds: class probabilities and CPU time.

Each runs on one thread, so that no time is spent waiting for another.
"""

import json
import sys
import time

import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from benchmarks.peers.classifiers import catboost

PEERS = {
    "CatBoost": lambda table: catboost(table).set_params(thread_count=1),
    "HistGradientBoosting": lambda _: HistGradientBoostingClassifier(random_state=0),
    "majority class": lambda _: DummyClassifier(),
}


def cross_validate(peer, path, fold_count):
    """For each fold: the classes, the tested rows' probabilities, and the CPU seconds of a fit."""
    table = pd.read_csv(path)
    labels = table.pop("label")
    for name in table.select_dtypes(exclude="number"):
        table[name] = pd.Categorical(pd.factorize(table[name])[0])
    for fold in range(fold_count):
        tested, model = table.index % 5 == fold, PEERS[peer](table)
        start = time.process_time()
        model.fit(table[~tested], labels[~tested])
        seconds = time.process_time() - start
        yield model.classes_.tolist(), model.predict_proba(table[tested]).tolist(), seconds


if __name__ == "__main__":
    with threadpool_limits(1):
        print(json.dumps(list(cross_validate(sys.argv[1], sys.argv[2], int(sys.argv[3])))))
