"""Where ratings come from: a name, a folder, an archive, a file, a folder of parts or a DataFrame.

    named, folders -> parts -> roles -> rows -> survey (feedback, catalog) -> assemble -> Ratings

The loader is imported on first use, so that `options` and `assemble` need no table reader.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nearkin_recommender.data.readers.load import load_ratings

__all__ = ["load_ratings"]


def __getattr__(name: str) -> object:
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.load"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
