"""The figures of an evaluation that judge the probabilities, and not just the labels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from nearkin_classifier.data.examples import Examples
from nearkin_classifier.trust.calibration import brier_scores, plausible_labels
from nearkin_common.arrays import Doubles, Flags, Ints, Longs

COVERAGE = 0.95  # that the plausible labels are tested at

# What is kept of a tested row's probabilities, since there can be thousands of classes.
FORECAST = np.dtype(
    [("confidence", float), ("brier", float), ("is_covered", bool), ("plausible", int)]
)

_BINS = 10
_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


class Bin(NamedTuple):
    """The tests whose probabilities lie in one tenth of the scale."""

    probability: float  # their mean
    observed: float  # how often it came true
    tests: int


class Threshold(NamedTuple):
    """The outcome of taking each row for the positive class from some probability on."""

    probability: float
    taken: float  # the share of all rows
    precision: float | None  # None if no row is taken
    recall: float


class TwoClasses(NamedTuple):
    positive: str  # the rarer class
    share: float  # of the tests, which is the average precision of a guess
    auc: float
    average_precision: float
    thresholds: list[Threshold]


def forecasts_of(
    probabilities: Doubles, answers: Longs, truths: Ints, least: float
) -> NDArray[Any]:
    """A FORECAST for each row. `least` is the probability of a plausible label."""
    rows, plausible = np.arange(len(truths)), plausible_labels(probabilities, answers, least)
    fields = probabilities[rows, answers], brier_scores(probabilities, truths)
    return np.rec.fromarrays([*fields, plausible[rows, truths], plausible.sum(axis=1)], FORECAST)


class Forecasts:
    """Calibration is that of the rarer of two classes, or with more classes that of the answer."""

    def __init__(
        self, tests: NDArray[Any], answers: Longs, truths: Ints, examples: Examples
    ) -> None:
        self.brier = float(tests["brier"].mean())
        self.coverage = float(tests["is_covered"].mean())
        self.plausible_labels = float(tests["plausible"].mean())
        self.two_classes = None
        probabilities, is_true = tests["confidence"], answers == truths
        if len(examples.classes) == 2 and truths.min() < truths.max():
            positive = int(examples.labels.mean() <= 0.5)
            probabilities = np.where(answers == positive, probabilities, 1 - probabilities)
            probabilities, is_true = probabilities.round(12), truths == positive
            self.two_classes = _two_classes(examples.classes[positive], probabilities, is_true)
        self.bins = _bins(probabilities, is_true)
        errors = (abs(each.probability - each.observed) * each.tests for each in self.bins)
        self.calibration_error = sum(errors) / len(truths)

    def as_json(self) -> dict[str, Any]:
        figures = {
            "brier": self.brier,
            "calibration_error": self.calibration_error,
            "calibration": [each._asdict() for each in self.bins],
            "coverage": self.coverage,
            "plausible_labels": self.plausible_labels,
        }
        if two := self.two_classes:
            return figures | {
                "positive": two.positive,
                "auc": two.auc,
                "average_precision": two.average_precision,
                "thresholds": [each._asdict() for each in two.thresholds],
            }
        return figures


def _bins(probabilities: Doubles, is_true: Flags) -> list[Bin]:
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    return [
        Bin(float(probabilities[own].mean()), float(is_true[own].mean()), int(own.sum()))
        for own in (bins == number for number in np.unique(bins))
    ]


def _two_classes(positive: str, probabilities: Doubles, is_positive: Flags) -> TwoClasses:
    def threshold(least: float) -> Threshold:
        taken = probabilities >= least
        precision = float(is_positive[taken].mean()) if taken.any() else None
        return Threshold(least, float(taken.mean()), precision, float(taken[is_positive].mean()))

    return TwoClasses(
        positive,
        float(is_positive.mean()),
        float(roc_auc_score(is_positive, probabilities)),
        float(average_precision_score(is_positive, probabilities)),
        list(map(threshold, _THRESHOLDS)),
    )
