"""Figures that agree with each other, and with new rows from the same source."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from nearkin.errors import InvalidInput
from nearkin_classifier import cli as commands
from nearkin_classifier.data.splits import split_by_time
from nearkin_classifier.evaluation.holdout import evaluate
from tests.classifier.test_commands import run
from tests.training import read, train_classifier

TABLES = Path(__file__).with_name("tables")


@pytest.mark.parametrize(
    ("name", "options", "baseline", "least"),
    [
        ("duplicates.csv", {"scale": "standard"}, 0.827, 0.75),
        ("categories-only.csv", {}, None, 0.999),
        ("messages.csv", {"label": "v1"}, None, 0),
        ("iris", {}, 1 / 3, 0.9),
    ],
)
def test_the_figures_agree_where_rows_repeat(name, options, baseline, least):
    dataset = read(name if name == "iris" else TABLES / name, **options)
    result = evaluate(dataset, splits=6)
    right = sum(count for (truth, answer), count in result.confusion.items() if truth == answer)
    assert result.accuracy == pytest.approx(right / result.confusion.total())
    assert least <= result.accuracy
    assert result.interval[0] <= result.accuracy <= result.interval[1]
    largest = max(figures.rows for figures in result.classes) / len(dataset.examples)
    assert result.baseline == pytest.approx(baseline or largest, abs=0.01)
    sizes = [len(split.tested) / len(dataset.examples) for split in result.splits]
    assert sizes == pytest.approx([0.34] * 6, abs=0.04)


def test_always_answering_the_majority_is_a_tie_in_any_split():
    dataset = read(pd.DataFrame({"x": np.arange(200) / 7, "label": np.arange(200) % 7 == 0}), k=99)
    result = evaluate(dataset, splits=1)
    assert (result.verdict.outcome, result.accuracy) == ("tie", result.baseline)


def test_the_accuracy_is_that_on_new_rows_from_the_same_source(serve):
    def source(count, seed):
        random = np.random.default_rng(seed)
        towns = random.zipf(1.3, count) % 200
        is_yes = (np.random.default_rng(9).random(200) < 0.5)[towns] ^ (random.random(count) < 0.1)
        return pd.DataFrame({"town": [f"t{town}" for town in towns], "label": is_yes.astype(int)})

    served, new = serve(source(3_000, 0), scale="none"), source(2_000, 1)
    accuracy = np.mean([served.ask(town).label == str(label) for town, label in new.to_numpy()])
    assert accuracy > 0.8
    assert served.version.manifest["evaluation"]["accuracy"] == pytest.approx(accuracy, abs=0.03)


def test_two_classes_get_auc_thresholds_and_calibration(tmp_path):
    random = np.random.default_rng(0)
    is_fraud = random.random(9_000) < 0.05
    table = pd.DataFrame(
        {"x": random.normal(2.0 * is_fraud), "label": np.where(is_fraud, "bad", "ok")}
    )
    table.to_csv(file := tmp_path / "t.csv", index=False)
    arguments = file, "--scale", "none", "--splits", 2
    figures = json.loads(run(commands.evaluate, *arguments, "--json").stdout)
    assert figures["positive"] == "bad"
    assert -0.06 < figures["auc"] - norm.cdf(2**0.5) < 0.02  # the best that x allows
    assert 0.35 < figures["average_precision"] < 0.65
    assert figures["calibration_error"] < 0.015
    assert figures["coverage"] >= figures["accuracy"]
    half = next(row for row in figures["thresholds"] if row["probability"] == 0.5)
    assert [half[n] for n in ("precision", "recall")] == [
        pytest.approx(figures["classes"][0][n]) for n in ("precision", "recall")
    ]
    printed = run(commands.evaluate, *arguments, "--report", tmp_path / "r.html").stdout
    for text in printed, (tmp_path / "r.html").read_text():
        assert f"{figures['average_precision']:.3f}" in text
        assert f"{figures['thresholds'][3]['recall']:.1%}" in text


def drifting():
    """What makes a customer leave turns around each month."""
    random = np.random.default_rng(0)
    days, calls = random.integers(180, size=900), random.normal(size=900)
    seen = (pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    return pd.DataFrame({"seen": seen, "calls": calls, "label": (calls > 0) ^ (days // 30 % 2 > 0)})


def test_where_later_rows_do_worse_they_give_the_accuracy(tmp_path):
    result = evaluate(read(drifting(), scale="standard"), splits=2)
    assert result.cut.feature == "seen"
    assert "2026-04-25" < result.cut.start < "2026-05-10"
    assert result.accuracy < 0.65 < 0.8 < result.alternative.accuracy
    assert evaluate(read(drifting(), scale="standard"), 1, way="random").alternative is None
    stored = train_classifier(drifting(), tmp_path / "m", scale="standard").manifest["evaluation"]
    assert stored["accuracy"] < 0.65 < 0.8 < stored["random_accuracy"]

    drifting().to_csv(file := tmp_path / "t.csv", index=False)
    report = "--report", tmp_path / "r.html"
    printed = run(commands.evaluate, file, "--scale", "standard", "--splits", 2, *report).stdout
    assert f"It is right on {result.accuracy:.1%} of held-out rows" in printed
    for text in printed, report[1].read_text():
        assert f"Tested on the rows with seen from {result.cut.start} on" in text


def test_where_time_does_no_harm_it_comes_second():
    result = evaluate(read(TABLES / "dates.csv"), splits=3)
    assert (result.cut, result.alternative.cut.feature) == (None, "last_login")
    assert min(result.accuracy, result.alternative.accuracy) > 0.95


def test_a_split_by_time_keeps_the_future_and_known_groups_out():
    times = np.array([1, 2, np.nan, 3, 3, 4, 5, 6, 7.0])
    training, later = split_by_time(times, np.array([0, 1, 2, 3, 4, 5, 0, 6, 7]), 0.5)
    assert (training.tolist(), later.tolist()) == ([0, 1, 2, 3, 4], [5, 7, 8])
    with pytest.raises(InvalidInput, match="needs a date"):
        evaluate(read("iris"), way="time")
