"""The model as it stands now: a version, with the changes that it lacks."""

import threading
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from nearkin.logs import log
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.ids import texts_of
from nearkin_classifier.encoders.base import as_text
from nearkin_classifier.encoders.tfidf import MAX_CHARACTERS
from nearkin_classifier.live.changes import Target
from nearkin_classifier.live.deciders import Deciders
from nearkin_classifier.live.growing import Growing
from nearkin_classifier.live.roster import Lesson, Outcome, Roster, classes_of
from nearkin_classifier.live.voters import LiveVoters
from nearkin_classifier.model import Model
from nearkin_classifier.spaces.guided import without_guide
from nearkin_classifier.spaces.space import SCALE
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.changelog.change import Change


class Present(NamedTuple):
    label: str
    values: list[float | str | None]
    corrects: bool


class LiveState:
    """One thread at a time may `apply`. Each time it puts a new `model` in place, and alters none
    that a reader may hold."""

    def __init__(self, model: Model) -> None:
        self.model = self._trained = model
        self.roster = Roster(model.examples, without_guide(model.space).table[SCALE])
        self._changing = threading.Lock()  # while the roster is ahead of the model
        if model.examples.lessons.any():
            self.model = replace(model, deciders=partial(self._overlay.deciders.of, 0))

    def apply(self, changes: Sequence[Change], key: bytes) -> None:
        roster = self.roster
        first, misfits = len(roster.lessons), len(roster.misfits)
        with self._changing:
            outcome = roster.apply(changes, key)
            if outcome.ended or len(roster.lessons) > first:
                self.model = self._overlay.changed(roster, first, outcome)
        if len(roster.misfits) > misfits:
            cause = next(reversed(roster.misfits.values()))
            extra = {"count": len(roster.misfits), "cause": cause}
            log.warning("some live examples do not fit this version", extra=extra)

    def example(self, example_id: str) -> tuple[Target, Present | None]:
        """How a change should name it, and what it is now."""
        with self._changing:
            row, target = self.roster.find(example_id)
            if row is None:
                return target, None
            lesson, values = self.roster.lesson(row), self.model.examples.values_of(row)
            return target, Present(lesson.label, values, lesson.corrects)

    def listed(self, start: str, count: int, live_only: bool) -> tuple[Examples, Longs]:
        """The examples, and the first `count` of their rows from the id `start` on."""
        with self._changing:
            rows = islice(self.roster.listed(start, live_only=live_only), count)
            return self.model.examples, np.fromiter(rows, np.int64)

    def counts(self) -> dict[str, int]:
        with self._changing:
            return self.roster.counts()

    @cached_property
    def _overlay(self) -> "_Overlay":
        """A model that is never taught pays nothing for this."""
        return _Overlay(self._trained)


@dataclass(frozen=True, kw_only=True)
class LiveExamples(Examples):
    """`labels` and `numbers` go on past the table's rows, and keep those that have ended."""

    count: int  # of the rows that have not
    ended: Container[int]  # it may have later ones too
    longest_live_id: int
    live_lessons: Sequence[Lesson]
    live_rows: Doubles
    texts: Mapping[float, str]  # those that training never saw, by their cells

    def __len__(self) -> int:
        return self.count

    def ids_of(self, chosen: Longs) -> list[str]:
        first, texts = len(self.rows), self.ids.texts
        return [
            texts[row].decode() if row < first else self.live_lessons[row - first].id
            for row in chosen.tolist()
        ]

    @property
    def longest_id(self) -> int:
        return max(super().longest_id, self.longest_live_id)

    def first_rows(self, count: int) -> Longs:
        rows = (row for row in range(len(self.labels)) if row not in self.ended)
        return np.fromiter(islice(rows, count), np.int64)

    def rows_at(self, chosen: Longs) -> Doubles:
        return _rows_at(chosen, self.rows, self.live_rows)

    def values_of(self, row: int) -> list[float | str | None]:
        if row < len(self.rows):
            return super().values_of(row)
        cells = self.live_rows[row - len(self.rows), : len(self.features)].tolist()
        return [
            self.texts[cell] if cell < 0 and texts_of(feature) is not None else feature.decode(cell)
            for feature, cell in zip(self.features, cells, strict=True)
        ]


