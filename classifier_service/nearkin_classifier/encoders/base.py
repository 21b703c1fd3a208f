"""What every kind of feature provides. An encoded value is one float, and NaN if it is missing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nearkin_common.arrays import Doubles

Value = float | str | None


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
    is_numeric: ClassVar[bool] = False  # whether a number is its own encoding

    name: str
    may_be_missing: bool

    @abstractmethod
    def encode(self, value: Value) -> float:
        """Raises ValueError for a value that is not of the feature's kind."""

    @abstractmethod
    def decode(self, number: float) -> Value: ...

    @abstractmethod
    def profile(self, known: Doubles) -> Profile:
        """Summarise the encoded training values that are not missing."""

    def stored(self) -> dict[str, Any]:
        return {"name": self.name, "missing_texts": [], "may_be_missing": self.may_be_missing}


@dataclass(frozen=True)
class Column:
    feature: Feature
    values: Doubles  # encoded

    @cached_property
    def distinct_count(self) -> int:
        return len(np.unique(self.values[~np.isnan(self.values)]))
