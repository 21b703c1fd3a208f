"""What `evaluate` writes for people: where it may go, and how a number reads."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from nearkin.errors import InvalidInput


def check_output(path: Path | None, data: str, *suffixes: str) -> None:
    """Refuse, before the work starts, a path that cannot be written or may hold the `data`."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InvalidInput(f"{path} is not a file whose name ends in {suffixes[0]}")
    if not path.parent.is_dir():
        raise InvalidInput(f"there is no folder {path.parent} to write {path.name} in")
    with suppress(OSError):  # either may not be there
        if path.samefile(data):
            raise InvalidInput(f"{path} is the data itself; name another file")


def plain(value: object) -> str:
    """5007200 and 0.00005, with no exponent and no rounding noise. None is empty."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if not 1e-9 < abs(value) < 1e16:
        return f"{value:.15g}"
    return np.format_float_positional(float(f"{value:.15g}"), trim="-")
