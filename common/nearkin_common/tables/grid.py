"""Makes a Table of the text cells of a file or sheet, leaving out the rows that are not data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, quoted
from nearkin.options import ReadOptions
from nearkin_common.tables.layout import Layout, Row, filled, is_value
from nearkin_common.tables.missing import is_missing
from nearkin_common.tables.table import Table, counted

_MAX_FOOTER_ROWS = 20
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


@dataclass
class Grid:
    """The rows below a header, as trimmed text."""

    source: str
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int32]  # where each row starts, counted from 1
    unit: str = "line"
    misfits: list[tuple[int, Row]] = field(default_factory=list)  # rows of another width, by line

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self.columns]

    def rows_like(self, cells: Row) -> NDArray[np.intp]:
        """The indices of the rows that hold just `cells`."""
        same = pc.equal(self.columns[0], cells[0])
        for column, cell in zip(self.columns[1:], cells[1:], strict=True):
            if not pc.any(same).as_py():
                break
            same = pc.and_(same, pc.equal(column, cell))
        return np.flatnonzero(same.to_numpy())


def to_table(
    grid: Grid, layout: Layout, above: Sequence[Row], options: ReadOptions, form: str
) -> Table:
    """The table in `grid`. `above` are the rows over it, and `form` says how it was stored."""
    keep = np.ones(len(grid.lines), bool)
    skipped = []

    def skip(rows: NDArray[np.intp], what: str) -> None:
        keep[rows] = False
        if len(rows):
            skipped.append(f"skipped {counted(len(rows), what)}")

    if titles := [row for row in above if filled(row)]:
        skipped.append(f"skipped {counted(len(titles), grid.unit)} above the table{_show(titles)}")
    skip(grid.rows_like([""] * layout.width), "empty row")
    if layout.header and not all(map(is_value, layout.header)):
        skip(grid.rows_like(layout.header), "repeated header")
    if layout.header and _starts_with_units(grid):
        skip(np.array([0]), "row of units")
    footer = _footer(grid, keep)
    keep[footer] = False
    last_line = grid.lines[len(keep) - 1 - keep[::-1].argmax()] if keep.any() else np.inf
    asides: list[tuple[int, Row]] = [(int(grid.lines[index]), grid.row(index)) for index in footer]
    _check_misfits(grid, last_line)
    asides += [(line, row) for line, row in grid.misfits if filled(row)]
    if asides:
        rows = [row for _, row in sorted(asides)]
        skipped.append(f"skipped {counted(len(rows), grid.unit)} of notes or totals{_show(rows)}")

    columns, lines = grid.columns, grid.lines
    if not keep.all():
        mask, lines = pa.array(keep), lines[keep]
        for index, column in enumerate(columns):
            columns[index] = column.filter(mask)  # in place, to hold one copy at a time
    names = list(layout.header or [""] * layout.width)
    while len(columns) > 1 and not names[-1] and _is_blank(columns[-1]) and len(lines) > 1:
        del columns[-1], names[-1]
    while len(columns) > 1 and layout.header and not names[0] and _is_blank(columns[0]):
        del columns[0], names[0]
    if blank := layout.width - len(columns):
        skipped.append(f"skipped {counted(blank, 'empty column')}")
    form += ", with a header" if layout.header else ", with no header"
    return Table(
        grid.source,
        columns,
        names if layout.header else None,
        options,
        form,
        skipped,
        lines,
        grid.unit,
    )


def _starts_with_units(grid: Grid) -> bool:
    """Whether the first row has words over several columns of numbers, and nothing else."""
    rows = [grid.row(index) for index in range(min(len(grid.lines), 6))]
    words = [i for i, cell in enumerate(rows[0]) if not is_missing(cell)] if rows else []
    return len(words) > 1 and all(
        not is_value(rows[0][i]) and any(is_value(row[i]) for row in rows[1:]) for i in words
    )


def _footer(grid: Grid, keep: NDArray[np.bool_]) -> list[int]:
    """The last rows, as far as they are totals or notes that a spreadsheet padded to full width."""
    tail = np.flatnonzero(keep[-1000:])[-2 * _MAX_FOOTER_ROWS :] + max(len(keep) - 1000, 0)
    rows = [grid.row(index) for index in tail]
    footer: list[int] = []
    while len(rows) > 2 and len(footer) < _MAX_FOOTER_ROWS:
        row = rows.pop()
        column, text = next((i, cell) for i, cell in enumerate(row) if cell)
        others = [other for other in rows if filled(other) > 1]
        if not others or is_value(text) or any(other[column] == text for other in others):
            break
        among_values = all(is_value(other[column]) for other in others[:5])
        is_note = filled(row) == 1 and (among_values or (filled(others[0]) > 2 and " " in text))
        is_total = _TOTAL.fullmatch(text) and (among_values or "total" in text.lower())
        if not (is_note or is_total):
            break
        footer.append(int(tail[len(rows)]))
    return footer


def _check_misfits(grid: Grid, last_line: float) -> None:
    """Rows of the wrong width may be comments, or a few closing notes. Broken data is an error."""
    width, notes = len(grid.columns), 0
    for line, row in grid.misfits:
        if not filled(row) or (row[0].startswith("#") and not is_value(row[0][1:])):
            continue
        notes += 1
        is_sentence = len(" ".join(row).split()) > 2 * len(row) and not any(map(is_value, row))
        is_remark = len(row) == 1 and not is_value(row[0]) and not re.search(r"\d[,;|\t]", row[0])
        is_note = is_sentence or is_remark or _TOTAL.fullmatch(row[0])
        if line < last_line or notes > _MAX_FOOTER_ROWS or not is_note:
            raise misfit_error(grid.source, line, row, width)


def misfit_error(source: str, line: int, row: Row, width: int) -> InvalidInput:
    advice = "put quotes around a cell that holds the separator, " if len(row) > width else ""
    return InvalidInput(
        f"{source}, line {line}: {counted(len(row), 'cell')} where the table has {width:,}"
        f"{_show([row])}; {advice}mend the line, or see --separator and --skip",
        reason="RAGGED_ROW",
    )


def _is_blank(column: pa.ChunkedArray) -> bool:
    return not pc.max(pc.binary_length(column)).as_py()


def _show(rows: Sequence[Row]) -> str:
    return f" ({quoted(' | '.join(filter(None, rows[0])))}{', …' if len(rows) > 1 else ''})"
