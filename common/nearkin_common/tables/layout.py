"""Finds the table among rows of text: its header and data, without titles, units and totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, quoted
from nearkin.options import ReadOptions
from nearkin_common.tables.faults import are_few, skip_advice
from nearkin_common.tables.missing import is_missing
from nearkin_common.tables.table import Declared, Table, counted, key

Row = Sequence[str]

SAMPLE_ROWS = 500
_MAX_FOOTER_ROWS = 20
_MAX_VALUE_LENGTH = 64
_VALUE = re.compile(r"[-+\u2212$€£(\s]*[.,]?\d[\d.,:/'\sTZ+-]*([eE][-+]?\d+)?[\s%$€£)]*")
_TYPED_NAME = re.compile(r"(.+):(token|float)(_seq)?", re.IGNORECASE)  # RecBole's
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How a table begins."""

    titles: Sequence[Row]  # the rows above it
    header: list[str] | None
    width: int

    @property
    def first_data_row(self) -> int:
        return len(self.titles) + (self.header is not None)


@dataclass
class Body:
    """Everything below the header, as trimmed text."""

    source: str
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int32]  # the line on which each row starts, counted from 1
    ragged: Sequence[tuple[int, Row]] = ()  # the rows of another width, each with its line
    unit: str = "line"  # in a workbook, "row"

    def row(self, index: int) -> Row:
        return [column[index].as_py() for column in self.columns]

    def find_rows(self, cells: Row) -> NDArray[np.intp]:
        """The indices of the rows that equal `cells`."""
        same = pc.equal(self.columns[0], cells[0])
        for column, cell in zip(self.columns[1:], cells[1:], strict=True):
            if not pc.any(same).as_py():
                break
            same = pc.and_(same, pc.equal(column, cell))
        return np.flatnonzero(same.to_numpy())


