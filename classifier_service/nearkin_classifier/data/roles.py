"""Working out which column is the label, and which columns are ids."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from nearkin.errors import InvalidInput, listed
from nearkin_classifier.encoders.base import Column, EmbeddedFeature
from nearkin_common.tables import Table

_LABEL_NAMES = (  # a name of the first kind outranks one of the second
    ("label", "labels", "target", "class label"),
    ("class", "class name", "species", "outcome", "diagnosis", "survived", "churn", "variety"),
)
_WEAK_LABEL_NAMES = ("quality", "y")  # these count only for a column with few values
_ID_WORDS = {"id", "uuid", "guid", "rowid", "rownames", "rownum"}
_COUNTER_WORDS = {"index", "idx", "row", "no", "nr", "num", "number", "key", "serial", "unnamed"}
_FEW_ROWS = 20  # below this, a column's values say too little about its role
_FEW_CLASSES = 30
_LISTED = 100  # candidates for the label


class LabelGuess(NamedTuple):
    position: int
    why: str


def named_label(table: Table, taken: Collection[int | None]) -> LabelGuess | None:
    """The column, not `taken`, whose name says that it is the label."""
    for names in _LABEL_NAMES:
        named = [p for name in names if (p := table.find([name])) is not None and p not in taken]
        if len(named) > 1:
            raise _ambiguous(table, named)
        if named:
            return LabelGuess(named[0], "by its name")
    return None


def likely_label(table: Table, columns: dict[int, Column]) -> LabelGuess:
    """The label among `columns`, where a person could tell it; else an error that asks for it."""
    counts = {p: count for p, column in columns.items() if (count := _class_count(column))}
    first, last = min(columns), max(columns)
    if table.declared.get(last) == "class":
        return LabelGuess(last, "the last attribute")
    if table.find(_WEAK_LABEL_NAMES) == last and last in counts:
        return LabelGuess(last, "by its name")
    texts = [position for position in counts if not columns[position].feature.is_numeric]
    if texts == [last] or (texts == [first] and last not in counts):
        return LabelGuess(texts[0], "the only column of text that could be one")
    if list(counts) in ([first], [last]):
        return LabelGuess(min(counts), "the only column with few values")
    others = [count for position, count in counts.items() if position != last]
    if not table.has_header and last in counts and counts[last] < min(others):
        return LabelGuess(last, "the last column, and the one with the fewest values")
    raise _ambiguous(table, sorted(counts, key=lambda position: position not in (first, last)))


def _ambiguous(table: Table, candidates: list[int]) -> InvalidInput:
    hint = "no column has only a few different values"
    if candidates and table.has_header:
        hint = f"it could be {listed([table.names[position] for position in candidates], _LISTED)}"
    elif candidates:
        hint = f"it could be column {', '.join(str(p + 1) for p in candidates[:_LISTED])}"
    return InvalidInput(
        f"{table.source}: cannot tell which column is the label; {hint}. Give its name or "
        "position with --label",
        reason="AMBIGUOUS_LABEL",
    )


def is_overflow(table: Table, position: int, column: Column) -> bool:
    """Whether the column has no name and few cells, as where some texts spill over their commas."""
    blanks = f"column{position + 1}", f"Unnamed: {position}"  # ours, and pandas's
    is_unnamed = table.has_header and table.names[position] in blanks
    return is_unnamed and bool(np.isnan(column.values).mean() > 0.8)


def why_id(table: Table, position: int, column: Column) -> str | None:
    """Why the column looks like an id or a row counter, or None if it does not."""
    if isinstance(column.feature, EmbeddedFeature):
        return None
    known = column.values[~np.isnan(column.values)]
    name = table.names[position]
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if len(known) < 2 or (column.feature.is_numeric and (known % 1).any()):
        return None
    distinct_share = column.distinct_count / len(known)
    is_named_id = bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")
    if is_named_id and (
        distinct_share > 0.5 or (len(words) == 1 and column.distinct_count > _FEW_CLASSES)
    ):
        return "it is an id"
    if not column.feature.is_numeric:
        unnamed = table.has_header and name == "column1"
        if distinct_share > 0.5 and (len(known) >= _FEW_ROWS or (unnamed and distinct_share == 1)):
            return "most of its texts occur only once"
        return None

    if distinct_share < 0.3:  # hours and weekdays count up too, but start again and again
        return None
    is_long, steps = len(known) >= _FEW_ROWS, np.diff(known)
    counting = max((steps == 1).mean(), (steps == -1).mean())
    is_named_counter = table.has_header and (
        name in ("#", "column1") or (bool(words) and words[-1] in _COUNTER_WORDS)
    )
    if (is_long and counting > 0.9) or (
        is_named_counter and (distinct_share == 1 or counting > 0.5)
    ):
        return "it numbers the rows"
    if position == 0 and is_long:
        if distinct_share == 1 and np.ptp(known) == len(known) - 1:
            return "it numbers the rows"
        if not table.has_header and distinct_share > 0.9 and known.min() >= 1_000:
            return "it looks like an id"
    return None


def _class_count(column: Column) -> int:
    """How many classes the column would give as a label, or 0 if it does not look like one."""
    count, rows = column.distinct_count, len(column.values)
    if isinstance(column.feature, EmbeddedFeature):
        return 0
    if not column.feature.is_numeric:
        return count if 2 <= count <= max(rows / 2, _FEW_ROWS) else 0
    is_whole = not (column.values % 1 > 0).any()
    return count if is_whole and 2 <= count <= min(_FEW_CLASSES, max(rows / 2, 2)) else 0
