"""Turns a caller's rows, in whichever form, into batch requests."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.classifier.cells import LARGEST_EXACT, as_text, plain
from nearkin.errors import InvalidInput, quoted
from nearkin.limits import MAX_BATCH_ROWS
from nearkin.v1 import classifier_pb2 as pb
from nearkin.wire import put_arrays

_CHUNK_BYTES = 2 * 2**20
_NUMERIC_KINDS = "fiu"


@dataclass(frozen=True)
class RowBatch:
    numbers: NDArray[Any]  # rows x numeric columns
    texts: Mapping[int, Sequence[str]] = field(default_factory=dict)  # by column position
    names: Sequence[str] = ()  # none where the columns are in the model's order
    vectors: Mapping[int, NDArray[Any]] = field(default_factory=dict)  # by column position

    @classmethod
    def of(cls, rows: Any) -> Self:
        if hasattr(rows, "columns") or isinstance(rows, Mapping):
            names = list(rows.columns if hasattr(rows, "columns") else rows)
            return cls._of_columns([rows[name] for name in names], names)
        if not isinstance(rows, np.ndarray):
            rows = list(rows)
        elif rows.dtype.names:
            return cls.of({name: rows[name] for name in rows.dtype.names})
        elif rows.ndim == 2 and rows.dtype.kind in _NUMERIC_KINDS:
            return cls(rows)
        if len(rows) == 0:
            return cls(np.empty((0, 0)))
        if isinstance(rows[0], Mapping):
            _check_same_names(rows)
            return cls.of({name: [row[name] for row in rows] for name in rows[0]})
        _check_same_width(rows)
        return cls._of_columns(list(zip(*rows, strict=True)), [], len(rows))

    @classmethod
    def _of_columns(cls, given: Sequence[Any], names: Sequence[Any], count: int = 0) -> Self:
        columns = [_column(values) for values in given]
        count = len(columns[0]) if columns else count
        if any(len(column) != count for column in columns):
            raise InvalidInput("the columns differ in length")
        arrays = {at: column for at, column in enumerate(columns) if isinstance(column, np.ndarray)}
        numeric = [array for array in arrays.values() if array.ndim == 1]
        return cls(
            np.column_stack(numeric) if numeric else np.empty((count, 0)),
            {at: column for at, column in enumerate(columns) if isinstance(column, list)},
            [str(name) for name in names] if any(isinstance(name, str) for name in names) else [],
            {at: array for at, array in arrays.items() if array.ndim == 2},
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def chunk_size(self) -> int:
        """How many rows make a request of a comfortable size."""
        longest_texts = sum(max(map(len, column), default=0) + 2 for column in self.texts.values())
        numbers = sum(array.shape[1] for array in (self.numbers, *self.vectors.values()))
        row_bytes: int = 8 * numbers + longest_texts
        return max(1, min(MAX_BATCH_ROWS, _CHUNK_BYTES // max(1, row_bytes)))

    def request(
        self, part: slice, k: int | None, explain: bool, coverage: float | None
    ) -> pb.ClassifyBatchRequest:
        request = pb.ClassifyBatchRequest(
            row_count=part.stop - part.start,
            row_offset=part.start,
            feature_names=self.names,
            k=k,
            explain=explain,
            coverage=coverage,
        )
        put_arrays(request, numbers=self.numbers[part])
        for position, column in self.texts.items():
            request.text_columns.add(position=position, values=column[part])
        for position, vectors in self.vectors.items():
            put_arrays(request.vector_columns.add(position=position), values=vectors[part])
        return request


def _column(values: Any) -> NDArray[Any] | list[str]:
    """An array where every value is missing or a number, or a vector of one length; else texts."""
    if hasattr(values, "columns"):
        raise InvalidInput("a column must be flat, and its name given once")
    if hasattr(values, "dtype") and (array := np.asarray(values)).dtype.kind in _NUMERIC_KINDS:
        if array.ndim not in (1, 2):
            raise InvalidInput("a column must hold numbers or vectors, and not matrices")
        return array
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":  # tolist may give numbers
        values = values.astype(str)
    cells = values.tolist() if hasattr(values, "tolist") else list(values)
    kinds = set(map(type, cells))
    if kinds == {str}:
        return cells
    if kinds == {str, NoneType}:
        return [cell or "" for cell in cells]
    if kinds <= {float, int, NoneType}:
        with suppress(OverflowError):
            numbers = np.array(cells, np.float64)  # None becomes NaN
            if int not in kinds or not (abs(numbers) >= LARGEST_EXACT).any():
                return numbers
    cells = [plain(cell) for cell in cells]
    lengths = {len(cell) for cell in cells if isinstance(cell, list)}
    if not lengths and not any(isinstance(cell, str) for cell in cells):
        return np.array(cells, np.float64)
    if len(lengths) == 1 and all(isinstance(cell, list) or cell != cell for cell in cells):
        missing = [np.nan] * lengths.pop()
        return np.array([cell if isinstance(cell, list) else missing for cell in cells])
    return [as_text(cell) for cell in cells]


def _check_same_names(rows: Any) -> None:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise InvalidInput(f"row 1 gives its features by name, and row {number} does not")
        if row.keys() != rows[0].keys():
            odd = min(map(str, row.keys() ^ rows[0].keys()))
            raise InvalidInput(f"only one of rows 1 and {number} has the feature {quoted(odd)}")


def _check_same_width(rows: Any) -> None:
    for kind in set(map(type, rows)):
        if issubclass(kind, str | bytes | Mapping) or not hasattr(kind, "__len__"):
            raise InvalidInput("a batch is a list of rows of one form; for one row, call classify")
    if len(set(map(len, rows))) > 1:
        number, row = next((n, row) for n, row in enumerate(rows, 1) if len(row) != len(rows[0]))
        raise InvalidInput(f"row {number} has {len(row)} values, and row 1 has {len(rows[0])}")
