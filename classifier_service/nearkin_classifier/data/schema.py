"""Checks a caller's values against the model's features, and encodes them as rows."""

import difflib
import math
from collections.abc import Mapping, Sequence

import numpy as np

from nearkin.errors import InvalidInput, listed, quoted
from nearkin_classifier.encoders.base import Feature, Value
from nearkin_common.arrays import Doubles


class Schema:
    """`offset` is how many rows came before these in the caller's batch, for error messages."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        self.all_numeric = all(feature.is_numeric for feature in features)
        self._indices = {feature.name: index for index, feature in enumerate(features)}

    def row(self, values: Sequence[Value], names: Sequence[str] = ()) -> Doubles:
        """One row from its values, which are in the model's order unless they have `names`."""
        row = [math.nan] * len(values)
        for index, value in zip(self._arrange(names, len(values)), values, strict=True):
            row[index] = self._encode(value, 0, index)
        return np.array([row])

    def rows(
        self,
        numbers: Doubles,
        texts: Mapping[int, Sequence[str]],
        names: Sequence[str] = (),
        offset: int = 0,
    ) -> Doubles:
        """Rows from columns: `texts` by position, and the columns of `numbers` in the gaps."""
        count, width = len(numbers), numbers.shape[1] + len(texts)
        indices = self._arrange(names, width, offset)
        if not all(position < width and len(texts[position]) == count for position in texts):
            raise InvalidInput(
                f"a text column needs a position under {width} and a value in each of {count} rows",
                reason="WRONG_SHAPE",
            )
        if self.all_numeric and not texts and not names:
            return np.require(numbers, np.float64, ["C", "W", "A"])
        rows = np.empty((count, width))
        rows[:, [index for position, index in enumerate(indices) if position not in texts]] = (
            numbers
        )
        for position, index in enumerate(indices):
            if position in texts:
                rows[:, index] = self._encode_column(list(texts[position]), index, offset)
            elif not self.features[index].is_numeric:
                rows[:, index] = self._encode_column(rows[:, index].tolist(), index, offset)
        return rows

    def refusal(self, value: Value, row: int, index: int) -> InvalidInput:
        """The error for a value that the feature at `index` cannot take. `row` counts from 0."""
        if isinstance(value, str):
            reason, problem = "NOT_A_NUMBER", f"{quoted(value)} is not a number"
        elif value is None or math.isnan(value):
            reason, problem = "MISSING_VALUE", "the value is missing (NaN); in training none was"
        else:
            reason, problem = "OUT_OF_RANGE", f"{value:g} is too large to measure a distance to"
        name = self.features[index].name
        message = f"row {row + 1}, feature {quoted(name)}: {problem}"
        return InvalidInput(message, reason=reason, row=row + 1, feature=name[:200])

    def _encode(self, value: Value, row: int, index: int) -> float:
        try:
            return self.features[index].encode(value)
        except ValueError:
            raise self.refusal(value, row, index) from None

    def _encode_column(self, values: Sequence[Value], index: int, offset: int) -> list[float]:
        codes: dict[Value, float] = {}
        for row, value in enumerate(values):
            if value not in codes:
                codes[value] = self._encode(value, offset + row, index)
        return [codes[value] for value in values]

    def _arrange(self, names: Sequence[str], width: int, offset: int = 0) -> Sequence[int]:
        """The index of the feature for each of the caller's columns."""
        if not any(names):
            if width != len(self.features):
                raise InvalidInput(
                    f"row {offset + 1} has {width} values, and the model has "
                    f"{len(self.features)} features: {listed(list(self._indices))}",
                    reason="WRONG_SHAPE",
                )
            return range(width)
        if len(names) != width or not all(names):
            raise InvalidInput("give a name to every value, or to none", reason="WRONG_SHAPE")
        unused = dict(self._indices)
        for name in names:
            if unused.pop(name, None) is None:
                raise self._wrong_name(name)
        if unused:
            raise InvalidInput(f"no value is given for {listed(list(unused))}", reason="NO_FEATURE")
        return [self._indices[name] for name in names]

    def _wrong_name(self, name: str) -> InvalidInput:
        if name in self._indices:
            return InvalidInput(f"{quoted(name)} is given twice", reason="REPEATED_FEATURE")
        close = difflib.get_close_matches(name[:200], self._indices, n=1)
        hint = (
            f"did you mean {quoted(close[0])}?" if close else f"it has {listed([*self._indices])}"
        )
        return InvalidInput(
            f"the model has no feature {quoted(name)}; {hint}", reason="UNKNOWN_FEATURE"
        )
