"""Reads one sheet of a workbook (xlsx, xls, ods), as the text that its cells show."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.options import ReadOptions
from nearkin_common.tables import limits
from nearkin_common.tables.baskets import are_baskets, basket_table
from nearkin_common.tables.files import Opened
from nearkin_common.tables.layout import SAMPLE_ROWS, Body, find_layout, to_table
from nearkin_common.tables.table import Table

_PROGRAM = Path(__file__).with_name("workbook.py")
_PROGRAM_BYTES = 128 * 2**20  # for Python and the libraries


def read_sheet(
    file: Opened, options: ReadOptions, expected: Sequence[str], baskets: bool | None
) -> Table:
    sheet, skip = _sheet(file, options), options.skip or 0
    if "sheets" in sheet:
        raise InvalidInput(
            f"{file.name} has the sheets {listed(sheet['sheets'])}; choose one with --sheet",
            reason="AMBIGUOUS_FILE",
        )
    rows = sheet["rows"][skip:]
    limits.check_shape(file.name, len(rows), len(rows[0]) if rows else 0)
    if baskets or (baskets is None and are_baskets(rows[:SAMPLE_ROWS], expected)):
        return basket_table(file.name, enumerate(rows, skip + 1), options, expected, "row")
    layout = find_layout(file.name, rows[:SAMPLE_ROWS], options, expected)
    del rows[: layout.first_data_row]
    columns = [
        pa.chunked_array([[row[i] for row in rows]], pa.string()) for i in range(layout.width)
    ]
    lines = np.arange(len(rows), dtype=np.int32) + skip + layout.first_data_row + 1
    body = Body(file.name, columns, lines, unit="row")
    return to_table(body, layout, options, f"in sheet {quoted(sheet['name'])}")


def _sheet(file: Opened, options: ReadOptions) -> Any:
    memory = limits.room(file.stored) + _PROGRAM_BYTES
    done = subprocess.run(
        [sys.executable, "-P", _PROGRAM, json.dumps([memory, options.sheet, options.cell_formats])],
        input=b"".join(file.blocks()),
        capture_output=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each of numpy's would reserve memory
        check=False,
    )
    if not done.returncode:
        return json.loads(done.stdout)
    log = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0 or "MemoryError" in log or "capacity overflow" in log:
        raise InvalidInput(
            f"{file.name} is over the limit of {memory:,} bytes of memory for a workbook of its "
            "size. Delete any cell that lies far from the table, or save the sheet as CSV",
            reason="TOO_LARGE",
        )
    cause = log.rpartition("\n")[2].partition(": ")[2]
    raise InvalidInput(f"cannot read {file.name} as a workbook: {cause:.200}")
