"""The one reader of users' tables.

    files -> delimited | sheets | typed -> layout -> Table -> numbers, times

The reader is imported on first use, so that `ReadOptions` and `missing` stay cheap to import.
"""

import importlib
from typing import TYPE_CHECKING

from nearkin.options import ReadOptions

if TYPE_CHECKING:
    from nearkin_common.tables.reader import read_table
    from nearkin_common.tables.table import Table

__all__ = ["ReadOptions", "Table", "read_table"]


def __getattr__(name: str) -> object:
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.reader"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
