"""Reads Parquet, DataFrames and queries, whose columns have names and types already."""

import uuid
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from nearkin.errors import InvalidInput
from nearkin.options import ReadOptions
from nearkin_common.tables import limits, sql
from nearkin_common.tables.files import Opened
from nearkin_common.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

_BATCH_ROWS = 2**20
_ROW_BYTES = 32  # of memory that using a row takes, however narrow it is


def read_parquet(file: Opened, options: ReadOptions) -> Table:
    try:
        table = _decoded(file)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()  # into columns such as user.id
        columns = list(map(_to_basic_type, table.columns))
        for column in columns:
            column.validate(full=True)  # nothing else checks that texts are UTF-8
    except (pa.ArrowException, UnicodeError) as error:
        raise InvalidInput(f"cannot read {file.name} as Parquet: {error}") from error
    return Table(file.name, columns, table.column_names, options, "as Parquet")


def read_query(url: str, options: ReadOptions) -> Table:
    source, header, columns = sql.read_query(url, options.query)
    return Table(source, [*map(_to_basic_type, columns)], header, options, "as given")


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


def _decoded(file: Opened) -> pa.Table:
    """A Parquet file's table. The footer tells the size of all but texts that repeat, so those
    stay in their dictionaries until they have been measured."""
    plain = parquet.ParquetFile(file.stream)
    metadata = plain.metadata
    limits.check_shape(file.name, metadata.num_rows, metadata.num_columns)
    size, least, longest = 0, _ROW_BYTES * metadata.num_rows, 0
    texts = {leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for leaf, chunk in zip(metadata.schema, map(group.column, range(group.num_columns))):  # noqa: B905
            width = leaf.length or (8 if leaf.physical_type in ("INT64", "DOUBLE") else 4)
            least += max(chunk.total_uncompressed_size, chunk.num_values * width)
            if any(name.startswith("DELTA") for name in chunk.encodings):
                texts.discard(leaf.path)  # Arrow makes no dictionary of these
            if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each text may repeat the one before
                longest = max(longest, chunk.total_uncompressed_size)
    file.check_size(least)

    schema = pa.schema(f for f in plain.schema_arrow if not f.name.startswith("__index_level_"))
    packed = parquet.ParquetFile(file.stream, read_dictionary=[*texts], pre_buffer=False)
    rows = min(_BATCH_ROWS, limits.room(file.stored) // (longest + 1) + 1)
    batches = []
    for batch in packed.iter_batches(rows, columns=schema.names, use_threads=False):
        file.check_size(size := size + sum(map(_decoded_size, batch.columns)))
        batches.append(batch)
    return pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)


def _decoded_size(cells: pa.Array) -> int:
    if pa.types.is_struct(cells.type):
        return sum(map(_decoded_size, cells.flatten()))
    if pa.types.is_nested(cells.type):
        return _decoded_size(cells.values)
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    return int(cells.nbytes)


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
        cells = column.cast(pa.binary(16)).to_pylist()
        if column.type == pa.uuid() or not all(map(_is_printable, filter(None, cells))):
            cells = [cell and str(uuid.UUID(bytes=cell)) for cell in cells]
        return pa.chunked_array([pa.array(cells, pa.string())])
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def _is_printable(cell: bytes) -> bool:
    return cell.isascii() and cell.decode().isprintable()
