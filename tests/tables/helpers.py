"""Files of each format, as bytes."""

import io
import zipfile

import openpyxl
import pyarrow as pa
from pyarrow import parquet


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(merge=None, cells={}, formats={}, **sheets):  # noqa: B006
    """`cells` are further values by their places, and `formats` number formats by column."""
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for column, code in formats.items():
            for cell in sheet[column]:
                cell.number_format = code
        for place, value in cells.items():
            sheet[place] = value
        if merge:
            sheet.merge_cells(merge)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def parquet_of(columns, **options):
    content = io.BytesIO()
    parquet.write_table(pa.table(columns), content, **options)
    return content.getvalue()
