"""Checks a caller's values against the model's features, and encodes them as rows."""

import difflib
import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, listed, quoted
from nearkin_classifier.encoders.base import EmbeddedFeature, Feature, Value
from nearkin_classifier.encoders.vector import VectorFeature
from nearkin_common.arrays import Doubles, Flags


class Schema:
    """`offset` is how many rows came before these in the caller's batch, for error messages."""

    def __init__(self, features: Sequence[Feature], left_out: Collection[str] = ()) -> None:
        self.features, self.left_out = features, frozenset(left_out)
        self.all_numeric = all(feature.is_numeric for feature in features)
        self.indices = {feature.name: index for index, feature in enumerate(features)}
        self._embedded = {i: f for i, f in enumerate(features) if isinstance(f, EmbeddedFeature)}
        most = (feature.max_batch_rows for feature in self._embedded.values())
        self.max_batch_rows = min([limits.MAX_BATCH_ROWS, *most])
        self._required = np.array([not feature.may_be_missing for feature in features])

    def row(self, values: Sequence[Value], names: Sequence[str] = ()) -> Doubles:
        """One row from its values, which are in the model's order unless they have `names`.

        A lone row is refused where a batch's would be filled, since no other answer is lost by it.
        """
        ordered = self.ordered(values, names)
        cells = [self._encode(value, 0, index) for index, value in enumerate(ordered)]
        self.check_present(cells)
        columns = {index: [ordered[index]] for index in self._embedded}
        return self._with_coordinates(np.array([cells]), columns)

    def ordered(self, values: Sequence[Value], names: Sequence[str]) -> list[Value]:
        """One row's values, in the model's order."""
        if self._is_one_vector(len(values), names) and all(isinstance(v, float) for v in values):
            values = [np.array(values)]
        return [values[position] for position in self._arrange(names, len(values))]

    def cells(self, ordered: Sequence[Value], largest: Sequence[float]) -> list[float]:
        """One row's cells, of which none may be larger than its feature's `largest`."""
        cells = [self._encode(value, 0, index) for index, value in enumerate(ordered)]
        for index, cell in enumerate(cells):
            if abs(cell) > largest[index]:
                raise self.refusal(ordered[index], 0, index)
        return cells

    def check_present(self, cells: Sequence[float]) -> None:
        for index, cell in enumerate(cells):
            if math.isnan(cell) and not self.features[index].may_be_missing:
                raise self.refusal(None, 0, index)

    def rows_of(self, ordered: Sequence[Sequence[Value]]) -> Doubles:
        """Some rows from their values, in the model's order."""
        return self.rows(np.empty((len(ordered), 0)), dict(enumerate(zip(*ordered, strict=True))))

    def rows(
        self,
        numbers: Doubles,
        others: Mapping[int, Sequence[Value]],
        names: Sequence[str] = (),
        offset: int = 0,
    ) -> Doubles:
        """Rows from columns: texts and vectors by position, and those of `numbers` in the gaps."""
        if not others and self._is_one_vector(numbers.shape[1], names):
            numbers, others = numbers[:, :0], {0: list(numbers)}
        count, width = len(numbers), numbers.shape[1] + len(others)
        positions = self._arrange(names, width, offset)
        if not all(position < width and len(others[position]) == count for position in others):
            raise InvalidInput(
                f"a column needs a position under {width} and a value in each of {count} rows",
                reason="WRONG_SHAPE",
            )
        if self.all_numeric and not others and not names:
            return np.require(numbers, np.float64, ["C", "W", "A"])
        numeric = dict(zip((p for p in range(width) if p not in others), numbers.T, strict=True))
        cells, columns = np.empty((count, len(positions))), {}
        for index, position in enumerate(positions):
            if position in numeric and self.features[index].is_numeric:
                cells[:, index] = numeric[position]
                continue
            columns[index] = list(
                others[position] if position in others else numeric[position].tolist()
            )
            cells[:, index] = self._encode_column(columns[index], index, offset)
        return self._with_coordinates(cells, columns)

    def filled(self, rows: Doubles) -> Flags:
        """Where a value is missing though none was in training, as (rows, features).

        The space fills it in, and the answer should say so.
        """
        return np.asarray(np.isnan(rows[:, : len(self.features)]) & self._required)

    def refusal(self, value: Value, row: int, index: int) -> InvalidInput:
        """The error for a value that the feature at `index` cannot take. `row` counts from 0."""
        feature = self.features[index]
        reason = "NOT_A_NUMBER" if feature.is_numeric else "WRONG_TYPE"
        if isinstance(value, np.ndarray):
            odd = "" if np.isfinite(value).all() else ", some of them NaN or infinite,"
            problem = f"a list of {len(value):,} numbers{odd} is not {feature.expects}"
        elif isinstance(value, str):
            problem = f"{quoted(value)} is not {feature.expects}"
        elif value is None or math.isnan(value):
            reason, problem = "MISSING_VALUE", "the value is missing (NaN); in training none was"
        elif index in self._embedded:
            problem = f"the number {value:g} is not {feature.expects}"
        else:
            reason, problem = "OUT_OF_RANGE", f"{value:g} is too large to measure a distance to"
        message = f"row {row + 1}, feature {quoted(feature.name)}: {problem}"
        return InvalidInput(message, reason=reason, row=row + 1, feature=feature.name[:200])

    def _is_one_vector(self, width: int, names: Sequence[str]) -> bool:
        """Whether unnamed numbers are the model's only feature, a vector."""
        is_vector = len(self.features) == 1 and isinstance(self.features[0], VectorFeature)
        return is_vector and width > 1 and not any(names)

    def _with_coordinates(self, cells: Doubles, columns: Mapping[int, Sequence[Value]]) -> Doubles:
        if not self._embedded:
            return cells
        blocks = [f.embed(columns[index], cells[:, index]) for index, f in self._embedded.items()]
        return np.concatenate([cells, *blocks], axis=1)

    def _encode(self, value: Value, row: int, index: int) -> float:
        try:
            return self.features[index].encode(value)
        except ValueError:
            raise self.refusal(value, row, index) from None

    def _encode_column(self, values: Sequence[Value], index: int, offset: int) -> list[float]:
        if index in self._embedded:
            return [self._encode(value, offset + row, index) for row, value in enumerate(values)]
        if values and isinstance(values[0], np.ndarray):
            raise self.refusal(values[0], offset, index)
        codes: dict[Value, float] = {}
        for row, value in enumerate(values):
            if value not in codes:
                codes[value] = self._encode(value, offset + row, index)
        return [codes[value] for value in values]

    def _arrange(self, names: Sequence[str], width: int, offset: int = 0) -> Sequence[int]:
        """The position of each feature among the caller's columns."""
        if not any(names):
            if width != len(self.features):
                raise InvalidInput(
                    f"row {offset + 1} has {width} values, and the model has "
                    f"{len(self.features)} features: {listed(list(self.indices))}",
                    reason="WRONG_SHAPE",
                )
            return range(width)
        if len(names) != width or not all(names):
            raise InvalidInput("give a name to every value, or to none", reason="WRONG_SHAPE")
        positions: dict[str, int] = {}
        for position, name in enumerate(names):
            if name in self.indices and name not in positions:
                positions[name] = position
            elif name not in self.left_out:
                raise self._wrong_name(name)
        if absent := [name for name in self.indices if name not in positions]:
            raise InvalidInput(f"no value is given for {listed(absent)}", reason="NO_FEATURE")
        return [positions[name] for name in self.indices]

    def _wrong_name(self, name: str) -> InvalidInput:
        if name in self.indices:
            return InvalidInput(f"{quoted(name)} is given twice", reason="REPEATED_FEATURE")
        close = difflib.get_close_matches(name[:200], self.indices, n=1)
        hint = f"did you mean {quoted(close[0])}?" if close else f"it has {listed([*self.indices])}"
        return InvalidInput(
            f"the model has no feature {quoted(name)}; {hint}", reason="UNKNOWN_FEATURE"
        )
