"""Reads sources whose columns have names and types already: Parquet files and DataFrames."""

from typing import IO, TYPE_CHECKING

import pyarrow as pa
from pyarrow import parquet

from nearkin.errors import InvalidInput
from nearkin.options import ReadOptions
from nearkin_common.tables import limits
from nearkin_common.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd


def read_parquet(stream: IO[bytes], source: str, options: ReadOptions) -> Table:
    try:
        file = parquet.ParquetFile(stream, pre_buffer=False)
        about = file.metadata
        limits.check_shape(source, about.num_rows, about.num_columns)
        sizes = (about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        limits.check_size(source, sum(sizes))
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        table = file.read(names, use_threads=False)
        columns = list(map(_plain, table.columns))
    except pa.ArrowException as error:
        raise InvalidInput(f"cannot read {source} as Parquet: {error}") from error
    return Table(source, columns, table.column_names, options, "as Parquet")


def read_frame(frame: "pd.DataFrame", options: ReadOptions) -> Table:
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
    return _plain(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` in a type that Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
