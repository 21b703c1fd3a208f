"""Reads lines of any length, each a list of items, perhaps after the user who has them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from nearkin.errors import InvalidInput
from nearkin.options import ReadOptions
from nearkin_common.tables.layout import SAMPLE_ROWS, Row, is_value
from nearkin_common.tables.table import Table, counted, key

_NUMBERED = re.compile(r"(items?|products?)\d*")  # the keys of Item 1, Item 2 and Item(s)
_REMARK = re.compile(r"#(?!\w)|```|sep=")
_MAX_TITLES = 5
_MANY_LINES = 50  # among so many baskets, some begin with the same item


def are_baskets(rows: Sequence[Row], expected: Sequence[str]) -> bool:
    """Whether the first `rows` of a file are lists, and not a table that has broken rows."""
    rows = [_trimmed(row) for _, row in _without_titles(enumerate(rows))]
    rows = rows[1:] if _has_header(rows) else rows
    lengths = Counter(map(len, rows))
    if len(lengths) < 3 or max(lengths.values()) > 0.8 * len(rows):
        return False
    if not all(map(all, rows[1:])) or _named(rows[0], expected) > 1:
        return False
    places = defaultdict(set)
    for row in rows:
        for place, cell in enumerate(row):
            places[cell].add(place)
    if sum(len(own) > 1 for own in places.values()) < 2:  # each column has its own values
        return False
    cells = [cell for row in rows for cell in row[1:]]
    numbers = sum(map(is_value, cells)) / len(cells)
    if numbers > 0.98:  # four may be a user, an item, a rating and a time
        return max(lengths) > 4
    # Some items may be numbers, but not as the ratings after titles that hold commas are.
    at_ends = sum(is_value(row[-1]) for row in rows) / len(rows)
    return numbers < 0.05 or (len(lengths) > 4 and abs(at_ends - numbers) < 0.15)


def basket_table(
    source: str,
    numbered: Iterable[tuple[int, Row]],
    options: ReadOptions,
    expected: Sequence[str],
    unit: str = "line",
) -> Table:
    """A column `items` of lists, and before it `user` if the lines begin with one."""
    filled = [(line, row) for line, row in numbered if any(row)]
    found = _without_titles(filled)
    if not found:
        raise InvalidInput(f"{source} is empty", reason="EMPTY_TABLE")
    first, titles = _trimmed(found[0][1]), len(filled) - len(found)
    is_header = _has_header([row for _, row in found[:2]]) or _named(first, expected) == len(first)
    if is_header if options.header is None else options.header:
        del found[0]
    rows = [[*filter(None, row)] for _, row in found]
    columns = {}
    notes = [f"skipped {counted(titles, unit)} of titles or notes"] * bool(titles)
    if all(row[0] == str(len(row) - 1) for row in rows):
        notes.append("each line begins with the number of its items")
        rows = [row[1:] for row in rows]
    elif _begin_with_users(rows):
        notes.append("each line begins with its user")
        columns["user"] = pa.array([row.pop(0) for row in rows], pa.string())
    columns["items"] = pa.array(rows, pa.list_(pa.string()))
    lines = np.array([line for line, _ in found], np.int32)
    chunked = [pa.chunked_array([column]) for column in columns.values()]
    return Table(source, chunked, [*columns], options, "as baskets", notes, lines, unit)


def _without_titles(numbered: Iterable[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """Without comments, or first lines that stand apart and share nothing with the rest."""
    found = [(line, row) for line, row in numbered if any(row) and not _REMARK.match(row[0])]
    head = found[:SAMPLE_ROWS]
    gaps = [n for n in range(1, len(head)) if head[n][0] > head[n - 1][0] + 1]
    if gaps and gaps[0] <= _MAX_TITLES and gaps[0] + 1 not in gaps:
        above, below = (
            {c for _, row in part for c in row if c} for part in (head[: gaps[0]], head[gaps[0] :])
        )
        return found[gaps[0] :] if above.isdisjoint(below) else found
    return found


def _begin_with_users(rows: Sequence[Row]) -> bool:
    """Whether the first cells are no items: they occur nowhere else, or never repeat."""
    firsts = [row[0] for row in rows[:SAMPLE_ROWS]]
    if len(firsts) < 3 or 2 * sum(len(row) == 1 for row in rows) > len(rows):
        return False
    if set(firsts).isdisjoint(cell for row in rows[:SAMPLE_ROWS] for cell in row[1:]):
        return True
    counts_up = any(firsts == [*map(str, range(n, n + len(firsts)))] for n in (0, 1))
    return counts_up or len(set(firsts)) == len(firsts) >= _MANY_LINES


def _has_header(rows: Sequence[Row]) -> bool:
    """Whether the first is like `Item 1, Item 2, Item 3`, or is pandas's `0, 1, 2` above words."""
    if len(rows) < 2:
        return False
    names = [*filter(None, rows[0])]
    if names == [*map(str, range(len(names)))]:
        return not all(map(is_value, filter(None, rows[1])))
    numbers = [re.sub(r"\D", "", name) for name in names[1:]]
    counts_up = any(numbers == [*map(str, range(n, n + len(numbers)))] for n in (1, 2))
    are_numbered = all(_NUMBERED.fullmatch(key(name)) for name in names[1:] or names)
    return are_numbered and (counts_up or numbers == [""])


def _named(row: Row, expected: Sequence[str]) -> int:
    return len({*map(key, row)} & {*map(key, expected)})


def _trimmed(row: Row) -> Row:
    """Without the empty cells that a spreadsheet pads it with."""
    return row[: max((place for place, cell in enumerate(row, 1) if cell), default=0)]
