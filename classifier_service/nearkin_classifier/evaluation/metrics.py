"""The figures of an evaluation, from the answers on its splits."""

import warnings
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from nearkin_classifier.data.dataset import Dataset
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.evaluation.forecasts import Forecasts
from nearkin_classifier.model import Settings
from nearkin_common.arrays import Ints, Longs
from nearkin_common.verdict import Verdict


class ClassFigures(NamedTuple):
    name: str
    rows: int
    tests: int  # how often one of them was held out
    precision: float | None  # None if it was never the answer
    recall: float | None  # None if it was never tested
    f1: float


class SplitResult(NamedTuple):
    """What the model of one split made of the held-out rows."""

    settings: Settings
    tested: Longs  # indices into the examples
    answers: Longs
    forecasts: NDArray[Any]
    curve: dict[int, float]  # the accuracy at each k


class Cut(NamedTuple):
    """Where a split by time parts the rows."""

    feature: str
    start: str  # the earliest date among the tested rows


class Evaluation:
    """The figures count the tests of all the splits together, as the confusion matrix does."""

    def __init__(self, dataset: Dataset, splits: list[SplitResult], cut: Cut | None = None) -> None:
        self.dataset, self.examples, self.splits, self.cut = dataset, dataset.examples, splits, cut
        self.alternative: Evaluation | None = None  # by the other way of splitting
        self._tested = np.concatenate([split.tested for split in splits])
        self._answers = np.concatenate([split.answers for split in splits])
        truths = self.examples.labels[self._tested]
        self.confusion = Counter(zip(truths.tolist(), self._answers.tolist(), strict=True))
        self.accuracy = float(np.mean(self._answers == truths))
        self.spread = float(np.std([split.curve[split.settings.k] for split in splits]))
        # A random split's rows stand for the whole table, and later rows only for themselves.
        self._majority = int(np.bincount(truths if cut else self.examples.labels).argmax())
        self.baseline = float(np.mean(truths == self._majority))
        forecasts = np.concatenate([split.forecasts for split in splits])
        self.forecasts = Forecasts(forecasts, self._answers, truths, self.examples)
        # Testing a row again, or a copy of it, brings no new evidence: each group counts once.
        self.tested_groups = count = len(np.unique(dataset.groups[self._tested]))
        low, high = binomtest(round(self.accuracy * count), count).proportion_ci(method="wilson")
        self.interval = float(low), float(high)
        self.settings = Counter(split.settings for split in splits).most_common()
        self.classes = _class_figures(self.examples, truths, self._answers)
        self.balanced_accuracy = float(
            np.mean([figures.recall for figures in self.classes if figures.recall is not None])
        )

    @cached_property
    def verdict(self) -> Verdict:
        """In accuracy, against always answering the most frequent class."""
        truths, majority = self.examples.labels[self._tested], self._majority
        gains = (self._answers == truths).astype(np.float64) - (truths == majority)
        return Verdict.of(self.examples.classes[majority], gains, self.dataset.groups[self._tested])

    def mistakes(self) -> list[tuple[str, str, int]]:
        """Each label, a wrong answer for it and how often it was given, most frequent first."""
        names = self.examples.classes
        return [(names[a], names[b], n) for (a, b), n in self.confusion.most_common() if a != b]

    def as_json(self) -> dict[str, Any]:
        names = self.examples.classes
        confusion: dict[str, dict[str, int]] = {name: {} for name in names}
        for (truth, answer), count in sorted(self.confusion.items()):
            confusion[names[truth]][names[answer]] = count
        return {
            "source": self.examples.source,
            "label": self.examples.label_name,
            "rows": len(self.examples),
            "verdict": self.verdict,
            **self._summary(),
            "alternative": self.alternative._summary() if self.alternative else None,
            **self.forecasts.as_json(),
            "settings": [settings.stored() | {"splits": n} for settings, n in self.settings],
            "classes": [figures._asdict() for figures in self.classes],
            "confusion": confusion,
        }

    def _summary(self) -> dict[str, Any]:
        return {
            "splits": len(self.splits),
            "by_time": self.cut._asdict() if self.cut else None,
            "accuracy": self.accuracy,
            "spread": self.spread,
            "interval": self.interval,
            "baseline": self.baseline,
            "balanced_accuracy": self.balanced_accuracy,
        }


def _class_figures(examples: Examples, truths: Ints, answers: Longs) -> list[ClassFigures]:
    count = len(examples.classes)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about many classes
        *shares, f1, tests = precision_recall_fscore_support(
            truths, answers, labels=np.arange(count), zero_division=np.nan
        )
    precision, recall = ([None if np.isnan(x) else x for x in each.tolist()] for each in shares)
    rows = np.bincount(examples.labels, minlength=count).tolist()
    columns = rows, tests.astype(int).tolist(), precision, recall, np.nan_to_num(f1).tolist()
    return list(map(ClassFigures, examples.classes, *columns))
