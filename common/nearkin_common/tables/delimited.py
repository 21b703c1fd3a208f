"""Reads text whose cells are parted by a separator. Arrow parses it, a block at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from nearkin.errors import InvalidInput
from nearkin.options import ReadOptions
from nearkin_common.tables import limits
from nearkin_common.tables.dialect import Dialect, find_dialect
from nearkin_common.tables.grid import Grid, misfit_error, to_table
from nearkin_common.tables.layout import SAMPLE_ROWS, Row, find_layout, key
from nearkin_common.tables.table import Table
from nearkin_common.tables.text import Text

_OTHER_KINDS = {"JSON": rb'[\s\[]*\{\s*"', "HTML or XML": rb"(?i)\s*<(!doctype|html|\?xml)"}
_MAX_MISFITS = 10_000
_SAMPLE_BYTES = 2**18
_THREADS = min(pa.cpu_count(), 4)


class StrayQuote(InvalidInput):
    """A cell starts with a quote, but is not a quoted cell."""


def read_delimited(
    stream: IO[bytes], source: str, options: ReadOptions, expected: Sequence[str]
) -> Table:
    text = Text(stream, source, options.encoding)
    sample = _sample(_after(text, options.skip or 0))
    for kind, start in _OTHER_KINDS.items():
        if re.match(start, sample):
            raise InvalidInput(f"{source} is {kind}, not a table; save it as CSV or Parquet")
    is_one_column = [key(sample.partition(b"\n")[0].decode())] == list(map(key, expected))
    dialect = find_dialect(sample, options.separator or ("tab" if is_one_column else None))
    try:
        return _read(text, sample, dialect, options, expected)
    except StrayQuote:
        if dialect.separator in ",; ":
            raise
    # Files with tabs or '::' often know no quoting, and hold titles such as "Heroes" (1977).
    return _read(text, sample, replace(dialect, quotes=False), options, expected)


def _after(blocks: Iterable[bytes], lines: int) -> Iterator[bytes]:
    for block in blocks:
        if lines:
            *skipped, block = block.split(b"\n", lines)
            lines -= len(skipped)
        if block:
            yield block


def _sample(blocks: Iterable[bytes]) -> bytes:
    """The first lines: at least twenty, and more if they are short."""
    lines = b"".join(islice(blocks, 2)).split(b"\n", SAMPLE_ROWS)[:-1]
    enough = np.searchsorted(np.cumsum([len(line) for line in lines]), _SAMPLE_BYTES)
    return b"".join(line + b"\n" for line in lines[: max(int(enough), 20)])


def _read(
    text: Text, sample: bytes, dialect: Dialect, options: ReadOptions, expected: Sequence[str]
) -> Table:
    sample = dialect.plain(sample)
    numbered = list(dialect.rows(sample))
    starts = [*(start for start, _ in numbered), sample.count(b"\n")]
    rows = [row for _, row in numbered]
    limits.check_shape(text.source, 0, max(map(len, rows), default=0))
    layout = find_layout(text.source, rows, options.header, options.skip, expected)
    grid = _grid(text, dialect, layout.width, (options.skip or 0) + starts[layout.first_row])
    form = f"separated by {dialect.name}" if layout.width > 1 else "as text"
    if text.encoding == "cp1252":  # any other single-byte encoding would pass for it
        form += ", read as Windows-1252"
    return to_table(grid, layout, rows[: layout.start], options, form)


def _grid(text: Text, dialect: Dialect, width: int, above: int) -> Grid:
    """All the rows that follow the first `above` lines."""
    parts, lines, misfits = [], [np.empty(0, np.int32)], []
    pieces = _whole_rows(text, dialect, above)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(pieces, 2 * _THREADS)):
            jobs = [pool.submit(_parse, text.source, dialect, width, *piece) for piece in batch]
            for part, starts, odd in (job.result() for job in jobs):
                parts.append(part)
                lines.append(starts)
                misfits += odd
            limits.check_shape(text.source, sum(map(len, lines)), width)
            if len(misfits) >= _MAX_MISFITS:
                raise misfit_error(text.source, *misfits[0], width)
    columns = [pa.chunked_array([part[i] for part in parts], pa.string()) for i in range(width)]
    return Grid(text.source, columns, np.concatenate(lines), misfits=misfits)


def _whole_rows(text: Text, dialect: Dialect, above: int) -> Iterator[tuple[bytes, range]]:
    """Plain text in pieces that end where a row does, each with the numbers of its lines."""
    line, rest = above + 1, b""
    for block in _after(text, above):
        block = rest + block
        plain = dialect.plain(block)
        whole = plain[: dialect.well_quoted(plain)]
        length = whole.count(b"\n")
        if whole:
            yield whole, range(line, line + length)
        line += length
        # What is left has a quoted cell that goes on in the next block, or never ends.
        rest = block.split(b"\n", length)[-1] if len(whole) < len(plain) else b""
        if len(rest) > limits.MAX_ROW_BYTES:
            break
    if rest:
        raise StrayQuote(
            f"{text.source}, line {line}: a cell starts with a quote but does not end with one; "
            'put quotes around the whole cell, and write a quote within it as ""',
            reason="STRAY_QUOTE",
        )


def _parse(
    source: str, dialect: Dialect, width: int, text: bytes, lines: range
) -> tuple[list[pa.Array], NDArray[np.int32], list[tuple[int, Row]]]:
    """The columns of `text`, the line of each row, and the rows of another width."""
    odd: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip" if len(odd) < _MAX_MISFITS else "error"

    def cells(record: str) -> Row:
        return next(dialect.rows(record.encode()))[1]

    names = [str(index) for index in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        record, row = next(iter(odd.items()))
        raise misfit_error(source, lines[record], cells(row), width) from error

    columns = [column.combine_chunks() for column in table.columns]
    starts = np.arange(len(table) + len(odd), dtype=np.int32) + lines.start
    if len(starts) < len(lines):  # some cells hold line breaks
        breaks = np.zeros(len(starts), np.int32)
        breaks[list(odd)] = [row.count("\n") for row in odd.values()]
        fitting = np.delete(np.arange(len(starts)), list(odd))
        breaks[fitting] = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        starts += np.cumsum(breaks, dtype=np.int32) - breaks
    if dialect.delimiter != dialect.separator and dialect.quotes and b'"' in text:
        columns = [
            pc.replace_substring(column, dialect.delimiter, dialect.separator) for column in columns
        ]
    if b" " in text or not text.isascii() or (b"\t" in text and dialect.delimiter != "\t"):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    misfits = [(int(starts[record]), cells(row)) for record, row in odd.items()]
    return columns, np.delete(starts, list(odd)), misfits
