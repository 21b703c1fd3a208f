"""What a classifier counts of its answers, and how the ledger and the metrics bound it."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from nearkin import Classifier, HeldBack, InvalidInput
from nearkin.cli.traffic import combined
from nearkin_classifier.model import Answers
from nearkin_classifier.monitoring.monitor import Monitor
from nearkin_common.monitoring.ledger import Ledger, Serving
from nearkin_common.monitoring.metrics import LedgerCollector
from tests.training import read, train_classifier

IRIS = load_iris().data


def answer(monitor, rows, labels, classes):
    sure = np.ones((len(rows), len(classes)))
    monitor.note(rows, Answers(np.array(labels), sure, sure, (), None, None), classes)


def test_single_calls_and_batches_count_alike_and_refused_ones_not_at_all(tmp_path):
    rows = IRIS * np.random.default_rng(0).choice([1, 3], (150, 1), p=[0.9, 0.1])
    with Classifier.train("iris", tmp_path) as singly, Classifier.load(tmp_path) as together:
        assert singly.overview().traffic.row_count == 0
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(singly.classify, rows))
        together.classify_batch(rows)
        with pytest.raises(InvalidInput):
            together.classify_batch([[1, 2, 3, 4], [1, 2, 3, np.inf]])
        one, other = singly.overview().traffic, together.overview().traffic
    assert {each.label: each.count for each in one.labels} == Counter(a.label for a in answers)
    assert one.outlier_count == sum(a.outlier for a in answers) > 0
    assert one.unsure_count == sum(a.probabilities[a.label] < 0.7 for a in answers) > 0
    other.since = one.since
    assert one == other


def test_replicas_add_up_and_the_worst_drift_stands(tmp_path):
    with Classifier.train("iris", tmp_path) as calm, Classifier.load(tmp_path) as shifted:
        calm.classify_batch(IRIS)
        shifted.classify_batch(IRIS + np.array([0, 1, 0, 0]))
        traffic = combined([calm.overview(), shifted.overview()]).traffic
    assert (traffic.row_count, traffic.labels[0].count) == (300, 100)
    assert [each.name for each in traffic.features if each.drifted] == ["sepal_width"]


def test_live_examples_and_their_classes(tmp_path):
    names = "sepal_length", "sepal_width", "petal_length", "petal_width"
    with Classifier.train("iris", tmp_path) as client:
        label = client.info().label_name
        client.classify(IRIS[0])
        client.add_examples([dict.fromkeys(names, 20 + n) | {label: "giant"} for n in range(3)])
        client.classify_batch([[21] * 4, IRIS[0]])
        overview = client.overview()
    counts = [(each.label, each.count) for each in overview.traffic.labels if each.count]
    assert counts == [("setosa", 2), ("giant", 1)]
    assert overview.live_changes == {"examples added": 3}


def test_a_model_of_the_first_release(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/1/classifier", tmp_path / "m")
    with Classifier.load(folder) as client:
        features = client.info().features
        row = {f.name: f.categories[0] if f.categories else f.maximum * 2 for f in features}
        client.classify_batch([row] * 100)
        traffic = client.overview().traffic
    drifted = {feature.name for feature in traffic.features if feature.drifted}
    assert drifted >= {feature.name for feature in features if not feature.categories} != set()


def test_versions_have_the_verdicts_of_the_gate(tmp_path):
    def states():
        return [(v.model.version, v.state, v.served) for v in client.overview().versions]

    folder = tmp_path / "iris"
    with Classifier.train("iris", folder) as client:
        train_classifier("iris", folder)
        with pytest.raises(HeldBack):
            train_classifier(load_iris(as_frame=True).frame[::5], folder, k=3)
        assert states() == [
            ("v1", "good", True),
            ("v2", "current", False),
            ("v3", "held back", False),
        ]
        assert "rows" in client.overview().versions[2].reason
        (folder / "versions/v2/manifest.json").write_text("{")
        assert states()[1] == ("v2", "unusable", False)
        shutil.rmtree(folder)
        assert states() == [("v1", "unusable", True)]


def test_the_ledger_follows_the_version_loaded_last():
    examples, ledger = read("iris").examples, Ledger()

    def add(name, order, count):
        monitor = Monitor(examples)
        answer(monitor, examples.rows[:count], [0] * count, examples.classes)
        ledger.add(Serving(name, "sum", order, order), monitor.take())
        traffic = ledger.report()
        return traffic.model_version, traffic.start_time.seconds, traffic.row_count

    assert add("v1", 1, 10) == ("v1", 1, 10)
    assert add("v1", 2, 5) == ("v1", 1, 15)  # another worker
    assert add("v2", 3, 7) == ("v2", 3, 7)
    assert add("v1", 2, 1) == ("v2", 3, 7)  # which has yet to change over
    assert add("v1", 4, 2) == ("v1", 4, 2)  # a rollback


def test_classes_are_counted_by_name_and_metrics_name_a_bounded_few():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, 150))).add_prefix("x")
    labels = [f"c{n}" for n in range(120)] * 4 + ["long " * 99] * 120
    examples = read(table.assign(label=labels), label="label").examples
    monitor, ledger, rows = Monitor(examples), Ledger(), examples.rows.copy()
    rows[:, 149] += 3
    answer(monitor, rows, examples.labels.astype(np.int64), examples.classes)
    taught = [f"new {n}" for n in range(1_200)]
    answer(monitor, rows[:3], [0, 1_199, 1_200], [*taught, "c0"])
    ledger.add(Serving("v1", "sum", 1, 1), monitor.take())

    counts = {each.label: each.count for each in ledger.report().labels}
    assert (counts["c0"], counts["new 0"], counts["(other)"]) == (5, 1, 1)
    metrics = {
        family.name.removeprefix("nearkin_classifier_"): {
            sample.labels.get("label") or sample.labels.get("feature"): sample.value
            for sample in family.samples
        }
        for family in LedgerCollector(ledger).collect()
    }
    answers = metrics["answers"]
    assert (len(answers), sum(answers.values()), answers["long " * 20]) == (101, 603, 120)
    assert sum(metrics["training_share"].values()) == pytest.approx(1)
    assert len(metrics["drift"]) == 100
    assert metrics["drift"]["x149"] > metrics["drift_limit"]["x149"]
    assert metrics["drifted_features"] == {None: 1}
