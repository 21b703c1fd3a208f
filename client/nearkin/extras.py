"""Names the optional extra to install, where an import fails for lack of it."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from nearkin.errors import Unsupported


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra. Also works as a decorator."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Unsupported(
            f"this needs Nearkin's '{extra}' extra ({error.name} is not installed); "
            f"in the Nearkin checkout, run: pip install '.[{extra}]'",
            reason="MISSING_EXTRA",
        ) from error


def require(module: str, extra: str = "server") -> ModuleType:
    with needing(extra):
        return importlib.import_module(module)
