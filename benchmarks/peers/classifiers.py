"""The classifiers that a user might pick instead: scikit-learn's k-NN, and gradient boosting."""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler


def grid_search(table, scalers):
    """k-NN on one-hot categories, with medians for missing numbers."""
    grid = {
        "scale": scalers,
        "vote__n_neighbors": [1, 3, 5, 7, 11, 15, 25],
        "vote__weights": ["uniform", "distance"],
        "vote__p": [1, 2],
    }
    pipeline = Pipeline([("scale", "passthrough"), ("vote", KNeighborsClassifier())])
    folds = StratifiedKFold(3, shuffle=True, random_state=0)  # some tables are sorted
    numbers = pd.get_dummies(table, dtype=float)
    search = GridSearchCV(pipeline, grid, cv=folds, n_jobs=-1)
    return search, numbers.fillna(numbers.median()).to_numpy()


def catboost(table):
    categorical = list(table.select_dtypes("category"))
    return CatBoostClassifier(cat_features=categorical, silent=True, allow_writing_files=False)


# Each gives a new model, and the table as that model takes it.
PEERS = {
    "grid search": lambda t: grid_search(t, ["passthrough", StandardScaler(), MinMaxScaler()]),
    "grid search after LDA": lambda t: grid_search(t, [LinearDiscriminantAnalysis()]),
    "HistGradientBoosting": lambda t: (HistGradientBoostingClassifier(random_state=0), t),
    "CatBoost": lambda t: (catboost(t), t),
    "majority class": lambda t: (DummyClassifier(), t),
}


def cross_validate(peer, rows, categorical, labels, folds):
    """The mean accuracy over the folds, and the mean seconds that one fit took."""
    table = pd.DataFrame(rows)
    for column in np.flatnonzero(categorical):
        table[column] = table[column].fillna(-1).astype(int).astype("category")
    accuracies, seconds = [], []
    for fold in np.unique(folds):
        model, inputs = PEERS[peer](table.add_prefix("x"))
        start = time.perf_counter()
        model.fit(inputs[folds != fold], labels[folds != fold])
        seconds.append(time.perf_counter() - start)
        answers = model.predict(inputs[folds == fold]).ravel()
        accuracies.append(np.mean(answers == labels[folds == fold]))
    return np.mean(accuracies), np.mean(seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = [dict(np.load(path)) for path in sys.argv[1:]]
    cross_validate("grid search", **tables[0] | {"folds": tables[0]["folds"] % 2})  # starts workers
    print(json.dumps({peer: [cross_validate(peer, **t) for t in tables] for peer in PEERS}))
