"""What the classifier flags as an outlier, and how long one row takes in the guided space.

A model of the digits 0 to 7 meets 8s and 9s, on five folds. The row is one of the adult table's
held-out ones, sent by name through the in-process client.
"""

import tempfile
import time

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from benchmarks.harness import duration, print_table
from benchmarks.suite import read_table
from nearkin import Classifier


def unseen_digits():
    pixels, digits = load_digits(return_X_y=True)
    table, folds = pd.DataFrame(pixels).add_prefix("x"), np.arange(len(digits)) % 5
    for fold in range(5):
        training = table.assign(label=digits)[(digits < 8) & (folds != fold)]
        with tempfile.TemporaryDirectory() as folder, Classifier.train(training, folder) as model:
            flags, scale = (
                model.classify_batch(table).outliers,
                model.info().model.parameters["scale"],
            )
        yield scale, flags[digits >= 8].mean(), flags[(digits < 8) & (folds == fold)].mean()


def one_row():
    table = read_table("adult")
    tested = table[table.index % 5 == 0]
    rows, times = tested.drop(columns="label").to_dict("records"), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Classifier.train(table.drop(tested.index), folder) as model,
    ):
        for row in rows:
            start = time.perf_counter(), time.process_time()
            model.classify(row)
            times.append([time.perf_counter() - start[0], time.process_time() - start[1]])
        settings = model.info().model.parameters
    wall, cpu = np.transpose(times)
    figures = wall.mean(), *np.quantile(wall, [0.5, 0.99]), cpu.mean()
    return [f"{settings['scale']}, k={settings['k']}", *map(duration, figures)]


def main():
    scales, flagged, false_alarms = zip(*unseen_digits(), strict=True)
    figures = [", ".join(scales), f"{np.mean(flagged):.1%}", f"{np.mean(false_alarms):.1%}"]
    print_table(["spaces", "unseen digits flagged", "false alarms"], [figures])
    print_table(["one row of adult", "mean", "median", "99th percentile", "CPU time"], [one_row()])


if __name__ == "__main__":
    main()
