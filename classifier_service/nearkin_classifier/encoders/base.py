"""What every kind of feature provides.

An encoded row has one cell for each feature, which is NaN if its value is missing. After those come
the coordinates of its embedded features (dates, free texts and vectors), in the same order.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_common.tables.missing import is_missing

Value = float | str | Doubles | None

_BATCH_COORDINATES = 2_000_000


def is_absent(value: Value) -> bool:
    """Whether `value` is None, NaN, or a usual spelling of a missing value."""
    if isinstance(value, str):
        return is_missing(value)
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Value) -> str:
    """A text, or the digits that a number stands for."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


class Profile(NamedTuple):
    """What a space needs to know of a feature's values in training."""

    minimum: float = 0
    median: float = 0  # also stands in for a missing number
    maximum: float = 0
    margin: float = np.inf  # a value this far outside the range makes its row an outlier
    axes: int = 0  # its coordinates; a constant has none
    categories: int = 0  # counting "missing" as one
    deviation: float = 1
    range: float = 1


@dataclass(frozen=True)
class Feature(ABC):
    kind: ClassVar[str]  # its name in a stored model
    expects: ClassVar[str]  # what a value must be, for error messages
    is_numeric: ClassVar[bool] = False  # whether a number is its own encoding
    is_date: ClassVar[bool] = False  # whether its cell holds seconds since 1970

    name: str
    may_be_missing: bool

    @property
    def width(self) -> int:
        """How many coordinates it has in a row."""
        return 0

    @property
    def interface(self) -> str:
        """What callers rely on. Where it changes, their values are refused or misread."""
        return self.kind

    @abstractmethod
    def encode(self, value: Value) -> float:
        """The value's cell. Raises ValueError for a value that is not of the feature's kind."""

    @abstractmethod
    def decode(self, number: float) -> float | str | None: ...

    @abstractmethod
    def profile(self, known: Doubles) -> Profile:
        """Summarise the encoded training values that are not missing."""

    def stored(self) -> dict[str, Any]:
        return {"name": self.name, "kind": self.kind, "may_be_missing": self.may_be_missing}


class EmbeddedFeature(Feature):
    """A feature whose axes are its coordinates: about one unit long, or zero if it is missing."""

    @property
    def max_batch_rows(self) -> int:
        """How many rows one call may bring, so that its time and memory stay small."""
        return max(1, _BATCH_COORDINATES // max(self.width, 1))

    @abstractmethod
    def embed(self, values: Sequence[Value], cells: Doubles) -> Doubles:
        """The coordinates of callers' values, whose cells `encode` has given."""

    @abstractmethod
    def embed_column(self, column: "Column") -> Doubles:
        """The coordinates of rows from the training table, as if a caller had sent them."""

    def fit(self, column: "Column", labels: Ints, groups: Longs) -> tuple[Self, Doubles]:
        """The feature as these rows shape it, and their coordinates."""
        return self, self.embed_column(column)

    def profile(self, known: Doubles) -> Profile:
        return Profile(axes=self.width)


@dataclass(frozen=True)
class Column:
    feature: Feature
    values: Doubles  # the cells
    coordinates: Doubles | None = None  # (rows, width)

    @cached_property
    def distinct_count(self) -> int:
        return len(np.unique(self.values[~np.isnan(self.values)]))
