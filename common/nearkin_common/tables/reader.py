"""Reads a table from a file, a query or a DataFrame. A file's first bytes decide its format."""

import os
import uuid
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa
from pyarrow import parquet

from nearkin.errors import InvalidInput, listed
from nearkin.options import ReadOptions
from nearkin.progress import progress
from nearkin_common.tables import files, limits, sql
from nearkin_common.tables.delimited import read_delimited
from nearkin_common.tables.numbers import MARKS
from nearkin_common.tables.sheets import read_sheet
from nearkin_common.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

STDIN = "-"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_table(
    source: "files.File | str | pd.DataFrame",
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    expected_names: Sequence[str] = (),
) -> Table:
    """Read a table, detecting whatever `options` leave open. An ambiguous file is an error.

    A first row that holds `expected_names` is always taken as the header.
    """
    if options.decimal not in (None, *MARKS):
        raise InvalidInput("--decimal must be '.' or ','")
    if not 0 <= (options.skip or 0) <= limits.MAX_ROWS:
        raise InvalidInput(f"--skip must be from 0 to {limits.MAX_ROWS:,}")
    if sql.is_database(source):
        with progress("Running the query"):
            name, header, columns = sql.read_query(source, options.query)
        return Table(name, [*map(_to_basic_type, columns)], header, options, "as given")
    if options.query is not None:
        raise InvalidInput("--query needs a database's URL as the data, such as sqlite:///shop.db")
    if isinstance(source, str | os.PathLike):
        source = Path("/dev/stdin" if source == STDIN else source)
    if isinstance(source, files.File):
        with progress(f"Reading {source.name}"):
            return _read_file(source, options, expected_names)
    if not hasattr(source, "columns"):
        raise InvalidInput(f"a table is a path or a DataFrame, not {type(source).__name__}")
    return _read_frame(source, options)


def _read_file(file: files.File, options: ReadOptions, expected: Sequence[str]) -> Table:
    with files.opened(file) as stream:
        start = files.peek(stream)
        if start.startswith(b"PAR1\x15"):
            return _read_parquet(stream, file.name, options)
        if start.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(stream)
            if not files.is_workbook(archive):
                return _read_file(_member(archive, file, options.sheet), options, expected)
            size = sum(member.file_size for member in archive.infolist())
            limits.check_limit(file.name, "bytes in a workbook", size, limits.MAX_WORKBOOK_BYTES)
            stream.seek(0)
        elif not start.startswith(_OLD_EXCEL):
            text = files.TextFile(stream, file.name, options.encoding)
            return read_delimited(text, options, expected)
        return read_sheet(stream, file.name, options, expected)


def _member(archive: zipfile.ZipFile, file: files.File, name: str | None) -> zipfile.Path:
    """The file named, or the only one in `archive`."""
    if isinstance(file, zipfile.Path):
        raise InvalidInput(f"{file.name} is an archive within an archive; unpack it first")
    members = files.members(archive)
    found = [member for member in members if len(members) == 1 or name in (member.name, member.at)]
    if len(found) != 1:
        names = listed([member.at for member in members])
        advice = f"holds {names}; choose one with --sheet" if members else "holds no table"
        raise InvalidInput(f"{file.name} {advice}", reason="AMBIGUOUS_FILE")
    return found[0]


def _read_parquet(stream: IO[bytes], source: str, options: ReadOptions) -> Table:
    try:
        file = parquet.ParquetFile(stream, pre_buffer=False)
        metadata = file.metadata
        limits.check_shape(source, metadata.num_rows, metadata.num_columns)
        sizes = (metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        limits.check_size(source, sum(sizes))
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        table = file.read(names, use_threads=False)
        columns = list(map(_to_basic_type, table.columns))
    except pa.ArrowException as error:
        raise InvalidInput(f"cannot read {source} as Parquet: {error}") from error
    return Table(source, columns, table.column_names, options, "as Parquet")


def _read_frame(frame: "pd.DataFrame", options: ReadOptions) -> Table:
    source = "the DataFrame"
    limits.check_shape(source, *frame.shape)
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    columns = []
    for _, series in frame.items():
        try:
            columns.append(_from_series(series))
        except (pa.ArrowException, OverflowError):  # values of several types, or intervals
            columns.append(_from_series(series.astype("str")))
    is_numbered = list(map(repr, frame.columns)) == list(map(repr, range(len(columns))))
    return Table(
        source, columns, None if is_numbered else list(map(str, frame.columns)), options, "as given"
    )


def _from_series(series: "pd.Series") -> pa.ChunkedArray:
    column = pa.array(series, from_pandas=True)
    return _to_basic_type(
        column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    )


def _to_basic_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` in a type that Arrow's compute functions support."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type in (pa.uuid(), pa.binary(16)):
        cells = (
            cell and str(uuid.UUID(bytes=cell)) for cell in column.cast(pa.binary(16)).to_pylist()
        )
        return pa.chunked_array([pa.array(cells, pa.string())])
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
