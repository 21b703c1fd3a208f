"""How well `evaluate classifier` finds wrong labels: 3% of the rows get another class at random.

Arguments name fewer tables.
"""

import sys
from dataclasses import replace

import numpy as np

from benchmarks.harness import print_table, real_data
from benchmarks.suite import read_table
from nearkin_classifier.evaluation.mislabels import find_mislabels
from tests.training import read

TABLES = ["digits", "ionosphere", "churn", "credit", "letter", "banking77"]
PLANTED = 0.03


def measure(name):
    if name == "banking77":
        dataset = read(real_data("banking77/train.csv"), label="category")
    else:
        dataset = read(read_table(name), label="label")
    examples, random = dataset.examples, np.random.default_rng(0)
    labels, class_count = examples.labels.copy(), len(examples.classes)
    planted = random.permutation(len(labels))[: round(PLANTED * len(labels))]
    labels[planted] = (
        labels[planted] + random.integers(1, class_count, len(planted))
    ) % class_count
    found = find_mislabels(replace(dataset, examples=replace(examples, labels=labels)))
    hits = np.isin(found.indices, planted)
    shares = hits.mean(), hits.sum() / len(planted)
    return [name, f"{len(labels):,}", len(planted), len(hits), *(f"{each:.0%}" for each in shares)]


if __name__ == "__main__":
    columns = ["table", "rows", "planted", "listed", "precision", "recall"]
    print_table(columns, map(measure, sys.argv[1:] or TABLES))
