"""Reads one sheet of a workbook (xlsx, xls, ods), as the text that its cells show."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.options import ReadOptions
from nearkin_common.tables import limits
from nearkin_common.tables.layout import SAMPLE_ROWS, Body, find_layout, to_table
from nearkin_common.tables.table import Table


def read_sheet(
    stream: IO[bytes], source: str, options: ReadOptions, expected: Sequence[str]
) -> Table:
    try:
        sheet = _choose(CalamineWorkbook.from_filelike(stream), source, options.sheet)
        limits.check_shape(source, sheet.total_height + 1, sheet.total_width + 1)
        cells = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InvalidInput(f"cannot read {source} as a workbook: {error}") from error
    with suppress(MergedCellsNotSupported):  # a cell merged over rows belongs to them all
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            for row in cells[top + 1 : bottom + 1] if left == right else []:
                row[left : left + 1] = cells[top][left : left + 1]
    del cells[: options.skip or 0]
    margin = sheet.start[1] if sheet.start else 0  # empty columns on the left
    head = [[_text(cell) for cell in row[margin:]] for row in cells[:SAMPLE_ROWS]]
    layout = find_layout(source, head, options, expected)
    rows = cells[layout.first_data_row :]
    columns = [
        pa.chunked_array([[_text(row[margin + i]) for row in rows]], pa.string())
        for i in range(layout.width)
    ]
    lines = np.arange(len(rows), dtype=np.int32) + (options.skip or 0) + layout.first_data_row + 1
    body = Body(source, columns, lines, unit="row")
    return to_table(body, layout, options, f"in sheet {quoted(sheet.name)}")


def _choose(workbook: CalamineWorkbook, source: str, name: str | None) -> CalamineSheet:
    """The sheet named, or the only one with a table in it."""
    if name is None:
        shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [_load(workbook, name) for name in shown]
        used = [sheet for sheet in sheets if sheet.height] or sheets[:1]
        found = [sheet for sheet in used if sheet.width > 1 and sheet.height > 1] or used
    else:
        names = [each for each in workbook.sheet_names if each.casefold() == name.casefold()]
        found = [_load(workbook, name) for name in names]
    if len(found) != 1:
        raise InvalidInput(
            f"{source} has the sheets {listed(workbook.sheet_names)}; choose one with --sheet",
            reason="AMBIGUOUS_FILE",
        )
    return found[0]


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _text(cell: object) -> str:
    """A workbook stores 7 as 7.0, which as an id or a label is 7."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
