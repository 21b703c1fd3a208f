"""Numeric features, each of which is one axis."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin.errors import InvalidInput
from nearkin_classifier.encoders.base import Column, Feature, Profile, Value
from nearkin_common.arrays import Doubles
from nearkin_common.tables.missing import is_missing

if TYPE_CHECKING:
    from nearkin_common.tables import Table

MAX_MAGNITUDE = 1e100  # so that sums of squares stay finite


class NumericFeature(Feature):
    kind, expects, is_numeric = "number", "a number", True

    @classmethod
    def read(cls, table: "Table", position: int) -> Column:
        values = table.numbers(position)
        if (huge := np.abs(values) > MAX_MAGNITUDE).any():
            raise InvalidInput(
                f"{table.where(int(huge.argmax()), position)}: {values[huge][0]:g} is too "
                f"large; the limit is {MAX_MAGNITUDE:g}",
                reason="BAD_CELL",
            )
        return Column(cls(table.names[position], bool(np.isnan(values).any())), values)

    def encode(self, value: Value) -> float:
        if isinstance(value, np.ndarray):
            raise ValueError(value)
        if value is None or (isinstance(value, str) and is_missing(value)):
            return math.nan
        return float(value)

    def decode(self, number: float) -> float | None:
        return None if math.isnan(number) else number

    def profile(self, known: Doubles) -> Profile:
        if not len(known):
            return Profile()
        low, median, high = known.min(), float(np.median(known)), known.max()
        if (width := high - low) <= 1e-90:
            return Profile(low, median, high)
        deviation = (known / width).std() * width  # dividing first keeps the squares in range
        return Profile(low, median, high, 2 * width, axes=1, deviation=deviation, range=width)

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["name"], stored["may_be_missing"])
