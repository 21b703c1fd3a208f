"""Calibrated probabilities, plausible labels, outliers, and explanations that add up."""

import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from nearkin import Classifier, limits
from nearkin.cli.classify import print_classification
from nearkin.errors import InvalidInput, Unsupported
from nearkin_classifier import tuning
from nearkin_classifier.data.splits import folds_of, split_groups
from nearkin_classifier.fitting import fit
from nearkin_classifier.spaces.scalings import Statistics, unscaled
from nearkin_classifier.validation import Candidate, Validation
from tests.training import read

ROOT = Path(__file__).parents[2]


def blobs(count, priors, seed):
    random = np.random.default_rng(seed)
    labels = random.choice(len(priors), count, p=priors)
    rows = random.normal(size=(count, 3)) + 1.5 * np.eye(3)[labels]
    return pd.DataFrame(rows).add_prefix("x"), np.array(list("abc"))[labels]


def trained(rows, labels, folder, **options):
    return Classifier.train(rows.assign(label=labels), folder, **options)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    with trained(*blobs(3_000, [0.6, 0.3, 0.1], 0), folder, scale="standard") as model:
        yield model


@pytest.fixture(scope="module")
def flowers(iris):
    with Classifier.load(iris.version.path.parents[1]) as model:
        yield model


def test_rare_positives_get_calibrated_probabilities(tmp_path):
    rows, labels = blobs(20_000, [0.97, 0.03], 1)
    with trained(*blobs(3_000, [0.97, 0.03], 0), tmp_path, scale="standard") as model:
        answers = model.classify_batch(rows, explain=True)
    positives, is_positive = answers.probabilities[:, 1], labels == "b"
    assert any(answers[row].votes["b"] == 0 for row in np.flatnonzero(is_positive))
    assert positives.min() > 1e-4
    assert [answers.classes[c] for c in answers.probabilities.argmax(axis=1)] == answers.labels
    for low, high in (0, 0.02), (0.02, 0.1), (0.1, 1):
        own = (low <= positives) & (positives < high)
        assert positives[own].mean() == pytest.approx(is_positive[own].mean(), rel=0.4)


@pytest.mark.parametrize("coverage", [0.9, 0.95, 0.99])
def test_the_plausible_labels_hold_the_true_one_as_often_as_asked(three, coverage):
    rows, labels = blobs(5_000, [0.6, 0.3, 0.1], 1)
    answers = three.classify_batch(rows, coverage=coverage)
    covered = [label in own for label, own in zip(labels, answers.plausible, strict=True)]
    assert np.mean(covered) == pytest.approx(coverage, abs=0.25 * (1 - coverage) + 0.004)
    assert [own[0] for own in answers.plausible] == answers.labels
    assert list(answers.to_frame().plausible) == answers.plausible


def test_a_batch_says_all_that_single_calls_say(three):
    rows = blobs(40, [0.6, 0.3, 0.1], 2)[0].to_numpy(copy=True)
    rows[3, 0], rows[5, 1], rows[5, 2], rows[8] = 90, 0, -70, [4.5, -3, 4]
    answers = three.classify_batch(rows, coverage=0.95, explain=True)
    for row, answer in zip(rows, answers, strict=True):
        single = three.classify(row, coverage=0.95, explain=True)
        for neighbor in single.neighbors:
            neighbor.features = {}
        assert single == answer
        assert single.votes != single.probabilities
    assert [len(answers.warnings[row]) for row in (0, 3, 5, 8)] == [0, 1, 1, 1]


def test_a_missing_value_is_filled_in_and_marked(three):
    answers = three.classify_batch([[2, 0, 0], [2, None, 0], [90, None, 0]])
    assert answers.labels == ["a"] * 3
    assert answers.outliers.tolist() == [False, False, True]
    assert answers.warnings[:2] == [[], ["'x1' is missing, and was filled in"]]
    assert len(answers.warnings[2]) == 2


