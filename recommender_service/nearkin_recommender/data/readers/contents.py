"""What a column's cells tell of the roles that it can have. Most look at the first rows only."""

import re

import numpy as np

from nearkin.errors import InvalidInput
from nearkin_common.arrays import Doubles
from nearkin_common.tables.lists import parse_list
from nearkin_common.tables.table import Table, key
from nearkin_recommender.data.readers.feedback import USUAL_TOP, values_of

_LEAST_TIME = 1e7  # as seconds, April 1970; far above any usual count
_RECENT = 8e8, 2.2e9  # seconds, from 1995 to 2039
_ROW_NAMES = re.compile(r"column1|unnamed0\d?|index|level0")
_ENOUGH = 10  # rows or repeats, to judge by


def is_row_names(table: Table, i: int) -> bool:
    """Whether this is the unnamed first column that pandas and R write, each time they save."""
    names = table.names[: i + 1] if table.has_header and i < _ENOUGH else [""]
    return all(_ROW_NAMES.fullmatch(key(name)) for name in names)


def is_empty(table: Table, i: int) -> bool:
    return not any(table.head().texts(i)) and not any(table.texts(i))


def holds_values(table: Table, i: int) -> bool:
    """Whether it has nothing but numbers, or yes and no."""
    return _values(table, i) is not None


def holds_ratings(table: Table, i: int) -> bool:
    values = _values(table, i)
    return values is not None and len(values) > 0 and bool(np.abs(values).max() <= USUAL_TOP)


def holds_timestamps(table: Table, i: int) -> bool:
    """Whether its numbers are recent times in seconds or milliseconds. Long ids may look so too."""
    values, (low, high) = _values(table, i), _RECENT
    if values is None or not len(values):
        return False
    return any(low * unit < values.min() and values.max() < high * unit for unit in (1, 1000))


def may_hold_times(table: Table, i: int) -> bool:
    if table.is_numeric(i):
        values = table.numbers(i)
        return bool(2 * (values >= _LEAST_TIME).sum() > np.isfinite(values).sum())
    texts = table.head().texts(i)[:100]
    return 2 * sum(bool(re.search(r"\d[-/. ]\D{0,12}\d", text)) for text in texts) > len(texts)


def may_hold_ids(table: Table, i: int) -> bool:
    """Whether it holds neither measurements, nor dates, nor lists."""
    if table.lists(i) is not None or is_row_names(table, i) or is_empty(table, i):
        return False
    if (values := _values(table, i)) is not None:
        return not (values % 1).any()
    return not table.is_dated(i) and not holds_lists(table, i)


def holds_lists(table: Table, i: int) -> bool:
    """Whether its texts are like ["a", "b"]."""
    sample = [text for text in table.sample(i) if text]
    return bool(sample) and all(parse_list(text) is not None for text in sample)


def never_repeats(table: Table, i: int) -> bool:
    if table.lists(i) is not None:
        return True
    codes, texts = table.codes(i, quietly=True)
    return len(texts) == np.count_nonzero(codes >= 0)


def describes(table: Table, i: int, owner: int) -> bool:
    """Whether it differs between the ids of `owner` and never within one, as a weight does."""
    ids, cells = map(table.head().texts, (owner, i))
    distinct = len(set(ids))
    is_telling = len(ids) - distinct >= _ENOUGH and len(set(cells)) > 1
    return is_telling and len(set(zip(ids, cells, strict=True))) == distinct


def _values(table: Table, i: int) -> Doubles | None:
    try:
        values = values_of(table.head(), i)
    except InvalidInput:
        return None
    return values[~np.isnan(values)]
