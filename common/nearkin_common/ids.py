"""One spelling for an id that a program has written as a float."""

import re
from decimal import Decimal

_AS_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0+|-?[1-9](\.[0-9]+)?e\+[01]?[0-9]")
_MAX_EXACT = 2**53  # a larger float has lost digits
MARKS = (".0", "e+")  # every such spelling has one


def plain_id(text: str) -> str:
    """`17850.0` as `17850`, and `1e+05` as `100000`. All else stays, as `007`, `1.5` and `1E5`."""
    if not _AS_FLOAT.fullmatch(text):
        return text
    if "e" not in text:
        return text.partition(".")[0]
    number = Decimal(text)
    return str(int(number)) if abs(number) < _MAX_EXACT and number == int(number) else text
