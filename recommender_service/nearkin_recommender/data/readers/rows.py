"""Takes ids, values and times out of a table whose columns' roles are known."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin_common.arrays import Doubles, Flags, Ints
from nearkin_common.tables.missing import MISSING
from nearkin_common.tables.table import Table
from nearkin_recommender.data.events import (
    MAX_VALUE,
    PURCHASE,
    RATING,
    ROW,
    TYPES,
    Kinds,
    order_code,
)
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.interactions import Interactions, with_types
from nearkin_recommender.data.readers.feedback import Spread, values_of
from nearkin_recommender.data.readers.roles import Roles
from nearkin_recommender.data.readers.types import NO_KIND, kinds_of
from nearkin_recommender.data.vocabulary import Vocabulary, are_whole_numbers

Gaps = dict[str, tuple[int, str]]  # for each lack, how many rows have it and where the first is


class Taken(NamedTuple):
    rows: Interactions  # those that have a user, an item and a value
    gaps: Gaps
    spread: Spread | None  # of the ratings alone, where the rows have types
    oldest: int | None  # the earliest time
    types: Counter[str]  # how many rows name each
    kept: Flags  # for each row of the table


def apply_roles(table: Table, roles: Roles, undated: str = "the oldest") -> Taken:
    users, user_ids = optional_ids_of(table, roles.user)
    items, item_ids = table.ids(roles.item)
    orders, order_ids = np.full(len(table), -1, np.int32), list[str]()
    if roles.order is not None:
        orders, order_ids = optional_ids_of(table, roles.order)
        users = _shared(users, users < 0, orders)
    kinds, types = _kinds(table, roles)
    values, spread = _values(table, roles, kinds)
    found: Gaps = {}

    def note(gaps: NDArray[np.bool_], i: int, what: str) -> None:
        if gaps.any():
            found[what] = int(gaps.sum()), table.where(int(gaps.argmax()), i)

    keep = np.ones(len(table), bool)
    for role, i, gaps in [
        ("user", roles.user, users < 0),
        ("item", roles.item, items < 0),
        ("type", roles.event or 0, kinds == NO_KIND),
        ("value", roles.rating or roles.value or roles.event or 0, np.isnan(values)),
    ]:
        note(gaps & keep, i, f"skipped for having no {role}")
        keep &= ~gaps

    times, oldest = np.full(len(table), NO_TIME), None
    if roles.time is not None:
        seconds = table.times(roles.time)
        if order_ids:
            seconds = _shared(seconds, np.isnan(seconds), orders)
        lacking = np.isnan(seconds)
        note(lacking & keep, roles.time, f"with no time, taken as {undated}")
        np.copyto(times, seconds, casting="unsafe", where=~lacking)
        oldest = None if lacking.all() else int(np.nanmin(seconds))
    codes = np.array([*map(order_code, order_ids), 0], np.int32)[orders]
    rows = Interactions(
        user_ids, item_ids, users, items, values, times, kinds, codes, types=types
    ).take(keep)
    counts = np.bincount(rows.kinds).tolist() if roles.is_typed else []
    named = +Counter(dict(zip(types, counts, strict=False)))
    return Taken(rows, found, spread, oldest, named, keep)


def _shared(cells: NDArray[Any], empty: NDArray[np.bool_], orders: Ints) -> NDArray[Any]:
    """An order's field holds for its lines that lack it, unless its other lines disagree."""
    lacking = np.flatnonzero(empty & (orders >= 0))
    if not len(lacking):
        return cells
    low, high = np.full((2, orders.max() + 2), [[np.inf], [-np.inf]])
    np.minimum.at(low, orders[~empty], cells[~empty].astype(float))
    np.maximum.at(high, orders[~empty], cells[~empty].astype(float))
    lacking = lacking[(low == high)[orders[lacking]]]
    cells[lacking] = low[orders[lacking]]
    return cells


def _kinds(table: Table, roles: Roles) -> tuple[Kinds, tuple[str, ...]]:
    if roles.event is not None:
        return kinds_of(table, roles.event)
    types = with_types(TYPES, filter(None, [roles.named_type]))
    kind = types.index(roles.named_type) if roles.named_type else ROW
    return np.full(len(table), kind, np.uint8), types


def optional_ids_of(table: Table, i: int) -> tuple[NDArray[np.int32], list[str]]:
    """`Table.ids` for customers and orders, which exports also leave out by writing NULL or NaN.

    Among ids that are no numbers, a word such as `nan` may be somebody's name.
    """
    codes, ids = table.ids(i)
    words = {text for text in ids if len(text) < 8 and text.lower() in MISSING}
    if words and not are_whole_numbers(text for text in ids if text not in words):
        words &= {"NULL", "\\N"}
    if not words or len(words) == len(ids):
        return codes, ids
    kept = Vocabulary(text for text in ids if text not in words)
    return kept.encode([*ids, ""])[codes], [*kept]


def _values(table: Table, roles: Roles, kinds: Kinds) -> tuple[NDArray[np.float32], Spread | None]:
    """An event that has a type and no quantity counts once, but a rating needs its value."""
    if roles.value is None and not roles.is_typed:
        return np.ones(len(table), np.float32), None
    values = _numbers(table, roles.value)
    if not roles.is_typed:
        return values.astype(np.float32), Spread.of(table, roles.value or 0, values)
    ratings = values if roles.rating is None else _numbers(table, roles.rating)
    ratings = np.where(kinds == RATING, ratings, np.nan)
    values[np.isnan(values) | ((values == 0) & (kinds != PURCHASE))] = 1
    values = np.where(kinds == RATING, ratings, values)
    return values.astype(np.float32), Spread.of(table, roles.rating or roles.value or 0, ratings)


def _numbers(table: Table, i: int | None) -> Doubles:
    if i is None:
        return np.full(len(table), np.nan)
    values = values_of(table, i)
    table.refuse(i, np.abs(values) > MAX_VALUE, f"the value is over the limit of {MAX_VALUE:g}")
    return values
