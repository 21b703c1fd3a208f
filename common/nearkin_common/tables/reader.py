"""Tells what kind of source a table is in, and hands it to the reader of that kind."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nearkin.errors import InvalidInput, listed
from nearkin.options import ReadOptions
from nearkin.progress import progress
from nearkin_common.tables import files, limits
from nearkin_common.tables.delimited import read_delimited
from nearkin_common.tables.numbers import MARKS
from nearkin_common.tables.sheets import read_sheet
from nearkin_common.tables.table import Table
from nearkin_common.tables.typed import read_frame, read_parquet

if TYPE_CHECKING:
    import pandas as pd

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_table(
    source: "files.File | str | pd.DataFrame",
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    expected_names: Sequence[str] = (),
) -> Table:
    """Read a table, deciding whatever `options` leave open; or say what stands in the way.

    A first row that holds `expected_names` is a header, however little else there is to go by.
    """
    if options.decimal not in (None, *MARKS):
        raise InvalidInput("--decimal must be '.' or ','")
    if not 0 <= (options.skip or 0) <= limits.MAX_ROWS:
        raise InvalidInput(f"--skip must be from 0 to {limits.MAX_ROWS:,}")
    if isinstance(source, str | os.PathLike):
        source = Path(source)
    if isinstance(source, files.File):
        with progress(f"Reading {source.name}"):
            return _read_file(source, options, expected_names)
    if not hasattr(source, "columns"):
        raise InvalidInput(f"a table is a path or a DataFrame, not {type(source).__name__}")
    return read_frame(source, options)


def _read_file(file: files.File, options: ReadOptions, expected: Sequence[str]) -> Table:
    with files.opened(file) as stream:
        start = files.peek(stream)
        if start.startswith(b"PAR1\x15"):
            return read_parquet(stream, file.name, options)
        if start.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(stream)
            if not files.is_workbook(archive):
                return _read_file(_member(archive, file, options.sheet), options, expected)
            size = sum(member.file_size for member in archive.infolist())
            limits.check_limit(file.name, "bytes in a workbook", size, limits.MAX_WORKBOOK_BYTES)
            stream.seek(0)
        elif not start.startswith(_OLD_EXCEL):
            return read_delimited(stream, file.name, options, expected)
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