def is_value(cell: str) -> bool:
    """Whether `cell` looks like a number or a date, and so not like a name."""
    return len(cell) <= _MAX_VALUE_LENGTH and _VALUE.fullmatch(cell) is not None


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells, and its share. Later rows weigh more, as titles come first."""
    rows = [row for row in rows if any(row)]
    rows = [row for row in rows if not row[0].startswith("#")] or rows
    weights: Counter[int] = Counter()
    for index, row in enumerate(rows):
        weights[len(row)] += len(rows) + index
    width, weight = weights.most_common(1)[0] if weights else (0, 0)
    return width, weight / max(weights.total(), 1)


def find_layout(
    source: str, rows: Sequence[Row], options: ReadOptions, expected: Sequence[str]
) -> Layout:
    """The layout that the first `rows` of a file show."""
    width, _ = usual_width(rows)
    # numpy writes a header as "# a b c"
    rows = [row[1:] if len(row) == width + 1 > 2 and row[0] == "#" else row for row in rows]
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InvalidInput(f"{source} is empty", reason="EMPTY_TABLE")
    start = _skip_titles(rows, used, width) if options.skip is None else used[0]
    below = [row for row in rows[start + 1 :] if len(row) == width and any(row)]
    first = _fit_header(list(rows[start]), below, width)
    has_header = len(first) == width and (  # if not, it is refused later as a ragged row
        _is_header(source, first, below, expected) if options.header is None else options.header
    )
    if has_header and first[0].startswith("#") and len(first[0]) > 1:
        first[0] = first[0].lstrip("# ")
    return Layout(rows[:start], first if has_header else None, width)


def _skip_titles(rows: Sequence[Row], used: list[int], width: int) -> int:
    """The index of the header or, without one, of the first row of data."""
    usual = sorted(_filled(rows[index]) for index in used)[len(used) // 2]

    def may_be_header(row: Row) -> bool:
        is_full = len(row) >= width - 1 and _filled(row) >= max(usual - 1, min(usual, 2))
        is_comment = row[0].startswith("#") and (len(row) != width or width == 1)
        return is_full and not is_comment and not any(map(is_value, row))

    def may_be_data(row: Row) -> bool:
        if len(row) != width:  # mostly values: broken data, which must not pass for a title
            return 2 * sum(map(is_value, row)) > min(usual, max(len(row), 2))
        return 2 * _filled(row) > usual or (_filled(row) > 1 and is_value(next(filter(None, row))))

    def header_rank(index: int) -> tuple[int, bool]:
        """The header is the fullest, and is not set apart by an empty line as a title is."""
        row = rows[index]
        is_attached = (len(row) == width and index + 1 in used) or index == headers[-1]
        return _filled(row[1:]), is_attached

    data = [index for index in used if may_be_data(rows[index]) and not _is_comment(rows[index])]
    first_values = next((index for index in data if not may_be_header(rows[index])), 0)
    headers = [index for index in used if index < first_values and may_be_header(rows[index])]
    headers = [index for index in headers if not any(rows[index][width:])] or headers
    if 0 < len(headers) <= 3:  # with more, the table itself is all text
        return max(headers, key=header_rank)
    return (data or used)[0]


def _fit_header(first: list[str], below: Sequence[Row], width: int) -> list[str]:
    """`first` at the table's width, if trailing separators or R's row names explain the gap."""
    if len(first) == width - 1 and below and not any(map(is_value, first)):
        if not any(row[-1] for row in below):
            return [*first, ""]
        if _are_row_names([row[0] for row in below]):
            return ["", *first]
    return first if any(first[width:]) else first[:width]


def _is_header(source: str, first: Row, below: Sequence[Row], expected: Sequence[str]) -> bool:
    """Whether `first` names the columns, judged by how its cells differ from those `below`."""
    known = {key(name) for name in expected}
    named = [cell for cell in first if key(cell) in known and not is_value(cell)]
    if named and 2 * len(named) >= min(_filled(first), len(known)):
        return True
    if all(map(_TYPED_NAME.fullmatch, first)) or _heads_matrix(first, below, known):
        return True
    if not below:
        return not expected and not any(map(is_value, first))

    numeric, text = [], []  # columns, each with its cell of the first row
    for cell, *cells in zip(first, *below, strict=True):
        column = [each for each in cells if not is_missing(each)]
        if 2 * sum(map(_is_reading, column)) > len(column):
            numeric.append((cell, column))
        elif column and cell:
            text.append((cell, column))
    words = [cell for cell, _ in numeric if not _is_reading(cell) and not is_missing(cell)]
    numbers = [cell for cell, _ in numeric if _is_reading(cell)]
    if words and not numbers:
        return True
    if any(cell in column for cell, column in text):  # a name would not recur as a value
        return False
    tops_categories = any(len(column) >= 3 * len(set(column)) for _, column in text)
    if _counts_up(numbers):  # names such as 0, 1, 2 or 2019, 2020, 2021
        tops_fractions = not any(all(map(str.isdigit, column)) for _, column in numeric)
        if words or tops_categories or len(numbers) > 4 or (tops_fractions and len(first) > 2):
            return True
    if numbers and not words:
        return False
    tops_sentences = any(
        " " not in cell and sum(each.count(" ") > 1 for each in column) > 0.9 * len(column)
        for cell, column in text
    )
    if named or len(words) > len(numbers) or ((tops_categories or tops_sentences) and not numbers):
        return True
    raise InvalidInput(
        f"{source}: cannot tell whether the first row, {quoted(', '.join(first))}, names the "
        "columns; say --header or --no-header",
        reason="AMBIGUOUS_FILE",
    )


def _is_reading(cell: str) -> bool:
    return is_value(cell) or cell.lower() in ("true", "false")


def _heads_matrix(first: Row, below: Sequence[Row], known: Collection[str]) -> bool:
    """Whether `first` is like `userId,1,2,5`, which pandas writes above a pivot table."""
    corner, *ids = (
        first[1:] if len(first) > 1 and not first[0] and key(first[1]) in known else first
    )
    is_named = key(corner) in known if corner else all(row[0] for row in below)
    are_distinct = len(set(ids)) == len(ids) > 2 and all(map(str.isdecimal, ids))
    return bool(known) and is_named and are_distinct and all(row[0] != corner for row in below)


def _are_row_names(cells: list[str]) -> bool:
    if any(map(is_value, cells)):
        return cells == [str(number) for number in range(1, len(cells) + 1)]
    return len(set(cells)) == len(cells)


def _counts_up(cells: list[str]) -> bool:
    """Whether `cells` count up by one, from 0 or from a year."""
    if len(cells) < 2 or not re.fullmatch(r"0|(19|20)\d\d", cells[0]):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def to_table(body: Body, layout: Layout, options: ReadOptions, form: str) -> Table:
    """The data rows of `body`, with notes on all that is skipped. `form` says how it was stored."""
    header, columns = layout.header, body.columns
    keep = np.ones(len(body.lines), bool)
    notes = []

    def skipped(count: int, noun: str, detail: str = "") -> None:
        if count:
            notes.append(f"skipped {counted(count, noun)}{detail}")

    def drop(rows: NDArray[np.intp], noun: str) -> None:
        keep[rows] = False
        skipped(len(rows), noun)

    titles = list(filter(any, layout.titles))
    skipped(len(titles), body.unit, f" above the table{_preview(titles)}")
    drop(body.find_rows([""] * layout.width), "empty row")
    if header and not all(map(is_value, header)):
        drop(body.find_rows(header), "repeated header")
    if header and _starts_with_units(body):
        drop(np.array([0]), "row of units")
    footer = _footer(body, keep)
    keep[footer] = False
    lines = body.lines if keep.all() else body.lines[keep]
    bad = _bad_rows(body, lines[-1] if len(lines) else np.inf)
    if bad:
        line, row = next(iter(bad.items()))
        is_header = not header and not any(map(is_value, row)) and not (lines < line).any()
        total = 0 if is_header else len(bad) + len(lines)  # a broken header must not be skipped
        if not (options.skip_bad_rows and are_few(len(bad), total)):
            advice = skip_advice(len(bad), total)
            raise ragged_row_error(body.source, line, row, layout.width, advice)
        skipped(len(bad), "bad row", f", the first at line {line}{_preview([row])}")
    remarks = [*map(body.row, footer), *(r for n, r in body.ragged if any(r) and n not in bad)]
    skipped(len(remarks), body.unit, f" of notes or totals{_preview(remarks)}")
    if not keep.all():
        mask = pa.array(keep)
        for index, column in enumerate(columns):
            columns[index] = column.filter(mask)  # in place, so one column is copied at a time

    names = list(header or [""] * layout.width)
    while len(columns) > 1 and not names[-1] and _is_blank(columns[-1]) and len(lines) > 1:
        del columns[-1], names[-1]
    while len(columns) > 1 and header and not names[0] and _is_blank(columns[0]):
        del columns[0], names[0]
    skipped(layout.width - len(columns), "empty column")
    form += ", with a header" if header else ", with no header"
    declared: dict[int, Declared] = {}
    if all(typed := [*map(_TYPED_NAME.fullmatch, names)]):
        names = [found[1] for found in typed if found]
        declared = {i: "words" for i, found in enumerate(typed) if found and found[3]}
    table = Table(body.source, columns, header and names, options, form, notes, lines, body.unit)
    table.declared = declared
    return table


def _starts_with_units(body: Body) -> bool:
    """Whether the first row has words over several columns of numbers, and nothing else."""
    rows = [body.row(index) for index in range(min(len(body.lines), 6))]
    first = rows[0] if rows else []
    words = [i for i, cell in enumerate(first) if not is_missing(cell)]
    bare = [i for i, cell in enumerate(first) if cell == "-"]  # no unit
    is_rule = all(re.fullmatch(":?---+:?", first[i]) for i in words)  # as in Markdown
    return (is_rule and len(words) > 1) or (
        len(words) + len(bare) > 1
        and all(not is_value(first[i]) and any(is_value(row[i]) for row in rows[1:]) for i in words)
    )


def _footer(body: Body, keep: NDArray[np.bool_]) -> list[int]:
    """The indices of closing totals and notes, which a spreadsheet pads to the table's width."""
    tail = [index for index in range(len(keep))[-1000:] if keep[index]][-2 * _MAX_FOOTER_ROWS :]
    rows = list(map(body.row, tail))
    while len(rows) > max(2, len(tail) - _MAX_FOOTER_ROWS) and _is_footer(rows[-1], rows[:-1]):
        rows.pop()
    return tail[len(rows) :]


