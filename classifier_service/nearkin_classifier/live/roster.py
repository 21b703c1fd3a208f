"""Which example each id stands for, after some changes to a table's examples.

Examples are known by their row. A change alters none: it ends one, and may begin another, whose row
counts on from the table's last.
"""

import bisect
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.ids import alias_in
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.encoders.base import Value
from nearkin_classifier.encoders.number import MAX_MAGNITUDE
from nearkin_classifier.live.changes import Target, taught_by
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.changelog.change import ERASE, Change, keyed_hash


class Lesson(NamedTuple):
    """An example that was added or corrected live."""

    id: str
    alias: int
    label: str
    rank: int  # twice its revision, and one more if it corrects a label
    source: int  # the row that brought its values, which may be its own
    origin: int  # the row of the table that it stands in for, or -1

    @property
    def corrects(self) -> bool:
        return self.rank % 2 == 1


class Outcome(NamedTuple):
    """What some changes did."""

    ended: list[int]  # rows, of which some may have begun in the same changes
    values: dict[int, list[Value]]  # of the rows that brought their own, in the model's order


class Roster:
    def __init__(self, examples: Examples, scales: Doubles | None = None) -> None:
        """`scales` are those of the model's space, which bound the numbers that fit."""
        self.examples, self.lessons = examples, list[Lesson]()
        self.ended: set[int] = set()
        self._erased: set[int] = set()  # the origins of the rows that were removed
        self.misfits: dict[str, str] = {}  # by id, why the features cannot take an example
        self.newer_features: set[str] = set()  # than some example, which so has no value for them
        self._schema = Schema(examples.features)
        scales = np.ones(len(examples.features)) if scales is None else scales
        self.largest: list[float] = (MAX_MAGNITUDE / np.maximum(scales, 1)).tolist()
        self._rows_by_id: dict[str, int] = {}  # these three are of lessons
        self._rows_by_alias: dict[int, int] = {}
        self._ids_by_hash: dict[str, str] = {}
        self._hashed: _Sorted | None = None

    def __len__(self) -> int:
        return len(self.examples) + len(self.lessons) - len(self.ended)

    def apply(self, changes: Iterable[Change], key: bytes) -> Outcome:
        """`key` is the log's, under which the ids of removed examples are hashed."""
        outcome = Outcome([], {})
        for change in changes:
            target = Target.of(change)
            if change.kind == ERASE:
                target = target._replace(id=self._unhashed(target.id, key))
            old = self._find(target)
            self.misfits.pop(target.id, None)
            if change.kind == ERASE:
                self._erased.add(-1 if old is None else self.lesson(old).origin)
            else:
                self._ids_by_hash[keyed_hash(key, target.id)] = target.id
                self._teach(change, old, outcome.values, key)
            if old is not None:
                self.ended.add(old)
                outcome.ended.append(old)
        return outcome

    def find(self, example_id: str) -> tuple[int | None, Target]:
        """The example's row if there is one, and how a change should name it."""
        target = Target(example_id, alias_in(example_id))
        if (row := self._find(target)) is None:
            return None, target
        lesson = self.lesson(row)
        return row, Target(lesson.id, lesson.alias, bool(self.examples.ids.column))

    def lesson(self, row: int) -> Lesson:
        """Any row, also one of the table, as a lesson."""
        table = self.examples
        if row >= len(table):
            return self.lessons[row - len(table)]
        label, ids = table.classes[table.labels.item(row)], table.ids
        own = ids.texts[row].decode(), ids.aliases.item(row), label, table.lessons.item(row)
        return Lesson(*own, row, row)

    def standing(self) -> dict[int, Lesson]:
        """The lessons that have not ended, by row."""
        numbered = enumerate(self.lessons, len(self.examples))
        return {row: lesson for row, lesson in numbered if row not in self.ended}

    def has_erased_rows(self) -> bool:
        """Whether the table holds anything that was removed."""
        return bool(self._erased - {-1})

    def counts(self) -> dict[str, int]:
        """How the examples differ from the table's, by the kinds of change that there are."""
        origins = [lesson.origin for lesson in self.standing().values()]
        added, ended = origins.count(-1), len(self.examples) - len(self.kept())
        corrected = len(origins) - added
        counts = {"added": added, "corrected": corrected, "removed": ended - corrected}
        return {f"examples {what}": count for what, count in counts.items() if count}

    def listed(self, start: str, *, live_only: bool) -> Iterator[int]:
        """The rows that have not ended, in the order of their ids from `start` on."""
        table, first = self.examples, start.encode()
        rows = self._by_id.order[self._by_id.place(first) :]
        rows = rows[table.lessons[rows] > 0] if live_only else rows
        own = ((table.ids.texts.item(row), row) for row in map(int, rows) if row not in self.ended)
        live = ((lesson.id.encode(), row) for row, lesson in self.standing().items())
        later = sorted(pair for pair in live if pair[0] >= first)
        return (row for _, row in heapq.merge(own, later))

    def kept(self) -> Longs:
        """The rows of the table that have not ended."""
        ended = np.fromiter(self.ended, np.int64)
        return np.delete(np.arange(len(self.examples)), ended[ended < len(self.examples)])

    def _teach(
        self, change: Change, old: int | None, values: dict[int, list[Value]], key: bytes
    ) -> None:
        """Where the values do not fit, or there are none, the label goes to the old row's."""
        label, given = taught_by(change)
        row, rank = len(self.examples) + len(self.lessons), 2 * change.revision + bool(change.value)
        before = None if old is None else self.lesson(old)
        if given is not None and (fitted := self._fitted(change.subject, given)):
            values[row] = fitted
            alias = before.alias if before else Target.of(change).alias
            lesson = Lesson(
                change.subject, alias, label, rank, row, before.origin if before else -1
            )
        elif before:
            lesson = before._replace(label=label, rank=rank)
            self._ids_by_hash[keyed_hash(key, lesson.id)] = lesson.id
        else:
            return
        self.lessons.append(lesson)
        self._rows_by_id[lesson.id] = self._rows_by_alias[lesson.alias] = row

    def _fitted(self, example_id: str, given: Mapping[str, Value]) -> list[Value] | None:
        values = [given.get(feature.name) for feature in self._schema.features]
        try:
            if given.keys().isdisjoint(self._schema.indices):
                raise InvalidInput("it has none of the features")
            self._schema.cells(values, self.largest)
        except InvalidInput as error:
            self.misfits[example_id] = str(error).removeprefix("row 1, ")
            return None
        self.newer_features |= self._schema.indices.keys() - given.keys()
        return values

    def _find(self, target: Target) -> int | None:
        """By its id. Else by its alias, unless a column's ids can tell that to be another row."""
        row = self._rows_by_id.get(target.id)
        row = self._by_id.find(target.id.encode()) if row is None else row
        if row is None and target.alias and not (target.is_of_column and self.examples.ids.column):
            row = self._rows_by_alias.get(target.alias)
            row = self._by_alias.find(target.alias) if row is None else row
        return None if row in self.ended else row

    def _unhashed(self, hashed: str, key: bytes) -> str:
        """The id with this keyed hash, or "" if none is known."""
        if hashed in self._ids_by_hash:
            return self._ids_by_hash[hashed]
        texts = self.examples.ids.texts
        if self._hashed is None:
            starts = (int(keyed_hash(key, text.decode())[:15], 16) for text in texts)
            self._hashed = _Sorted(np.fromiter(starts, np.int64, len(texts)))
        row = self._hashed.find(int(hashed[:15], 16))
        return "" if row is None else str(texts[row].decode())

    @cached_property
    def _by_id(self) -> "_Sorted":
        return _Sorted(self.examples.ids.texts)

    @cached_property
    def _by_alias(self) -> "_Sorted":
        return _Sorted(self.examples.ids.aliases)


class _Sorted:
    """Finds a row by its key, in a fraction of a dict's memory."""

    def __init__(self, keys: NDArray[Any]) -> None:
        self.keys, self.order = keys, keys.argsort()

    def place(self, key: bytes | int) -> int:
        """How many keys are smaller."""
        return bisect.bisect_left(self.order, key, key=self.keys.item)

    def find(self, key: bytes | int) -> int | None:
        rows = self.order[(at := self.place(key)) : at + 1].tolist()
        return rows[0] if rows and self.keys.item(rows[0]) == key else None


def classes_of(labels: Iterable[str]) -> Sequence[str]:
    """In the order that training gives them."""
    return sorted(set(labels), key=lambda text: (len(text) if text.isdecimal() else np.inf, text))
