"""Rows as they came from files and live changes, and their grouping by user."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin.errors import InvalidInput, listed
from nearkin.recommender.options import Feedback
from nearkin_common.arrays import Flags, Floats, Ints, Longs, starts_of
from nearkin_recommender.data.aggregation import Aggregation
from nearkin_recommender.data.events import (
    LIVE,
    MAX_TYPES,
    OPPOSITES,
    PURCHASE,
    SET,
    TYPES,
    Events,
    Kinds,
)
from nearkin_recommender.data.vocabulary import Vocabulary, in_use

# For some user ids, the time up to which each one's rows are to be left out; below NO_TIME if none.
Forgotten = Callable[[Iterable[str]], Longs]

RECORD = np.dtype("i4, i4, f4, i8, u1, i4")  # one row: its user, item, value, time, kind and order


@dataclass(frozen=True)
class Interactions:
    """Events in any order. Ids may repeat or go unused."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    users: Ints  # index into user_ids, one a row
    items: Ints
    values: Floats
    times: Longs
    kinds: Kinds
    orders: Ints
    types: Sequence[str] = field(default=TYPES, kw_only=True)  # the names of its kinds

    @classmethod
    def of_records(
        cls,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        records: ArrayLike,
        types: Sequence[str] = TYPES,
    ) -> Self:
        table = np.asarray(records, RECORD)
        return cls(user_ids, item_ids, *(table[name] for name in RECORD.names or ()), types=types)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        user_ids: list[str] = []
        item_ids: list[str] = []
        columns = []
        types = with_types(TYPES, (name for part in parts for name in part.types))
        for part in (part.retyped(types) for part in parts):
            codes = part.users + len(user_ids), part.items + len(item_ids)
            columns.append((*codes, part.values, part.times, part.kinds, part.orders))
            user_ids += part.user_ids
            item_ids += part.item_ids
        return cls(
            user_ids, item_ids, *map(np.concatenate, zip(*columns, strict=True)), types=types
        )

    def retyped(self, types: Sequence[str]) -> Self:
        """With its kinds numbered as in `types`."""
        if len(self.types) == len(TYPES):
            return replace(self, types=types)
        kinds = np.arange(256, dtype=np.uint8)
        for kind, name in enumerate(self.types):
            kinds[[kind, LIVE + kind]] = types.index(name), LIVE + types.index(name)
        return replace(self, kinds=kinds[self.kinds], types=types)

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Flags | Longs) -> Self:
        if rows.dtype == np.bool_ and rows.all():
            return self
        columns = self.users, self.items, self.values, self.times, self.kinds, self.orders
        taken: list[Any] = [column[rows] for column in columns]
        return type(self)(self.user_ids, self.item_ids, *taken, types=self.types)

    def trimmed(self) -> Self:
        """With only the ids that its rows use."""
        user_ids = Vocabulary(dict.fromkeys(in_use(self.user_ids, self.users)))
        item_ids = Vocabulary(dict.fromkeys(in_use(self.item_ids, self.items)))
        users, items = (
            user_ids.recode(self.users, self.user_ids),
            item_ids.recode(self.items, self.item_ids),
        )
        return replace(self, user_ids=[*user_ids], item_ids=[*item_ids], users=users, items=items)


def with_types(types: Sequence[str], more: Iterable[str]) -> tuple[str, ...]:
    """`types`, and then those of `more` that it lacks."""
    found = tuple(dict.fromkeys([*types, *more]))
    if len(found) >= MAX_TYPES:  # the last kind is for the types that a model version lacks
        raise InvalidInput(
            f"there may be {MAX_TYPES - 1} types of event, not {len(found):,}, such as "
            f"{listed(found[len(TYPES) :], 3)}",
            reason="TOO_MANY_TYPES",
        )
    return found


class Outline(NamedTuple):
    """A block of users, without their events."""

    user_ids: list[str]
    pairs_read: int  # of a user and an item, in the files
    dropped: Counter[str]  # how many of the files' rows made no such pair, and why


def grouped(
    rows: Interactions,
    feedback: Feedback,
    item_ids: Vocabulary,
    by_value: bool,
    forgotten: Forgotten | None,
) -> tuple[Outline, Events]:
    """The events of the users of `rows`, with items numbered by `item_ids`.

    Users are ordered by their ids, as numbers if `by_value`. Events of one second keep their order
    where they are of one item.
    """
    dropped: Counter[str] = Counter()
    if feedback == "clicks":
        skipped = (rows.values <= 0) & (rows.kinds < LIVE)
        dropped["rows skipped for a value of 0 or less"] = int(skipped.sum())
        rows = rows.take(~skipped)
        is_click = (rows.kinds == PURCHASE) | (rows.kinds == SET)
        rows = replace(rows, values=np.where(is_click, np.float32(1), rows.values))
    elif feedback != "ratings":
        rows = unsigned(rows)
    user_ids = Vocabulary.ordered(in_use(rows.user_ids, rows.users), by_value)
    users, items = (
        user_ids.recode(rows.users, rows.user_ids),
        item_ids.recode(rows.items, rows.item_ids),
    )
    order = _by_user_and_time(users, items, rows.times)
    starts = starts_of(np.bincount(users, minlength=len(user_ids)))
    events = Events.of(
        starts, *(c[order] for c in (items, rows.values, rows.times, rows.kinds, rows.orders))
    )
    del rows, users, items, order

    read = events.where(events.kinds < LIVE)
    pairs = len(read.compacted(add_up=False).items)
    how = "the latest stands" if feedback == "ratings" else f"{feedback} add up"
    if feedback != "events":
        dropped[f"rows merged with another of the same user and item ({how})"] = (
            len(read.items) - pairs
        )
    if feedback == "counts":  # after adding up, so that a return cancels a purchase
        pairs, merged = len(Aggregation(feedback).histories(read, tallied=False).items), pairs
        dropped["pairs skipped for a value of 0 or less"] = merged - pairs

    if forgotten:
        cutoffs = np.repeat(forgotten(user_ids), np.diff(starts))
        events = events.where((events.times > cutoffs) | (events.kinds >= LIVE))
    events = events.compacted(add_up=feedback != "ratings")
    left = np.flatnonzero(np.diff(events.starts))
    events = Events.of(np.append(events.starts[left], len(events.items)), *events[1:])
    return Outline([user_ids[user] for user in left.tolist()], pairs, dropped), events


def unsigned(rows: Interactions) -> Interactions:
    """A purchase of a negative quantity is a return, and such a cart is a removal."""
    negative = np.flatnonzero(rows.values < 0)
    if not len(negative):
        return rows
    kinds, values = rows.kinds.copy(), rows.values.copy()
    for kind, opposite in OPPOSITES.items():
        own = negative[rows.kinds[negative] == kind]
        kinds[own], values[own] = opposite, -values[own]
    return replace(rows, kinds=kinds, values=values)


def _by_user_and_time(users: Ints, items: Ints, times: Longs) -> Longs:
    """What np.lexsort((items, times, users)) gives, several times faster."""
    order = np.argsort(users.astype(np.int64) << 32 | items, kind="stable")
    if not len(times) or times.min() == times.max():
        return order
    ticks = times - times.min()
    if (int(ticks.max()) + 1) * (int(users.max()) + 1) >= 2**63:
        ticks = np.unique(ticks, return_inverse=True)[1]
    ticks += users * (ticks.max() + 1)
    return order[np.argsort(ticks[order], kind="stable")]