def _is_footer(row: Row, above: Sequence[Row]) -> bool:
    column, text = next((i, cell) for i, cell in enumerate(row) if cell)
    data = [other for other in above if _filled(other) > 1]
    if not data or is_value(text) or any(other[column] == text for other in data):
        return False
    under_values = all(is_value(other[column]) for other in data[:5])
    is_note = _filled(row) == 1 and (under_values or (_filled(data[0]) > 2 and " " in text))
    return is_note or bool(_TOTAL.fullmatch(text) and (under_values or "total" in text.lower()))


def _bad_rows(body: Body, last_data_line: float) -> dict[int, Row]:
    """The rows of the wrong width by line, except comments and a few notes below the data."""
    bad = {}
    ragged = [(line, row) for line, row in body.ragged if any(row) and not _is_comment(row)]
    for count, (line, row) in enumerate(ragged):
        is_sentence = len(" ".join(row).split()) > 2 * len(row) and not any(map(is_value, row))
        is_remark = len(row) == 1 and not is_value(row[0]) and not re.search(r"\d[,;|\t]", row[0])
        is_note = is_sentence or is_remark or _TOTAL.fullmatch(row[0])
        if any(cell.lower() == "grand total" for cell in row):  # Google Analytics puts it first
            continue
        if line < last_data_line or count >= _MAX_FOOTER_ROWS or not is_note:
            bad[line] = row
    return bad


def ragged_row_error(source: str, line: int, row: Row, width: int, more: str = "") -> InvalidInput:
    advice = "put quotes around a cell that holds the separator, " if len(row) > width else ""
    return InvalidInput(
        f"{source}, line {line}: {counted(len(row), 'cell')} where the table has {width:,}"
        f"{_preview([row])}; {advice}mend the line, or see --separator and --skip{more}",
        reason="RAGGED_ROW",
    )


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_comment(row: Row) -> bool:
    """Whether `row` starts with #, but not with an id such as #12 or an error such as #N/A."""
    is_error = re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", row[0])
    return row[0].startswith("#") and not is_error and not is_value(row[0][1:])


def _is_blank(column: pa.ChunkedArray) -> bool:
    return not pc.max(pc.binary_length(column)).as_py()


def _preview(rows: Sequence[Row]) -> str:
    more = ", …" if len(rows) > 1 else ""
    return f" ({quoted(' | '.join(filter(None, rows[0])))}{more})" if rows else ""