class _Overlay:
    """The parts of the model that live changes add to."""

    def __init__(self, model: Model) -> None:
        self._model, table = model, model.examples
        self.deciders = Deciders(table)
        self._trained_sizes = np.bincount(table.labels, minlength=len(table.classes))
        self._sizes = Counter(dict(zip(table.classes, self._trained_sizes.tolist(), strict=True)))
        self._classes, self._calibration = table.classes, model.calibration
        self._indices = {name: index for index, name in enumerate(table.classes)}
        self._labels, self._numbers = Growing(table.labels), Growing(table.numbers)
        self._rows, self._count = Growing(table.rows[:0]), len(table)
        self._texts: dict[float, str] = {}
        self._longest_id = 0

    def changed(self, roster: Roster, first: int, outcome: Outcome) -> Model:
        """The model with the lessons from `first` on, and without the rows that have ended."""
        model, table, lessons = self._model, self._model.examples, roster.lessons
        new = lessons[first:]
        begun, ended = len(table) + np.arange(first, len(lessons)), np.array(outcome.ended, int)
        self._count += len(begun) - len(ended)
        self._longest_id = max([self._longest_id, *(len(each.id.encode()) for each in new)])
        gone = [roster.lesson(row).label for row in outcome.ended]
        renumbered = self._count_classes([lesson.label for lesson in new], gone)
        self._labels.extend([self._indices.get(lesson.label, 0) for lesson in new])
        self._numbers.extend([table.numbers[at] if (at := each.origin) >= 0 else 0 for each in new])

        own = self._encoded(outcome)
        sources, voters = [lesson.source for lesson in new], self._voters
        rows = self._add_rows(np.array(sources, int), begun, own)
        voters.place(sources, model.space.points(own) if len(own) else own)
        voters.change(begun, ended, self._labels.array, len(self._classes), renumbered=renumbered)
        ranks = {row: lesson.rank for row, lesson in zip(begun.tolist(), new, strict=True)}
        self.deciders.change(ranks, rows, outcome.ended)

        now = replace(
            table, classes=self._classes, labels=self._labels.array, numbers=self._numbers.array
        )
        examples = LiveExamples(
            **vars(now),
            count=self._count,
            ended=roster.ended,
            longest_live_id=self._longest_id,
            live_lessons=lessons,
            live_rows=self._rows.array,
            texts=self._texts,
        )
        return replace(
            model,
            examples=examples,
            settings=replace(model.settings, k=min(model.settings.k, self._count)),
            index=voters.index,
            vote=voters.vote,
            calibration=self._calibration,
            deciders=partial(self.deciders.of, self.deciders.generation),
        )

    @cached_property
    def _voters(self) -> LiveVoters:
        return LiveVoters(self._model)

    def _count_classes(self, added: Sequence[str], gone: Sequence[str]) -> bool:
        """Keep the classes that have examples. True if that has given them other indices."""
        self._sizes.update(added)
        self._sizes.subtract(gone)
        is_same = all(
            bool(self._sizes[name]) == (name in self._indices) for name in (*added, *gone)
        )
        if is_same or not self._count:
            return False
        before, self._classes = self._classes, classes_of(+self._sizes)
        self._indices = {name: index for index, name in enumerate(self._classes)}
        indices = np.array([self._indices.get(name, 0) for name in before], np.int32)
        self._labels = Growing(indices[self._labels.array])
        trained = {name: index for index, name in enumerate(self._model.examples.classes)}
        places = np.array([trained.get(name, -1) for name in self._classes])
        self._calibration = self._model.calibration.for_classes(places, self._trained_sizes)
        return True

    def _encoded(self, outcome: Outcome) -> Doubles:
        """The rows that have brought their own values."""
        if not outcome.values:
            return self._rows.array[:0]
        rows = self._model.schema.rows_of(values := [*outcome.values.values()])
        for index, feature in enumerate(self._model.examples.features):
            if texts_of(feature) is not None:
                for row in np.flatnonzero(rows[:, index] < 0).tolist():
                    text = as_text(values[row][index])
                    self._texts[rows.item(row, index)] = text[:MAX_CHARACTERS]
        return rows

    def _add_rows(self, sources: Longs, begun: Longs, own: Doubles) -> Doubles:
        table, rows = self._model.examples.rows, np.empty((len(begun), own.shape[1]))
        rows[sources == begun] = own
        is_earlier = sources < len(table) + len(self._rows)
        rows[is_earlier] = _rows_at(sources[is_earlier], table, self._rows.array)
        rows[~is_earlier] = rows[sources[~is_earlier] - len(table) - len(self._rows)]
        self._rows.extend(rows)
        return rows


def _rows_at(chosen: Longs, table: Doubles, live: Doubles) -> Doubles:
    rows, is_live = table[np.minimum(chosen, len(table) - 1)], chosen >= len(table)
    rows[is_live] = live[chosen[is_live] - len(table)]
    return rows
