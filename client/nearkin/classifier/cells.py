"""One value of a row, however the caller holds it."""

import math
from collections.abc import Iterable
from datetime import date, time
from typing import Any, SupportsFloat

Cell = SupportsFloat | str | date | time | Iterable[SupportsFloat] | None

LARGEST_EXACT = 2**53
_PANDAS_MISSING = ("NAType", "NaTType")


def plain(cell: Any) -> float | str | list[float]:
    """A `Cell` as a number, a text or a vector, with NaN for a missing value."""
    if type(cell) is float or isinstance(cell, str):
        return cell
    kind = type(cell).__name__
    if cell is None or kind in _PANDAS_MISSING:
        return math.nan
    if kind in ("bool", "datetime64") or (isinstance(cell, int) and abs(cell) > LARGEST_EXACT):
        return str(cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    try:
        if isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0:
            return list(map(float, cell.tolist() if hasattr(cell, "tolist") else cell))
        return float(cell)
    except (TypeError, ValueError):  # such as a UUID, in a column that the model may pass over
        return str(cell)


def as_text(cell: float | str | list[float]) -> str:
    """The text that the server reads as it would read `cell`."""
    if isinstance(cell, str | list):
        return str(cell)
    return "" if math.isnan(cell) else repr(cell).removesuffix(".0")


def add_cells(
    message: Any, names: Iterable[str], cells: Iterable[float | str | list[float]]
) -> None:
    """Put plain cells in the `features` of a request or an example."""
    for name, cell in zip(names, cells, strict=True):
        if isinstance(cell, str):
            message.features.add(name=name, text=cell)
        elif isinstance(cell, list):
            message.features.add(name=name, vector={"values": cell})
        else:
            message.features.add(name=name, number=cell)
