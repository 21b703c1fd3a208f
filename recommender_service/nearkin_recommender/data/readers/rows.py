"""Takes ids, values and times out of a table whose columns' roles are known."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput
from nearkin.limits import MAX_ID_LENGTH
from nearkin_common.tables.table import Table
from nearkin_recommender.data.events import ROW
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.interactions import Interactions
from nearkin_recommender.data.readers.feedback import Spread, values_of
from nearkin_recommender.data.readers.roles import Roles

MAX_VALUE = 1e12  # sums of squares must fit in a float32

Gaps = dict[str, tuple[int, str]]  # for each lack, how many rows have it and where the first is


class Taken(NamedTuple):
    rows: Interactions  # those that have a user, an item and a value
    gaps: Gaps
    spread: Spread | None
    oldest: int | None  # the earliest time


def apply_roles(table: Table, roles: Roles) -> Taken:
    users, user_ids = ids_of(table, roles.user)
    items, item_ids = ids_of(table, roles.item)
    values, spread = _values(table, roles.value)
    found: Gaps = {}

    def note(gaps: NDArray[np.bool_], i: int, what: str) -> None:
        if gaps.any():
            found[what] = int(gaps.sum()), table.where(int(gaps.argmax()), i)

    keep = np.ones(len(table), bool)
    for role, i, gaps in [
        ("user", roles.user, users < 0),
        ("item", roles.item, items < 0),
        ("value", roles.value or 0, np.isnan(values)),
    ]:
        note(gaps & keep, i, f"skipped for having no {role}")
        keep &= ~gaps

    times, oldest = np.full(len(table), NO_TIME), None
    if roles.time is not None:
        seconds = table.times(roles.time)
        undated = np.isnan(seconds)
        note(undated & keep, roles.time, "with no time, taken as the oldest")
        np.copyto(times, seconds, casting="unsafe", where=~undated)
        oldest = None if undated.all() else int(np.nanmin(seconds))
    kinds, orders = np.full(len(table), ROW, np.uint8), np.zeros(len(table), np.int32)
    rows = Interactions(user_ids, item_ids, users, items, values, times, kinds, orders).take(keep)
    return Taken(rows, found, spread, oldest)


def ids_of(table: Table, i: int) -> tuple[NDArray[np.int32], list[str]]:
    """`Table.codes` for a column of ids, which must be short enough to send in a request."""
    codes, ids = table.codes(i)
    if len(longest := max(ids, key=len, default="")) > MAX_ID_LENGTH:
        place = table.where(int((codes == ids.index(longest)).argmax()), i)
        raise InvalidInput(
            f"{place}: an id may have {MAX_ID_LENGTH} characters, not {len(longest):,}",
            reason="BAD_CELL",
        )
    return codes, ids


def _values(table: Table, i: int | None) -> tuple[NDArray[np.float32], Spread | None]:
    if i is None:
        return np.ones(len(table), np.float32), None
    values = values_of(table, i)
    if (huge := np.abs(values) > MAX_VALUE).any():
        raise InvalidInput(
            f"{table.where(int(huge.argmax()), i)}: the value is over the limit of {MAX_VALUE:g}",
            reason="BAD_CELL",
        )
    return values.astype(np.float32), Spread.of(table, i, values)
