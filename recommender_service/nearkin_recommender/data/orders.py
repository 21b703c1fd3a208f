"""Orders: the purchases of one user with one order id or, without ids, of one second."""

from typing import NamedTuple

import numpy as np

from nearkin_common.arrays import Flags, Ints, Longs, starts_of
from nearkin_recommender.data.events import LIVE, PURCHASE, SET, Events
from nearkin_recommender.data.histories import Histories


class Lines(NamedTuple):
    """Counts of the lines of orders, which add up over blocks."""

    total: int
    together: int  # in an order with another item
    repeated: int  # of an item that the user had in another order


def is_purchase(events: Events) -> Flags:
    kinds = events.kinds
    return np.asarray(((kinds % LIVE == PURCHASE) | (kinds == SET)) & (events.values > 0))


def order_keys(events: Events) -> Longs:
    """Equal for the lines of one order."""
    return np.where(events.orders, events.orders, events.times << 1)


def baskets(events: Events) -> Histories:
    """Each order of two items or more, as if it were a user."""
    orders, _ = _orders(events)
    return orders.take(np.flatnonzero(orders.lengths > 1))


def count_lines(events: Events) -> Lines:
    orders, users = _orders(events)
    pairs = len(np.unique(users.astype(np.int64) << 32 | orders.items))
    lengths = orders.lengths
    return Lines(len(orders.items), int(lengths[lengths > 1].sum()), len(orders.items) - pairs)


def step_starts(events: Events) -> Flags:
    """For each event, whether it starts another second or order than the one before."""
    moved_on = (np.diff(events.times, prepend=0) != 0) | (np.diff(events.orders, prepend=0) != 0)
    return np.asarray(moved_on | (events.places == 0))


def _orders(events: Events) -> tuple[Histories, Ints]:
    """Every order's items, each once; and the user of each line."""
    lines = events.where(is_purchase(events))
    users, keys = lines.users, order_keys(lines)
    order = np.lexsort((lines.items, keys, users))
    users, keys, items, times = users[order], keys[order], lines.items[order], lines.times[order]
    first = (np.diff(users, prepend=-1) != 0) | (np.diff(keys, prepend=0) != 0)
    kept = first | (np.diff(items, prepend=-1) != 0)
    lengths = np.bincount(np.cumsum(first)[kept] - 1)
    times = np.repeat(times[first], lengths)
    return Histories.of(starts_of(lengths), items[kept], np.ones(len(times)), times), users[kept]
