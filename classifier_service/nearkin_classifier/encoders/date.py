"""Dates and times of day. A cell holds whole seconds since 1970 in UTC, or since midnight."""

import math
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin_classifier.encoders.base import Column, EmbeddedFeature, Profile, Value, is_absent
from nearkin_common.arrays import Doubles, Ints, Longs

if TYPE_CHECKING:
    from nearkin_common.tables import Table

DAY = 86_400
YEAR = 365.2425 * DAY
CYCLES = {"day": DAY, "week": 7 * DAY, "year": YEAR}  # each one's period

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?(.*)")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?")
_TRIAL_ROWS, _FEWEST_ROWS = 10_000, 50  # on which cycles are tried
_LEAST_GAIN = 0.02  # the share of a tree's squared error that a cycle must remove


class _Moment(EmbeddedFeature):
    """A feature whose coordinates follow from its seconds."""

    @abstractmethod
    def _coordinates(self, seconds: Doubles) -> list[Doubles]: ...

    @abstractmethod
    def _seconds(self, text: str) -> float: ...

    def encode(self, value: Value) -> float:
        if is_absent(value):
            return math.nan
        if not isinstance(value, str):  # a number could be in any unit
            raise ValueError(value)
        return self._seconds(value.strip())

    def embed(self, values: Sequence[Value], cells: Doubles) -> Doubles:
        return np.where(np.isnan(cells), 0, self._coordinates(cells)).T

    def embed_column(self, column: Column) -> Doubles:
        return self.embed((), column.values)


@dataclass(frozen=True)
class DateFeature(_Moment):
    """One axis for the order of time, and a circle for each cycle that the labels follow."""

    kind, expects, is_date = "date", "a date such as 2026-01-31 or 2026-01-31T09:30:00Z", True

    form: str | None  # how training wrote its dates, if not as ISO 8601
    first: float = 0
    median: float = 0
    last: float = 0
    deviation: float = 1
    cycles: tuple[str, ...] = ()

    @classmethod
    def read(cls, table: "Table", position: int) -> Column | None:
        if (dates := table.dates(position)) is None:
            return None
        seconds, form = dates
        feature = cls(table.names[position], bool(np.isnan(seconds).any()), form)
        return Column(feature, seconds, feature.embed((), seconds))

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    @property
    def interface(self) -> str:
        return f"date as {self.form}" if self.form else self.kind

    def decode(self, number: float) -> str | None:
        if math.isnan(number):
            return None
        text = (_EPOCH + timedelta(seconds=number)).isoformat()
        return text.removesuffix("T00:00:00+00:00").replace("+00:00", "Z")

    def fit(self, column: Column, labels: Ints, groups: Longs) -> tuple[Self, Doubles]:
        known = ~np.isnan(column.values)
        seconds, feature = column.values[known], self
        if len(seconds):
            first, median, last = np.quantile(seconds, [0, 0.5, 1]).tolist()
            cycles = _useful_cycles(seconds, labels[known])
            spread = float(seconds.std()) or 1.0
            feature = replace(
                self, first=first, median=median, last=last, deviation=spread, cycles=cycles
            )
        return feature, feature.embed_column(column)

    def profile(self, known: Doubles) -> Profile:
        margin = max(2 * (self.last - self.first), 10 * YEAR)  # later dates are to be expected
        return Profile(self.first, self.median, self.last, margin, axes=self.width)

    def stored(self) -> dict[str, Any]:
        span = {name: getattr(self, name) for name in ("first", "median", "last", "deviation")}
        return super().stored() | span | {"form": self.form, "cycles": self.cycles}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        names = "name", "may_be_missing", "form", "first", "median", "last", "deviation"
        return replace(cls(*(stored[name] for name in names)), cycles=tuple(stored["cycles"]))

    def _coordinates(self, seconds: Doubles) -> list[Doubles]:
        # A later date stands at the last one, or in time it would outweigh every other feature.
        order = (seconds.clip(self.first, self.last) - self.median) / self.deviation
        return [order, *(axis for name in self.cycles for axis in _circle(seconds, CYCLES[name]))]

    def _seconds(self, text: str) -> float:
        moment = None
        if self.form:
            with suppress(ValueError):
                moment = datetime.strptime(text, self.form)
        if moment is None:
            if parts := _YEAR_FIRST.fullmatch(text):
                text = f"{parts[1]}-{parts[2]:0>2}-{parts[3] or 1:0>2}{parts[4]}"
            moment = datetime.fromisoformat(text)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds() // 1


class TimeFeature(_Moment):
    """A time of day, on a circle, so that 23:59 is next to 00:01."""

    kind, expects = "time", "a time of day such as 09:30"

    @classmethod
    def read(cls, table: "Table", position: int) -> Column | None:
        codes, texts = table.codes(position)
        feature = cls(table.names[position], False)
        try:
            seconds = np.array([*map(feature.encode, texts), np.nan])[codes]
        except ValueError:
            return None
        if np.isnan(seconds).all():
            return None
        feature = cls(feature.name, bool(np.isnan(seconds).any()))
        return Column(feature, seconds, feature.embed((), seconds))

    @property
    def width(self) -> int:
        return 2

    def decode(self, number: float) -> str | None:
        return None if math.isnan(number) else f"{_EPOCH + timedelta(seconds=number):%H:%M:%S}"

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["name"], stored["may_be_missing"])

    def _coordinates(self, seconds: Doubles) -> list[Doubles]:
        return _circle(seconds, DAY)

    def _seconds(self, text: str) -> float:
        if not _CLOCK.fullmatch(text):
            raise ValueError(text)
        clock = time.fromisoformat(text if text[2] == ":" else f"0{text}")
        return 3600.0 * clock.hour + 60 * clock.minute + clock.second


def _circle(seconds: Doubles, period: float) -> list[Doubles]:
    angles = seconds % period * (2 * math.pi / period)
    return [np.cos(angles), np.sin(angles)]


def _useful_cycles(seconds: Doubles, labels: Ints) -> tuple[str, ...]:
    """The cycles whose phase helps a small tree to tell the labels, beyond the order of time."""
    from sklearn.tree import DecisionTreeRegressor

    random = np.random.default_rng(0)
    some = random.permutation(len(seconds))[:_TRIAL_ROWS]
    # The rows of one moment stay together, or a phase would help by telling moments apart.
    moments = np.unique(seconds[some], return_inverse=True)[1]
    folds = random.permutation(moments.max() + 1)[moments] % 5
    if len(some) < _FEWEST_ROWS or moments.max() < 5:
        return ()
    seconds = seconds[some]
    targets = labels[some, None] == np.argsort(-np.bincount(labels), kind="stable")[:20]

    def error(cycles: Sequence[str]) -> float:
        inputs = np.column_stack([moments, *(seconds % CYCLES[name] for name in cycles)])
        total, leaves = 0.0, int(np.clip(len(some) // 100, 4, 32))
        for fold in range(5):
            tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=5, random_state=0)
            tree.fit(inputs[folds != fold], targets[folds != fold])
            truths = targets[folds == fold]
            total += (
                (tree.predict(inputs[folds == fold]).reshape(truths.shape) - truths) ** 2
            ).sum()
        return total

    chosen: list[str] = []
    least = error(chosen)
    for name, period in CYCLES.items():
        if np.ptp(seconds) >= 1.5 * period:
            tried = error([*chosen, name])
            if tried < least * (1 - _LEAST_GAIN) - 1:
                chosen, least = [*chosen, name], tried
    return tuple(chosen)
