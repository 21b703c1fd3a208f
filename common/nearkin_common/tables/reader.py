"""Reads a table from a file, a query or a DataFrame. A file's first bytes decide its format."""

import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nearkin.errors import InvalidInput, listed
from nearkin.options import ReadOptions
from nearkin.progress import progress
from nearkin_common.tables import files, limits, records, sql, typed
from nearkin_common.tables.delimited import read_delimited
from nearkin_common.tables.numbers import MARKS
from nearkin_common.tables.sheets import read_sheet
from nearkin_common.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

STDIN = "-"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_MARKUP = re.compile(rb"(?i)\s*<(!doctype|html|\?xml)")


def read_table(
    source: "files.File | str | pd.DataFrame",
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    expected_names: Sequence[str] = (),
    baskets: bool | None = False,
) -> Table:
    """Read a table, detecting whatever `options` leave open. An ambiguous file is an error.

    A first row that holds `expected_names` is always taken as the header. `baskets` says whether
    each line of a text or a sheet is a list of items, or with None that it may be.
    """
    if options.decimal not in (None, *MARKS):
        raise InvalidInput("--decimal must be '.' or ','")
    if not 0 <= (options.skip or 0) <= limits.MAX_ROWS:
        raise InvalidInput(f"--skip must be from 0 to {limits.MAX_ROWS:,}")
    if sql.is_database(source):
        with progress("Running the query"):
            return typed.read_query(source, options)
    if options.query is not None:
        raise InvalidInput("--query needs a database's URL as the data, such as sqlite:///shop.db")
    if isinstance(source, str | os.PathLike):
        source = Path("/dev/stdin" if source == STDIN else source)
    if isinstance(source, files.File):
        with progress(f"Reading {source.name}"):
            return _read_file(source, options, expected_names, baskets)
    if not hasattr(source, "columns"):
        raise InvalidInput(f"a table is a path or a DataFrame, not {type(source).__name__}")
    return typed.read_frame(source, options)


def _read_file(
    path: files.File, options: ReadOptions, expected: Sequence[str], baskets: bool | None
) -> Table:
    with files.opened(path) as file:
        start = files.peek(file.stream)
        if start.startswith(b"PAR1\x15"):
            return typed.read_parquet(file, options)
        if start.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(file.stream)
            if not files.is_workbook(archive):
                return _read_file(_member(archive, path, options.sheet), options, expected, baskets)
            size = sum(member.file_size for member in archive.infolist())
            limits.check_limit(file.name, "bytes in a workbook", size, limits.MAX_WORKBOOK_BYTES)
            file.check_size(size)
        elif not start.startswith(_OLD_EXCEL):
            return _read_text(files.TextFile(file, options.encoding), options, expected, baskets)
        return read_sheet(file, options, expected, baskets)


def _read_text(
    text: files.TextFile, options: ReadOptions, expected: Sequence[str], baskets: bool | None
) -> Table:
    start = text.start()
    if _MARKUP.match(start):
        raise InvalidInput(f"{text.source} is HTML or XML, not a table; save it as CSV or Parquet")
    for pattern, read in records.FORMATS.items():
        if pattern.match(start) and options.separator is None:
            return read(text, options, expected)
    return read_delimited(text, options, expected, baskets)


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
