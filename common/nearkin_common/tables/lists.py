"""Lists in one cell, as JSON writes them or as pandas does: ["a", "b"] and ['a', 'b']."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

_MAX_LITERAL = 100_000  # characters, as Python's own parser takes much memory
_ERRORS = ValueError, TypeError, SyntaxError, RecursionError, MemoryError


def parse_list(text: str) -> list[Any] | None:
    """None if `text` is no list."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    with suppress(*_ERRORS):
        return list(json.loads(text))
    with suppress(*_ERRORS), warnings.catch_warnings(action="ignore"):
        return list(ast.literal_eval(text)) if len(text) <= _MAX_LITERAL else None
    return None
