"""The one reader of users' tables.

    reader      picks the format
    files       opens, measures, decompresses and decodes
    typed       reads Parquet, DataFrames and the result of a query, which `sql` runs
    records     reads JSON, ARFF and LIBSVM
    delimited   parses CSV and the like into text cells, as `sheets` does workbooks
    layout      finds the header and the data rows among those cells, as `baskets` does lists
    table       holds the result, and converts a column to `numbers`, `times` or codes on request

The reader is imported on first use, because servers import `missing` and must not load pyarrow.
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
