"""Measuring a classifier on rows that took no part in fitting it, or in choosing its settings."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.progress import progress
from nearkin_classifier.fitting.splits import split
from nearkin_classifier.fitting.tuning import fit
from nearkin_classifier.model import Examples, Model, Settings
from nearkin_classifier.reading.dataset import Dataset
from nearkin_classifier.search import search_in_parts
from nearkin_classifier.search.shortlist import Floats, Ints, Neighbors
from nearkin_classifier.voting import WEIGHTS, Codes

TRAINING_SHARE = 0.66
CURVE = (1, 2, 3, 5, 7, 11, 15, 25, 41)  # the values of k at which accuracy is also measured

_MOST_TESTED = 20_000  # rows in one split: enough to know accuracy to within 0.7%
_JURY = 11  # the neighbours who say whether a row's label is likely
_Z = 1.96


class ClassFigures(NamedTuple):
    name: str
    rows: int
    tests: int  # how often one of them was held out
    precision: float | None  # None if it was never the answer
    recall: float | None  # None if it was never tested
    f1: float


class Suspect(NamedTuple):
    """A row that was labelled otherwise most of the times that it was held out."""

    place: int  # among the examples
    answer: int  # the class that it was given most often
    support: float  # its own label's share of its neighbours' votes


@dataclass(frozen=True)
class Trial:
    """What the model of one split made of the held-out rows."""

    settings: Settings
    tested: Ints  # places among the examples
    answers: Ints
    support: Floats
    accuracy: float
    baseline: float  # the accuracy of always answering the most frequent class in training
    curve: dict[int, float]


class Evaluation:
    def __init__(self, dataset: Dataset, trials: list[Trial]) -> None:
        self.examples, self.trials = dataset.examples, trials
        self._tested = np.concatenate([trial.tested for trial in trials])
        self._answers = np.concatenate([trial.answers for trial in trials])
        truths = self.examples.labels[self._tested]
        self.confusion = Counter(zip(truths.tolist(), self._answers.tolist(), strict=True))
        self.accuracy = float(np.mean([trial.accuracy for trial in trials]))
        self.spread = float(np.std([trial.accuracy for trial in trials]))
        self.baseline = float(np.mean([trial.baseline for trial in trials]))
        self.tested_rows = len(np.unique(self._tested))
        # Testing a row again, or its twin, brings no new evidence.
        self.interval = _wilson(self.accuracy, len(np.unique(dataset.blocks[self._tested])))
        self.settings = Counter(trial.settings for trial in trials).most_common()
        self.classes = _class_figures(self.examples, truths, self._answers)
        self.balanced_accuracy = float(
            np.mean([figures.recall for figures in self.classes if figures.recall is not None])
        )

    def mistakes(self) -> list[tuple[str, str, int]]:
        """Each label, a wrong answer for it and how often it was given, most frequent first."""
        names = self.examples.classes
        return [(names[a], names[b], n) for (a, b), n in self.confusion.most_common() if a != b]

    def suspects(self, most: int) -> list[Suspect]:
        """The rows most likely to be mislabelled, likeliest first."""
        is_wrong = self._answers != self.examples.labels[self._tested]
        times = np.bincount(self._tested)
        doubted = np.flatnonzero(2 * np.bincount(self._tested, is_wrong) > times)
        supports = np.concatenate([trial.support for trial in self.trials])
        support = np.bincount(self._tested, supports)[doubted] / times[doubted]
        suspects = []
        for rank in support.argsort(kind="stable")[:most]:
            if support[rank] >= 0.5:
                break
            answers = self._answers[is_wrong & (self._tested == doubted[rank])]
            answer = int(np.bincount(answers).argmax())
            suspects.append(Suspect(int(doubted[rank]), answer, float(support[rank])))
        return suspects

    def as_json(self) -> dict[str, Any]:
        names = self.examples.classes
        confusion: dict[str, dict[str, int]] = {name: {} for name in names}
        for (truth, answer), count in sorted(self.confusion.items()):
            confusion[names[truth]][names[answer]] = count
        return {
            "source": self.examples.source,
            "label": self.examples.label_name,
            "rows": len(self.examples),
            "splits": len(self.trials),
            "accuracy": self.accuracy,
            "spread": self.spread,
            "interval": self.interval,
            "baseline": self.baseline,
            "balanced_accuracy": self.balanced_accuracy,
            "settings": [vars(settings) | {"splits": n} for settings, n in self.settings],
            "classes": [figures._asdict() for figures in self.classes],
            "confusion": confusion,
        }


def evaluate(
    dataset: Dataset, splits: int | None = None, seed: int = 0, most_tested: int = _MOST_TESTED
) -> Evaluation:
    """Train on 66% and test on the rest, `splits` times: by default, fewer for a larger table."""
    examples, pins = dataset.examples, dataset.pins
    if not dataset.blocks.any():
        raise InvalidInput(
            f"{examples.source} cannot be split: all its rows are identical, or in one group"
        )
    if splits is None:
        work = max(len(examples), examples.rows.size / 20)
        splits = int(np.clip((200_000 if pins.all_given else 30_000) / work, 1, 100))
        splits = splits if pins.all_given else min(splits, 20)
    random, trials = np.random.default_rng(seed), []
    with progress("Evaluating", splits) as advance:
        for _ in range(splits):
            training, held_out = split(dataset.blocks, TRAINING_SHARE * len(examples), random)
            model = fit(examples.take(training), dataset.blocks[training], pins)
            trials.append(_test(model, examples, random.permutation(held_out)[:most_tested]))
            del model
            advance(1)
    return Evaluation(dataset, trials)


def _test(model: Model, examples: Examples, tested: Ints) -> Trial:
    """One search, at the largest k, serves every vote."""
    truths, settings = examples.labels[tested], model.settings
    ks = sorted({k for k in CURVE if k <= len(model.examples)} | {settings.k})
    answers, support = np.empty((len(ks), len(tested)), np.int64), np.zeros(len(tested))
    weighting = WEIGHTS.index(settings.weights)

    def vote(part: Ints, found: Neighbors) -> None:
        for place, k in enumerate(ks):
            labels, shares, _ = model.voters.vote(found, k, weighting, len(examples.classes))
            answers[place, part] = labels
            if k <= _JURY:  # the nearest have most say, as they sit on every one of these juries
                support[part] += shares[np.arange(len(part)), truths[part]]

    search_in_parts(model.index, model.space.points(examples.rows[tested]), ks[-1], vote)
    curve = dict(zip(ks, (answers == truths).mean(axis=1).tolist(), strict=True))
    return Trial(
        settings,
        tested,
        answers[ks.index(settings.k)].copy(),
        support / sum(k <= _JURY for k in ks),
        accuracy=curve[settings.k],
        baseline=float(np.mean(truths == np.bincount(model.examples.labels).argmax())),
        curve=curve,
    )


def _class_figures(examples: Examples, truths: Codes, answers: Ints) -> list[ClassFigures]:
    counts = (
        np.bincount(labels, minlength=len(examples.classes)).tolist()
        for labels in (examples.labels, truths, answers, truths[truths == answers])
    )
    return [
        ClassFigures(
            name,
            rows,
            tests=asked,
            precision=right / answered if answered else None,
            recall=right / asked if asked else None,
            f1=2 * right / max(asked + answered, 1),
        )
        for name, rows, asked, answered, right in zip(examples.classes, *counts, strict=True)
    ]


def _wilson(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `count` independent trials."""
    middle = count * share + _Z**2 / 2
    reach = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4)
    return (middle - reach) / (count + _Z**2), min((middle + reach) / (count + _Z**2), 1.0)
