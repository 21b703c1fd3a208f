"""The limits on one table. Each lies well above real use, and is checked before memory is spent."""

from nearkin.errors import InvalidInput

MAX_BYTES = 8 * 2**30  # after decompression
MAX_ROWS = 200_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 1_000_000_000
MAX_ROW_BYTES = 4 * 2**20
MAX_WORKBOOK_BYTES = 2**30  # after decompression; a sheet is held in memory whole
MAX_EXPANSION = 500  # bytes of memory for each byte of a file
FREE_BYTES = 128 * 2**20  # of memory, which a file may take however small it is


def check_limit(source: str, what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise InvalidInput(f"{source} is over the limit of {limit:,} {what}", reason="TOO_LARGE")


def check_size(source: str, size: int) -> None:
    check_limit(source, "bytes, uncompressed", size, MAX_BYTES)


def check_shape(source: str, rows: int, columns: int) -> None:
    check_limit(source, "columns", columns, MAX_COLUMNS)
    check_limit(source, "rows", rows, MAX_ROWS)
    check_limit(source, "cells", rows * columns, MAX_CELLS)


def room(stored: int) -> int:
    """The bytes of memory that the table of a file of `stored` bytes may take."""
    return max(FREE_BYTES, MAX_EXPANSION * stored)


def check_memory(source: str, needed: int, stored: int) -> None:
    if needed > room(stored):
        raise InvalidInput(
            f"{source} is over the limit of {MAX_EXPANSION} times its size in memory: its "
            f"{stored:,} bytes would take more than {room(stored):,}. If that is meant, save it "
            "as plain CSV, without empty lines",
            reason="TOO_LARGE",
        )
