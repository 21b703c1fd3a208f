"""Counts a model version's answers, and keeps the latest rows."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.v1.model_pb2 import ClassifierTraffic
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.model import Answers
from nearkin_classifier.monitoring.drift import FEWEST_ROWS, WINDOW, Binning, Reference, Sample
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.kernels import kernel
from nearkin_common.monitoring.ledger import OTHER

UNSURE = 0.7  # an answer with a lower probability is unsure, as a vote of two to one is

_GOLDEN = (5**0.5 - 1) / 2  # steps of it fall in with no pattern that a batch may repeat
_MAX_NEW_CLASSES = 1_000  # any more that are taught live are counted together

# The places of a monitor's counts. Those of the classes follow.
_KEPT, _OUTLIERS, _UNSURE, _CLASSES = range(4)


@dataclass
class Tally:
    training_shares: dict[str, float]  # of the classes, largest first
    labels: Counter[str]
    outliers: int
    unsure: int
    recent: Sample  # oldest first
    reference: Reference | None  # None until there are rows

    def add(self, later: Self) -> None:
        self.labels += later.labels
        self.outliers += later.outliers
        self.unsure += later.unsure
        self.recent = Sample.joined([self.recent, later.recent], WINDOW)
        self.reference = self.reference or later.reference

    def inherit(self, replaced: Self) -> None:
        """Another version has other classes and features, so counting starts again."""

    def report(self) -> ClassifierTraffic:
        traffic = ClassifierTraffic(
            row_count=self.labels.total(),
            outlier_count=self.outliers,
            unsure_count=self.unsure,
            recent_row_count=len(self.recent.bins),
        )
        for label in {**self.training_shares, **self.labels}:
            share = self.training_shares.get(label)
            traffic.labels.add(label=label, count=self.labels[label], training_share=share)
        if self.reference and traffic.recent_row_count >= FEWEST_ROWS:
            drifts, limits = self.reference.compare(self.recent)
            for index in np.argsort(limits - drifts, kind="stable").tolist():
                name, drift, limit = self.reference.names[index], drifts[index], limits[index]
                traffic.features.add(
                    name=name, drift=drift, limit=limit, drifted=bool(drift > limit)
                )
        return traffic


class Monitor:
    """`note` is one kernel call. That holds the GIL, so any thread may make it without a lock."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        sizes = np.bincount(examples.labels, minlength=len(examples.classes))
        order = np.argsort(-sizes, kind="stable").tolist()
        self._shares = {examples.classes[each]: sizes.item(each) / len(examples) for each in order}
        self._ring = np.empty((WINDOW, examples.rows.shape[1]))
        self._counts = np.zeros(_CLASSES + len(sizes) + _MAX_NEW_CLASSES + 1, np.int64)
        self._taken = self._counts.copy()
        self._places: dict[str, int] = {}  # of each class among the counts
        self._placing = threading.Lock()
        self._placed = self._place(examples.classes)
        no_rows = self._ring[:0]
        no_answers = Answers(np.empty(0, np.int64), no_rows, no_rows, (), None, None)
        self.note(no_rows, no_answers, examples.classes)  # loads the kernel

    def note(self, rows: Doubles, answers: Answers, classes: Sequence[str]) -> None:
        """`classes` are those of the model that answered, which live examples may have changed."""
        placed, places = self._placed
        if classes is not placed:
            placed, places = self._placed = self._place(classes)
        outliers = int(np.count_nonzero(answers.outliers)) if answers.concerns else 0
        rows, labels = np.ascontiguousarray(rows), answers.labels
        _note(self._counts, self._ring, rows, labels, answers.probabilities, places, outliers)

    @property
    def has_news(self) -> bool:
        return bool(self._counts[_KEPT] != self._taken[_KEPT])

    def take(self) -> Tally:
        counts = self._counts.copy()
        new, self._taken = (counts - self._taken).tolist(), counts
        places = np.arange(counts[_KEPT] - min(new[_KEPT], WINDOW), counts[_KEPT]) % WINDOW
        recent = Sample(np.empty((0, len(self._examples.features)), np.uint8), places[:0])
        reference = None
        if len(places):
            recent, reference = self._binning.sample(self._ring[places]), self._binning.reference
        labels = Counter({name: new[at] for name, at in self._places.copy().items() if new[at]})
        return Tally(self._shares, labels, new[_OUTLIERS], new[_UNSURE], recent, reference)

    def _place(self, classes: Sequence[str]) -> tuple[Sequence[str], Longs]:
        places = []
        with self._placing:
            for name in classes:
                free = _CLASSES + len(self._places)
                has_room = name in self._places or free < len(self._counts) - 1
                places.append(self._places.setdefault(name if has_room else OTHER, free))
        return classes, np.array(places, np.int64)

    @cached_property
    def _binning(self) -> Binning:
        """Made on first use, so that a server starts no later for it."""
        return Binning(self._examples)


@kernel()
def _note(
    counts: Longs,
    ring: Doubles,
    rows: Doubles,
    labels: Longs,
    probabilities: Doubles,
    places: Longs,
    outliers: int,
) -> None:
    """Count the answers, and put the rows in the ring: of more than it holds, an even sample."""
    counts[_OUTLIERS] += outliers
    for row, label in enumerate(labels):
        counts[places[label]] += 1
        counts[_UNSURE] += probabilities[row, label] < UNSURE
    kept = min(len(rows), len(ring))
    for each in range(kept):
        row = int((each + each * _GOLDEN % 1) * len(rows) / kept)
        place = (counts[_KEPT] + each) % len(ring)
        for column in range(rows.shape[1]):
            ring[place, column] = rows[row, column]
    counts[_KEPT] += kept
