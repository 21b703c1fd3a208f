"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, $12, 12% and 12 mm."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin_common.tables.missing import MISSING, is_missing

MARKS = (".", ",")
_SPACERS = " '\u00a0\u202f\u2019"  # between groups of digits
_CURRENCY = "[$€£¥]"
_WITH_UNIT = re.compile(
    rf"[-+]?({_CURRENCY}) ?[-+]?[\d.,{_SPACERS}]+"
    rf"|[-+]?[\d.,{_SPACERS}]*\d[{_SPACERS}]?({_CURRENCY}|%|°?[^\W\d_]{{1,8}}(?:/[a-z]+)?|°)"
)


def _pattern(mark: str) -> str:
    groups = rf"[1-9]\d{{0,2}}([{_other(mark)}{_SPACERS}]\d{{3}})+([{mark}]\d*)?"
    return rf"^[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?|{groups})$"


def are_missing(cells: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)))


def are_numbers(cells: pa.Array, mark: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(_without_unit(cells), _pattern(mark)))


def parse_numbers(cells: pa.Array, mark: str) -> NDArray[np.float64]:
    """The numbers in `cells`, where `mark` is the decimal mark; NaN for all else."""
    cells = pc.if_else(are_numbers(cells, mark), _without_unit(cells), "nan")
    cells = pc.replace_substring_regex(cells, f"[{_other(mark)}{_SPACERS}]", "")
    return np.asarray(pc.replace_substring(cells, mark, ".").cast(pa.float64()))


def proven_marks(samples: Iterable[pa.Array]) -> set[str]:
    """The decimal marks that the samples prove. 1,5 proves a comma, but 1,234 proves nothing."""
    proven = set()
    for cells in samples:
        point, comma = (are_numbers(cells, mark) for mark in MARKS)
        if 2 * (point | comma).sum() > (~are_missing(cells)).sum():
            only = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
            if any(only.values()):
                proven.add(max(only, key=only.__getitem__))
    return proven


def unit_of(cells: pa.Array) -> str:
    """The unit or currency sign that most of the first cells carry, if any."""
    first = [cell for cell in cells[:100].to_pylist() if not is_missing(cell)]
    found = filter(None, (_WITH_UNIT.fullmatch(cell[:50]) for cell in first))
    units = Counter(match[1] or match[2] for match in found)
    return next((unit for unit, count in units.items() if 2 * count > len(first)), "")


def _without_unit(cells: pa.Array) -> pa.Array:
    """`cells` without their common unit. A cell that lacks it, as 500 among 5k, becomes empty."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    if not (unit := unit_of(cells)):
        return cells
    bare = pc.replace_substring_regex(
        cells, rf"[{_SPACERS}]?\Q{unit}\E[{_SPACERS}]?", "", max_replacements=1
    )
    return pc.if_else(pc.or_(pc.not_equal(bare, cells), pc.equal(cells, "0")), bare, "")


def _other(mark: str) -> str:
    return "," if mark == "." else "."
