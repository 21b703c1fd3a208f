"""A table as it was read. Cells stay as written until a caller asks for numbers, codes or times."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.limits import MAX_ID_LENGTH
from nearkin.options import ReadOptions
from nearkin_common.ids import MARKS as ID_MARKS
from nearkin_common.ids import plain_id
from nearkin_common.tables import vectors
from nearkin_common.tables.faults import BadRows, are_few, first_fault, skip_advice
from nearkin_common.tables.numbers import (
    MARKS,
    are_missing,
    are_numbers,
    parse_numbers,
    proven_marks,
    unit_of,
)

# What a file says of a column: that it holds categories, the classes, or lists of words.
Declared = Literal["category", "class", "words"]
Result = TypeVar("Result")

# A long id as a spreadsheet or a float leaves it, without its last digits.
_ROUNDED = r"^-?\d(\.\d{1,5}E\+[1-9]\d|(\.\d+)?e\+(1[5-9]|[2-9]\d))$"
_SAMPLE_CELLS, _SLICE_CELLS, _HEAD_ROWS = 500, 25, 500
_MAX_LABELS = 1_000  # more distinct texts are ids, some of which look alike by chance


class Table:
    """Named columns, with `notes` on what the reader decided. Indices count from 0."""

    def __init__(
        self,
        source: str,
        columns: Sequence[pa.ChunkedArray],
        header: Sequence[str] | None,
        options: ReadOptions,
        form: str,
        notes: Sequence[str] = (),
        lines: NDArray[np.int32] | None = None,
        unit: str = "row",
    ) -> None:
        if not columns or not len(columns[0]):
            raise InvalidInput(f"{source} has no rows", reason="EMPTY_TABLE")
        self.source = source
        self.has_header = header is not None
        self.names = _unique(header or [""] * len(columns))
        self.declared: Mapping[int, Declared] = {}
        self._head: Table | None = None
        self._columns, self._options, self._lines, self._unit = columns, options, lines, unit
        shape = f"{counted(len(self), 'row')} of {counted(len(columns), 'column')}"
        self.notes = [f"{source}: {note}" for note in [f"{shape}, {form}", *notes]]
        pairs = zip(header or (), self.names, strict=False)
        if renamed := [name for written, name in pairs if written and written != name]:
            self.note(f"columns whose names repeat are called {listed(renamed)}")

    def __len__(self) -> int:
        return len(self._columns[0])

    def read(self, use: Callable[[Self], Result]) -> Result:
        """What `use` makes of the table. With `--skip-bad-rows`, the rows whose cells it refuses
        are taken out, and it tries again."""
        notes, total = [*self.notes], len(self)
        while True:
            try:
                return use(self)
            except BadRows as error:
                count = int(error.rows.sum())
                if not (self._options.skip_bad_rows and are_few(total - len(self) + count, total)):
                    raise
                first = first_fault(error).removeprefix(f"{self.source}, ")
                notes.append(
                    f"{self.source}: skipped {counted(count, 'bad row')}, the first at {first}"
                )
                kept = np.flatnonzero(~error.rows)
                self._columns = [column.filter(~error.rows) for column in self._columns]
                self._lines, self._head, self.notes = self._lines_of(kept), None, [*notes]

    def head(self) -> "Table":
        """Its first rows, to judge the columns by. What is noted of them is not kept."""
        self._head = self._head or self._like(
            [c[:_HEAD_ROWS] for c in self._columns], self.names if self.has_header else None
        )
        return self._head

    def reshaped(self, rows: NDArray[np.integer], columns: Mapping[str, int | pa.Array]) -> "Table":
        """A table of these `rows`, which may repeat. Each column is one of its own, or is new."""
        cells = [
            self._columns[each].take(rows) if isinstance(each, int) else pa.chunked_array([each])
            for each in columns.values()
        ]
        table = self._like(cells, [*columns])
        table.notes, table._lines = self.notes, self._lines_of(rows)
        return table

    def position(self, col: str) -> int:
        """The index of a column given by its name in any letter case, or by position from 1."""
        col = col.strip()
        if col in self.names:
            return self.names.index(col)
        if col.isdecimal() and len(col) < 10 and 1 <= int(col) <= len(self.names):
            return int(col) - 1
        for simplify in (str.casefold, key):
            found = [i for i, name in enumerate(self.names) if simplify(name) == simplify(col)]
            if len(found) == 1 and not col.lstrip("-").isdecimal():
                return found[0]
        choice = f"a position from 1 to {len(self.names):,}"
        if self.has_header:
            choice += f", or one of {listed(self.names)}"
        raise InvalidInput(
            f"{self.source} has no column {quoted(col)}; give {choice}", reason="UNKNOWN_COLUMN"
        )

    def find(self, usual_names: Iterable[str]) -> int | None:
        """The column with the earliest of `usual_names`, whatever its case and punctuation."""
        keys = [key(name) for name in self.names] if self.has_header else []
        return next((keys.index(key(name)) for name in usual_names if key(name) in keys), None)

    def where(self, row: int, i: int | None = None) -> str:
        """A cell's file, line and column, to begin an error message with."""
        line = row + 1 if self._lines is None else self._lines[row]
        if i is None:
            return f"{self.source}, {self._unit} {line}"
        column = quoted(self.names[i]) if self.has_header else i + 1
        return f"{self.source}, {self._unit} {line}, column {column}"

    def codes(self, i: int, *, quietly: bool = False) -> tuple[NDArray[np.int32], list[str]]:
        """Each row's index into the column's distinct texts, or -1 if empty; and those texts."""
        codes, encoded = self._encoded(i)
        texts: list[str] = encoded.to_pylist()
        if not quietly and len(texts) <= _MAX_LABELS and (similar := _lookalikes(texts)):
            self.note(
                f"in {quoted(self.names[i])}, {listed(similar)} look alike but are kept apart"
            )
        return codes, texts

    def texts(self, i: int) -> list[str]:
        """The column's cells as they are written."""
        if (lists := self.lists(i)) is not None:
            return ["" if cell is None else str(cell) for cell in lists]
        codes, texts = self.codes(i, quietly=True)
        return list(np.array([*texts, ""], object)[codes])

    def ids(self, i: int) -> tuple[NDArray[np.int32], list[str]]:
        """`codes` for a column of ids: in their plain spelling, and short enough to send."""
        codes, ids = self.codes(i)
        if any(map("\n".join(ids).__contains__, ID_MARKS)):
            plain = {"": -1}
            merged = [plain.setdefault(plain_id(text), len(plain) - 1) for text in [*ids, ""]]
            codes, ids = np.array(merged, np.int32)[codes], [*plain][1:]
        if "+" in "\n".join(ids):
            why = "is an id that has lost digits, as a float; export the ids as text"
            rounded = np.asarray(pc.match_substring_regex(pa.array(ids), _ROUNDED))
            self._refuse(i, codes, pa.array(ids), rounded, why)
        if self._columns[i].type == pa.float32():
            why = "a 32-bit float has lost the last digits of this id; store the ids as text"
            self.refuse(i, np.abs(self.numbers(i)) > 2**24, why)
        if max(map(len, ids), default=0) > MAX_ID_LENGTH:
            long = np.array([len(text) > MAX_ID_LENGTH for text in ids])
            why = f"is too long: an id may have {MAX_ID_LENGTH} characters"
            self._refuse(i, codes, pa.array(ids), long, why)
        return codes, ids

    def sample(self, i: int) -> list[str]:
        """Some cells from all over a column of text. Another column gives none."""
        return self._sample(i).to_pylist() if _is_text(self._columns[i]) else []

    def is_numeric(self, i: int) -> bool:
        """Whether the column is meant to hold numbers. If so, `numbers` names any stray word."""
        if not _is_text(self._columns[i]) or i in self.declared:
            return _is_number(self._columns[i])
        sample = self._sample(i)
        if _cast(sample) is not None and 2 * are_missing(sample).sum() < len(sample):
            return True
        codes, texts = self._encoded(i)
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        is_number = are_numbers(texts, ".") | are_numbers(texts, ",")
        is_word = ~is_number & ~are_missing(texts)
        numbers, words = counts[is_number].sum(), counts[is_word].sum()
        # Sizes such as 2, 3, 4 and "5 or more" are text; measurements with "unknown" are not.
        is_stray = words <= max(1, numbers / 10) or is_number.sum() >= 5 * is_word.sum()
        if numbers > words and not is_stray:
            word = quoted(texts[int(is_word.argmax())].as_py())
            self.note(f"{quoted(self.names[i])} is text: {words:,} cells are like {word}")
        return bool(numbers > words and is_stray)

    def is_float(self, i: int) -> bool:
        """Whether the source itself types the column as floats, as Parquet or a DataFrame can."""
        return bool(pa.types.is_floating(self._columns[i].type))

    def is_dated(self, i: int) -> bool:
        """Whether the column plainly holds dates, even if it takes --date-format to read them."""
        return _is_date(self._columns[i]) or bool(self._date_formats(i))

    def numbers(self, i: int) -> NDArray[np.float64]:
        """The column's numbers, with NaN where one is missing. Anything else is an error."""
        values = self._plain_numbers(i)
        if values is None:
            codes, texts = self._encoded(i)
            parsed = parse_numbers(texts, self._decimal_mark(i, codes, texts))
            self._refuse(i, codes, texts, np.isnan(parsed) & ~are_missing(texts), "is not a number")
            values = np.append(parsed, np.nan)[codes]
            if unit := unit_of(texts):
                self.note(f"{quoted(self.names[i])} is read as numbers, less their {quoted(unit)}")
        self.refuse(i, np.isinf(values), "the number is infinite, or too large")
        return values

    def times(self, i: int) -> NDArray[np.float64]:
        """The column as whole seconds since 1970, with NaN where a time is missing."""
        from nearkin_common.tables import times  # imports pandas, which is slow

        if _is_date(self._columns[i]):
            seconds = times.from_arrow(self._columns[i])
            self.refuse(i, times.are_out_of_range(seconds), "not a time in the years 1 to 9999")
            return seconds
        if self._options.date_format is not None or not self.is_numeric(i):
            return self._written_times(i, self._options.date_format)[0]
        seconds, form = times.from_numbers(self.numbers(i))
        is_far = (seconds > times.MAX_SECONDS) | times.are_out_of_range(seconds)
        self.refuse(i, is_far, f"not a time in {form}")
        self.note(f"times in {quoted(self.names[i])} are read as {form}")
        return seconds

    def dates(self, i: int) -> tuple[NDArray[np.float64], str | None] | None:
        """If the column is plainly one of dates: its `times`, and their format unless it is ISO."""
        if _is_date(self._columns[i]):
            return self.times(i), None
        if not (formats := self._date_formats(i)):
            return None
        seconds, form = self._written_times(i, formats[0])
        return seconds, form if "%" in form else None

    def vectors(self, i: int, length: int | None = None) -> NDArray[np.float64] | None:
        """If the column holds vectors: them as (rows, length), with NaN for a missing one.

        With a `length`, it must hold vectors of that length.
        """
        column = self._columns[i]
        if _is_text(column) and (length or vectors.look_like_vectors(self._sample(i))):
            lists = pa.chunked_array([vectors.from_text(chunk) for chunk in column.chunks])
            missing = np.asarray(pc.is_null(column)) | are_missing(column)
        elif vectors.is_list_of_numbers(column.type):
            lists, missing = column, np.asarray(pc.is_null(column))
        else:
            return None
        lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
        length = length or int(np.bincount(lengths, ~missing).argmax())
        values, wrong = np.full((len(self), length), np.nan), ~missing & (lengths != length)
        if length and not wrong.any():
            values[~missing] = np.asarray(pc.list_flatten(lists)).reshape(-1, length)
            wrong = ~np.isfinite(values).all(axis=1) & ~np.isnan(values).all(axis=1)
        self.refuse(i, wrong | (not length), f"not a vector of {length or 'some'} finite numbers")
        return values

    def lists(self, i: int) -> Iterable[list[object] | None] | None:
        """If the column is typed as lists: its cells."""
        column = self._columns[i]
        return (cell.as_py() for cell in column) if pa.types.is_nested(column.type) else None

    def note(self, text: str) -> None:
        if (note := f"{self.source}: {text}") not in self.notes:
            self.notes.append(note)

    def refuse(self, i: int, bad: NDArray[np.bool_], why: str) -> None:
        """Raise an error at the first of the `bad` rows, if there is one."""
        if count := int(bad.sum()):
            message = f"{self.where(int(bad.argmax()), i)}: {why}{skip_advice(count, len(self))}"
            error = BadRows(message, reason="BAD_CELL")
            error.rows = bad
            raise error

    def _like(self, columns: Sequence[pa.ChunkedArray], header: Sequence[str] | None) -> "Table":
        return Table(self.source, columns, header, self._options, "", (), self._lines, self._unit)

    def _lines_of(self, rows: NDArray[np.integer]) -> NDArray[np.int32]:
        return (rows + 1 if self._lines is None else self._lines[rows]).astype(np.int32)

    def _date_formats(self, i: int) -> list[str | None]:
        """Of the format given and None, for any, those in which the column's texts are dates."""
        from nearkin_common.tables import times

        if not _is_text(self._columns[i]):
            return []
        sample = self._sample(i)
        sample, formats = sample.filter(~are_missing(sample)), [self._options.date_format, None]
        return [form for form in dict.fromkeys(formats) if times.look_like_dates(sample, form)]

    def _written_times(self, i: int, given: str | None) -> tuple[NDArray[np.float64], str]:
        """The seconds of a column of texts, and their format."""
        from nearkin_common.tables import times

        codes, texts = self._encoded(i)
        missing = are_missing(texts)
        readings = times.from_text(pc.if_else(missing, None, texts), given)
        form, parsed = readings[0]
        advice = "mend it, or give --date-format"
        self._refuse(i, codes, texts, np.isnan(parsed) & ~missing, f"is not a date; {advice}")
        for other, alternative in readings[1:]:
            ambiguous = f"has two readings; give --date-format '{form}' or '{other}'"
            self._doubt(
                i, codes, texts, (parsed != alternative) & ~missing & ~np.isnan(parsed), ambiguous
            )
        self.note(f"times in {quoted(self.names[i])} are read as {form}")
        return np.append(parsed, np.nan)[codes], form

    def _encoded(self, i: int) -> tuple[NDArray[np.int32], pa.Array]:
        """The column dictionary-encoded, with the code -1 for empty cells."""
        column = self._columns[i]
        try:
            encoded = column.dictionary_encode().combine_chunks()
            texts = encoded.dictionary.cast(pa.string())
        except pa.ArrowException as error:
            raise InvalidInput(
                f"{self.where(0, i)}: holds {column.type}, not numbers or text", reason="BAD_CELL"
            ) from error
        if pa.types.is_boolean(column.type):
            texts = pc.utf8_capitalize(texts)  # as Python writes them
        codes = np.array(encoded.indices.fill_null(-1), np.int32)
        if (empty := pc.index(texts, "nan" if _is_number(column) else "").as_py()) >= 0:
            codes[codes == empty] = -1
            codes[codes > empty] -= 1
            texts = pa.concat_arrays([texts[:empty], texts[empty + 1 :]])
        return codes, texts

    def _plain_numbers(self, i: int) -> NDArray[np.float64] | None:
        """The fast path: the column cast to floats, or None if a cell needs closer parsing."""
        column = self._columns[i]
        if not _is_number(column) and not _is_text(column):
            return None
        values, start = np.empty(len(column)), 0
        for chunk in column.chunks:
            if (part := _cast(chunk)) is None:
                return None
            values[start : start + len(chunk)] = part.to_numpy(zero_copy_only=False)
            start += len(chunk)
        return None if _is_text(column) and self._may_have_thousands_points(i) else values

    def _may_have_thousands_points(self, i: int) -> bool:
        """Whether the column's points may separate thousands, as in 1.250 for 1250."""
        if (self._options.decimal or "".join(proven_marks([self._sample(i)]))) == ".":
            return False
        return bool(pc.any(pc.match_substring(self._columns[i], ".")).as_py())

    def _decimal_mark(self, i: int, codes: NDArray[np.int32], texts: pa.Array) -> str:
        """The decimal mark that this column proves, or else the one that the others prove."""
        marks = {self._options.decimal} if self._options.decimal else proven_marks([texts])
        if len(marks := marks or self._table_marks) != 1:
            point, comma = (parse_numbers(texts, mark) for mark in MARKS)
            # If all cells are like 1.250, the point is decimal. Beside 980, it may mean 1250.
            if not (np.abs(point) < np.abs(comma))[~np.isnan(point)].all():
                ambiguous = "has two readings; give --decimal '.' or --decimal ','"
                self._doubt(i, codes, texts, np.abs(point - comma) > 0, ambiguous)
        if marks == {","}:
            self.note("numbers are read with a decimal comma")
            return ","
        return "."

    @cached_property
    def _table_marks(self) -> set[str]:
        return proven_marks(self._sample(i) for i, c in enumerate(self._columns) if _is_text(c))

    def _sample(self, i: int) -> pa.Array:
        """Cells from all over the column."""
        column = self._columns[i]
        if len(column) > _SAMPLE_CELLS:
            starts = np.linspace(
                0, len(column) - _SLICE_CELLS, _SAMPLE_CELLS // _SLICE_CELLS, dtype=int
            )
            column = pa.chunked_array([column[start : start + _SLICE_CELLS] for start in starts])
        return column.combine_chunks().drop_null()

    def _refuse(
        self, i: int, codes: NDArray[np.int32], texts: pa.Array, bad: NDArray[np.bool_], why: str
    ) -> None:
        """`refuse` the cells whose `texts` are `bad`."""
        if bad.any():
            self.refuse(i, rows := np.append(bad, False)[codes], _cited(codes[rows], texts, why))

    def _doubt(
        self, i: int, codes: NDArray[np.int32], texts: pa.Array, bad: NDArray[np.bool_], why: str
    ) -> None:
        """The same where an option must decide, and so no row is to be skipped."""
        if bad.any():
            rows = np.append(bad, False)[codes]
            place = self.where(int(rows.argmax()), i)
            raise InvalidInput(f"{place}: {_cited(codes[rows], texts, why)}", reason="BAD_CELL")


def key(name: str) -> str:
    """A column's name without its case and punctuation: `userId` and `User ID` are `userid`."""
    return re.sub(r"[\W_]", "", name.casefold())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _cited(codes: NDArray[np.int32], texts: pa.Array, why: str) -> str:
    more = f" (and {len(codes) - 1:,} more in the column)" if len(codes) > 1 else ""
    return f"{quoted(texts[int(codes[0])].as_py())}{more} {why}"


def _unique(header: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    written = set(header)
    for position, text in enumerate(header, 1):
        name = text or f"column{position}"
        while name in names or (name != text and name in written):
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _cast(cells: pa.Array) -> pa.Array | None:
    """`cells` as floats, if each is missing or a plain number such as -1.5e3."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64(), safe=False)
    with suppress(pa.ArrowInvalid):
        return pc.if_else(are_missing(cells), None, cells).cast(pa.float64())
    return None


def _lookalikes(texts: Iterable[str]) -> list[str]:
    """The first two texts that differ only in letter case, Unicode form or a closing point."""
    seen: dict[str, str] = {}
    for text in texts:
        first = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        if first != text:
            return [first, text]
    return []


def _is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _is_date(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def _is_number(column: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)