def test_another_k_gives_the_votes_own_shares_and_no_coverage(three):
    assert sorted(three.classify([0, 0, 0], k=1).probabilities.values()) == [0, 0, 1]
    with pytest.raises(InvalidInput, match="own k"):
        three.classify([0, 0, 0], k=2, coverage=0.9)


@pytest.mark.parametrize("coverage", [0, 1, 95, -0.5, math.nan])
def test_coverage_is_a_share(three, coverage):
    with pytest.raises(InvalidInput, match="between 0 and 1"):
        three.classify_batch([[0, 0, 0]], coverage=coverage)


def test_more_coverage_than_was_measured_rules_nothing_out(flowers):
    assert len(flowers.classify([5.1, 3.5, 1.4, 0.2], coverage=0.999).plausible) == 3
    assert flowers.classify([5.1, 3.5, 1.4, 0.2], coverage=0.9).plausible == ["setosa"]


def test_a_model_of_format_1_keeps_its_shares_and_names_its_outliers(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/1/classifier", tmp_path / "model")
    with Classifier.load(folder) as model:
        answer = model.classify([0.1, 0.5, "red"])
        assert answer.probabilities == answer.votes
        assert "'y' is far outside" in model.classify([0.1, 50, "red"]).warnings[0]
        with pytest.raises(Unsupported, match="train it again"):
            model.classify([0.1, 0.5, "red"], coverage=0.9)


def test_a_row_is_left_out_of_its_own_vote_but_its_repeats_are_not():
    random = np.random.default_rng(0)
    values, labels = random.integers(4, size=60) + 0.5, random.integers(3, size=60)
    examples = read(pd.DataFrame({"x": values, "label": labels})).examples
    groups = split_groups(examples.rows)
    validation = Validation(examples, groups, folds_of(groups), lambda r: r, lambda r: r)
    (shares,) = validation.ask(
        Candidate(unscaled(Statistics(examples))),
        "euclidean",
        1,
        lambda vote, found, _: vote.count(found, 1, "uniform")[1],
    )
    others = (values[:, None] == values) & ~np.eye(60, dtype=bool)
    np.testing.assert_allclose(shares, others @ np.eye(3)[labels] / others.sum(1, keepdims=True))


def digits_flagged(classes, **options):
    """Which 8s and 9s are outliers to a model of the other digits, and which held-out others."""
    pixels, digits = load_digits(return_X_y=True)
    is_known = digits < 8
    is_tested = np.random.default_rng(0).random(len(digits)) < 0.25
    table = pd.DataFrame(pixels).add_prefix("x").assign(label=digits % classes)
    dataset = read(table[is_known & ~is_tested], **options)
    model = fit(dataset.examples, dataset.groups, dataset.fixed)
    return [model.classify(pixels[rows]).outliers for rows in (~is_known, is_known & is_tested)]


def test_digits_that_training_never_saw_are_outliers():
    unseen, known = digits_flagged(8, scale="none")
    assert unseen.mean() > 0.5
    assert known.mean() < 0.03


def test_the_guide_has_no_say_in_outliers(monkeypatch):
    monkeypatch.setattr(tuning, "_ROWS_PER_AXIS", 0)  # stand-ins would shift the threshold a little
    guided, _ = digits_flagged(2, scale="guided", metric="euclidean", k=15)
    unguided, _ = digits_flagged(2, scale="importance", metric="euclidean", weights="uniform", k=15)
    assert guided.any()
    assert (guided == unguided).all()


def test_a_penguin_in_other_units_is_named(data, tmp_path):
    penguins = pd.read_csv(data / "tables/penguins/penguins.csv").dropna()
    penguin = penguins.drop(columns="species").iloc[0].to_dict()
    with Classifier.train(penguins, tmp_path, scale="standard") as model:
        bill = model.classify(penguin | {"bill_length_mm": 4.9})
        mass = model.classify(penguin | {"body_mass_g": 3.7})
        island = model.classify(penguin | {"island": "Wight"})
    assert bill.warnings == ["'bill_length_mm' is far outside its range (32.1 to 59.6 in training)"]
    assert mass.warnings == ["'body_mass_g' is far outside its range (2700 to 6300 in training)"]
    assert island.warnings == ["'island' has a value that training never saw"]
    assert bill.outlier and mass.outlier and island.outlier  # noqa: PT018


@pytest.mark.parametrize("youngest", [0, 17])
def test_an_impossible_age_is_named_unless_rows_are_hidden(tmp_path, youngest):
    random = np.random.default_rng(0)
    people = pd.DataFrame({"age": random.integers(youngest, 91, 2_000)})
    people["income"] = random.lognormal(10, 1, 2_000).round()
    with trained(people, people.income > 20_000, tmp_path, scale="range") as model:
        assert model.classify([-5, 30_000]).warnings == [
            f"'age' is far outside its range ({youngest} to 90 in training)"
        ]
        assert not model.classify([93, 30_000]).outlier
    with Classifier.load(tmp_path, hide_rows=True) as model:
        assert model.classify([-5, 30_000]).warnings == ["'age' is far outside its range"]


def test_the_next_year_is_no_outlier_and_few_rows_give_no_certainty(tmp_path):
    rows, labels = blobs(300, [0.5, 0.5], 0)
    rows = rows.assign(x0=rows.x0 + 20 * (labels == "a"), year=2007 + np.arange(300) % 3)
    with trained(rows, labels, tmp_path, scale="none") as model:
        answer = model.classify([21, 0, 0, 2010])
        assert model.classify([21, 0, 0, 2012]).outlier
    assert not answer.outlier
    assert 0.99 < answer.probabilities["a"] < 0.999


def test_an_unheard_of_mix_of_usual_values_names_the_oddest(flowers):
    answer = flowers.classify([5.0, 3.5, 1.3, 2.4])
    assert answer.warnings == [
        "no training row is near this one, which differs most in 'petal_width' "
        "(0.1 to 2.5 in training)"
    ]


def test_a_batch_with_many_warnings_is_split_to_fit(flowers, iris):
    rows = np.full((limits.MAX_BATCH_ROWS, 4), np.nan)
    rows[:, 0] = 99
    answers = flowers.classify_batch(rows)
    assert len(answers[-1].warnings) == 4
    assert max(reply.ByteSize() for reply in answers._replies) <= limits.MAX_REPLY_BYTES


def test_an_explanation_accounts_for_every_vote(flowers, iris, capsys):
    rows = iris.model.examples.rows + 0.1 * np.random.default_rng(0).integers(-1, 2, (150, 4))
    answers = [flowers.classify(row, explain=True) for row in rows]
    for answer in [*answers, *flowers.classify_batch(rows, explain=True)]:
        for label, share in answer.votes.items():
            listed = sum(near.weight for near in answer.neighbors if near.label == label)
            assert listed + answer.unlisted_votes.get(label, 0) == pytest.approx(share)

    answer = flowers.classify([6.5, 2.9, 5.2, 1.8], explain=True)
    assert answer.unlisted_votes == {"versicolor": pytest.approx(1 / 6)}
    print_classification(answer)
    assert ["tied", "versicolor", "17%"] in map(str.split, capsys.readouterr().out.splitlines())


def test_many_neighbours_are_summed_up_by_class(flowers, capsys):
    print_classification(flowers.classify([5.0, 3.4, 1.5, 0.2], k=50, explain=True), 10)
    assert ["40", "more", "setosa", "80%"] in map(str.split, capsys.readouterr().out.splitlines())


def test_iris_is_the_corrected_edition_and_the_docs_say_so(iris):
    corrected = [[4.9, 3.1, 1.5, 0.2], [4.9, 3.6, 1.4, 0.1]]
    assert iris.model.examples.rows[[34, 37]].tolist() == corrected
    assert "corrected edition" in (ROOT / "docs/classifier.md").read_text()
