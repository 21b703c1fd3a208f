"""Writes CSV that a spreadsheet can open safely."""

import csv
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nearkin.errors import InvalidInput

# How a cell begins that gets an apostrophe in front. The table reader takes that one off again.
FORMULA = "'*(?:[\t\r\n]|\\s*(?:[=+@-]|\uff1d|\uff0b|\uff0d|\uff20))"
_FORMULA = re.compile(FORMULA)
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], mode: int = 0o666
) -> None:
    """Write `rows` as they come. A file already at `path` is replaced whole, or not at all.

    A new file gets the permissions `mode`, less the umask.
    """
    try:
        with _replacing(Path(path), mode) as file:
            writer = csv.writer(file)
            writer.writerow(map(_escaped, columns))
            writer.writerows(map(_escaped, row) for row in rows)
    except OSError as error:
        if error.errno is None:  # raised by `rows`, not by the file system
            raise
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from error


def _escaped(cell: object) -> object:
    """`cell`, with an apostrophe in front if a spreadsheet would run it as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


@contextmanager
def _replacing(path: Path, mode: int) -> Iterator[TextIO]:
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".nearkin-{secrets.token_hex(8)}.csv")
    try:
        draft.touch(mode, exist_ok=False)
        with draft.open("w", encoding="utf-8", newline="") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
