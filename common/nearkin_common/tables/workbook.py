"""A program that writes one sheet of the workbook on its standard input as JSON rows of text.

It runs apart, with its memory capped. A sheet's size is known only once calamine has made room for
all of its cells, and a few bytes can claim billions of them.
"""

import io
import json
import re
import sys
import zipfile
from contextlib import suppress
from typing import Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

# A number format of digits with zeros in front, and text between: 00000, 000-00-0000 or "C"0000.
_PADDING = re.compile(r'(?=.*00)(?:0|[- ]|\\.|"[^"]*")+')
_PADDED_CELL = re.compile(  # in OpenDocument
    rb'office:value-type="float" office:value="\d++"([^>]*+>\s*+<text:p>0\d++</text:p>)'
)
_PADDING_PART = re.compile(r'\\(.)|"([^"]*)"|(.)')


def read(content: bytes, name: str | None, with_formats: bool) -> dict[str, Any]:
    """The sheet's name and rows; or all `sheets`, if it is not clear which is meant."""
    content = _with_shown_zeros(content) if with_formats else content
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    found = _choose(workbook, name)
    if len(found) != 1:
        return {"sheets": workbook.sheet_names}
    sheet = found[0]
    margin = sheet.start[1] if sheet.start else 0  # empty columns on the left
    rows = [[*map(_text, row)] for row in sheet.to_python(skip_empty_area=False)]
    if with_formats and _has_padding(content):
        _pad(rows, content, sheet.name)
    with suppress(MergedCellsNotSupported):  # a cell merged over rows belongs to them all
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1] if left == right else []:
                row[left : left + 1] = rows[top][left : left + 1]
    return {"name": sheet.name, "rows": [row[margin:] for row in rows] if margin else rows}


def _choose(workbook: CalamineWorkbook, name: str | None) -> list[CalamineSheet]:
    """The sheets of this name, or without one those that have a table in them."""
    if name is not None:
        names = [each for each in workbook.sheet_names if each.casefold() == name.casefold()]
        return [_load(workbook, name) for name in names]
    shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [_load(workbook, name) for name in shown]
    used = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    return [sheet for sheet in used if sheet.width > 1 and sheet.height > 1] or used


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _text(cell: object) -> str:
    """A workbook stores 7 as 7.0, which as an id or a label is 7."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _with_shown_zeros(content: bytes) -> bytes:
    """An ods workbook stores what each cell shows, so a number such as 00001 is made a text."""
    with suppress(zipfile.BadZipFile, KeyError):
        archive, changed = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
        cells, count = _PADDED_CELL.subn(
            rb'office:value-type="string"\1', archive.read("content.xml")
        )
        with zipfile.ZipFile(changed, "w") as copy:
            for name in archive.namelist() if count else ():
                copy.writestr(name, cells if name == "content.xml" else archive.read(name))
        return changed.getvalue() if count else content
    return content


def _has_padding(content: bytes) -> bool:
    """Whether it is an xlsx workbook with such a format among its styles."""
    with suppress(zipfile.BadZipFile, KeyError):
        styles = zipfile.ZipFile(io.BytesIO(content)).read("xl/styles.xml").decode(errors="ignore")
        codes = re.findall(r'formatCode="([^"]*)"', styles)
        return any(_PADDING.fullmatch(code.replace("&quot;", '"')) for code in codes)
    return False


def _pad(rows: list[list[str]], content: bytes, name: str) -> None:
    """Give whole numbers their zeros. calamine tells no formats, and openpyxl is much slower."""
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[name]
    sheet.reset_dimensions()
    for row, cells in zip(rows, sheet.iter_rows(), strict=False):
        for column, (text, cell) in enumerate(zip(row, cells, strict=False)):
            if (
                text.isdecimal()
                and cell.data_type == "n"
                and _PADDING.fullmatch(cell.number_format)
            ):
                row[column] = _padded(text, cell.number_format)


def _padded(number: str, code: str) -> str:
    parts = _PADDING_PART.findall(code)
    places = sum(plain == "0" for *_, plain in parts)
    number = number.zfill(places)
    digits = iter([number[: len(number) - places + 1], *number[len(number) - places + 1 :]])
    return "".join(next(digits, "") if part[2] == "0" else "".join(part) for part in parts).strip()


def main() -> None:
    memory, name, with_formats = json.loads(sys.argv[1])
    with suppress(ImportError, ValueError, OSError):  # Windows and macOS may have no such cap
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    sys.stdout.write(json.dumps(read(sys.stdin.buffer.read(), name, with_formats)))


if __name__ == "__main__":
    main()
