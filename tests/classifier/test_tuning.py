"""Choosing settings, and measuring the result honestly."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin.errors import InvalidInput
from nearkin_classifier.data.splits import split, split_groups
from nearkin_classifier.evaluation.holdout import evaluate
from nearkin_classifier.fitting import fit
from tests.training import read


def dataset(rows, labels, **options):
    return read(pd.DataFrame(rows).add_prefix("x").assign(label=labels), **options)


def tuned(rows, labels, **options):
    data = dataset(rows, labels, **options)
    return fit(data.examples, data.groups, data.fixed)


def test_the_textbook_figure_for_iris():
    result = evaluate(read("iris"), splits=450)
    assert result.accuracy == pytest.approx(0.958, abs=0.004)
    assert result.interval == pytest.approx((0.914, 0.981), abs=0.005)
    assert result.confusion[0, 0] == result.classes[0].tests


def test_class_figures_agree_with_the_confusion_matrix():
    random = np.random.default_rng(0)
    labels = np.append(random.integers(2, size=99), 2)  # one class has a single row, far away
    rows = random.normal(size=(100, 2)) + labels[:, None] ** 8
    result = evaluate(dataset(rows, labels, k=5), splits=12)
    matrix = np.array([[result.confusion[a, b] for b in range(3)] for a in range(3)])
    for label, figures in enumerate(result.classes[:2]):
        right, asked, answered = matrix[label, label], matrix[label].sum(), matrix[:, label].sum()
        expected = (asked, right / answered, right / asked, 2 * right / (asked + answered))
        assert figures[2:] == pytest.approx(expected)
    assert result.classes[2][3:] == (None, 0, 0)


def test_finds_the_two_useful_columns_among_large_noisy_ones():
    rows = np.random.default_rng(0).normal(size=(1_500, 20)) * ([1, 1] + [100] * 18)
    labels = (rows[:, 0] + rows[:, 1] > 0).astype(int)
    model = tuned(rows[:500], labels[:500])
    assert np.mean(model.classify(rows[500:]).labels == labels[500:]) > 0.95


@pytest.mark.parametrize(
    "fixed", [{"k": 4}, {"scale": "range"}, {"metric": "manhattan"}, {"weights": "distance"}]
)
def test_a_given_setting_stands(fixed):
    rows = np.random.default_rng(0).normal(size=(100, 3))
    assert fixed.items() <= tuned(rows, rows[:, 0] > 0, **fixed).settings.stored().items()


@given(st.integers(0, 1000))
def test_no_split_parts_copies_or_a_group(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(40, 6))[random.integers(40, size=60)]
    rows[:, :2] = np.column_stack([random.choice([0.0, -0.0], 60), np.full(60, np.nan)])
    groups = random.integers(-1, 50, 60, dtype=np.int32)
    left, right = split(split_groups(rows, groups), 40, random)
    assert sorted([*left, *right]) == list(range(60))
    assert not {str(row + 0) for row in rows[left]} & {str(row + 0) for row in rows[right]}
    assert set(groups[left]) & set(groups[right]) <= {-1}


def test_copies_do_not_inflate_accuracy():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(200, 3)).repeat(3, 0), random.integers(2, size=200).repeat(3)
    result = evaluate(dataset(rows, labels), splits=4)
    assert result.accuracy < 0.6
    assert all(settings.k > 1 for settings, _ in result.settings)


@pytest.mark.parametrize(("patients", "visits"), [(150, 4), (30, 120)])
def test_visits_of_one_patient_do_not_inflate_accuracy(patients, visits):
    random = np.random.default_rng(0)
    rows = random.normal(size=(patients, 8)).repeat(visits, 0)
    rows += random.normal(0, 0.01, rows.shape)
    rows[:, 0] = np.arange(patients).repeat(visits)
    labels = random.integers(3, size=patients).repeat(visits)
    assert evaluate(dataset(rows, labels, ignore="x0"), splits=1).accuracy > 0.8
    assert evaluate(dataset(rows, labels, group="x0"), splits=3).accuracy < 0.6


def test_a_rare_class_is_still_answered():
    random = np.random.default_rng(0)
    labels = (random.random(6_000) < 0.03).astype(int)
    rows = random.normal(size=(6_000, 3)) + 0.6 * labels[:, None]
    answers = tuned(rows[:2_000], labels[:2_000]).classify(rows[2_000:]).labels
    cautious = tuned(rows[:2_000], labels[:2_000], k=41, weights="uniform").classify(rows[2_000:])
    assert not cautious.labels.any()
    assert answers[labels[2_000:] == 1].mean() > 0.03
    assert answers[labels[2_000:] == 0].mean() < 0.03


def test_a_table_that_cannot_be_split_says_so():
    with pytest.raises(InvalidInput, match="cannot be split"):
        evaluate(dataset(np.ones((30, 2)), [0, 1] * 15, group="x0"))
