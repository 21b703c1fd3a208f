"""One spelling for an id, whichever program has written it."""

import re
from decimal import Decimal

MARKS = (".0", "e+", "E-", " ", "'", '="')  # every other spelling has one

_AS_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0+|-?[1-9](\.[0-9]+)?e\+[01]?[0-9]|0E-[0-9]{1,2}")
# As Weka writes it, and as exports keep Excel from taking it for a number or a formula.
_QUOTED = re.compile(r"""'([^']+)'|="([^"']+)"|'([0-9]{3,})|'+([=+@-].*)""")
_MAX_EXACT = 2**53  # a larger float has lost digits


def plain_id(text: str) -> str:
    """`17850.0` as `17850`, `1e+05` as `100000`, and without padding or quotes around it.

    All else stays, as `007`, `1.5` and `1E5`.
    """
    text = text.strip(" ")
    if quoted := _QUOTED.fullmatch(text):
        return plain_id(quoted[quoted.lastindex or 0])
    if not _AS_FLOAT.fullmatch(text):
        return text
    if "e" not in text.lower():
        return text.partition(".")[0]
    number = Decimal(text)
    return str(int(number)) if abs(number) < _MAX_EXACT and number == int(number) else text
