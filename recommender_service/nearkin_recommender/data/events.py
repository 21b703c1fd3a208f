"""What users did, from files and live changes alike."""

import zlib
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin_common.arrays import Flags, Floats, Ints, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import NO_TIME, Histories
from nearkin_recommender.data.ragged import Ragged

Kinds = NDArray[np.uint8]

# An event's kind is the number of its type. A file's row that names no type is a ROW: a rating in a
# file of ratings, and otherwise a purchase, or what stands for one, such as a play.
TYPES = ("purchase", "view", "cart", "removal", "return", "rating")  # a data set may add its own
ROW = PURCHASE = 0
VIEW, CART, REMOVAL, RETURN, RATING = range(1, len(TYPES))
MAX_TYPES = 62
LIVE = 128  # added to the kind of an event that came through the change log
SET, CLEAR = LIVE + MAX_TYPES, LIVE + MAX_TYPES + 1  # `rate` and `unrate`
UNKNOWN = LIVE + MAX_TYPES - 1  # of a type that the model version lacks; it weighs nothing
OPPOSITES = {PURCHASE: RETURN, RETURN: RETURN, CART: REMOVAL, REMOVAL: REMOVAL}  # if negative

MAX_VALUE = 1e12  # sums of squares must fit in a float32


class _Columns(NamedTuple):
    starts: Longs
    items: Ints
    values: Floats  # a rating or a quantity
    times: Longs  # seconds since 1970, or NO_TIME
    kinds: Kinds
    orders: Ints  # see `order_code`


class Events(_Columns, Ragged):
    """Each user's events, oldest first."""

    __slots__ = ()

    @classmethod
    def of(
        cls,
        starts: ArrayLike,
        items: ArrayLike,
        values: ArrayLike,
        times: ArrayLike,
        kinds: ArrayLike,
        orders: ArrayLike,
    ) -> Self:
        return cls(
            frozen(starts, np.int64),
            frozen(items, np.int32),
            frozen(values, np.float32),
            frozen(times, np.int64),
            frozen(kinds, np.uint8),
            frozen(orders, np.int32),
        )

    @classmethod
    def of_histories(cls, histories: Histories) -> Self:
        size = len(histories.items)
        return cls.of(*histories[:4], np.zeros(size, np.uint8), np.zeros(size, np.int32))

    def compacted(self, add_up: bool) -> Self:
        """Without the events that others have made void, whatever else may come."""
        return self.where(counting(self, add_up))

    def stored(self) -> dict[str, Any]:
        return dict(zip(_STORED, self, strict=True))

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(*(part[name] for name in _STORED))


_STORED = ("starts", "items", "values", "times", "kinds", "orders")


def order_code(order_id: str) -> int:
    """What tells an order from the same user's others. With 0, for no id, its time does."""
    return zlib.crc32(order_id.encode()) >> 1 | 1 if order_id else 0


@kernel()
def counting(events: Events, add_up: bool) -> Flags:
    """For each event, whether it counts. Time decides.

    Of one user's events with one item, the latest stands. If they `add_up`, all count from the last
    SET or CLEAR on, but for repeats: only the latest rating stands, and a live event is void if a
    file has it too or it was recorded again.
    """
    starts, items, _, _, kinds, _ = events
    counts = np.zeros(len(items), np.bool_)
    size = items.max() + 1 if len(items) else 0
    settled, rated = np.empty(size, np.bool_), np.empty(size, np.bool_)  # for one user at a time
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        for item in items[first:end]:
            settled[item] = rated[item] = False
        has_recorded = False
        for event in range(end - 1, first - 1, -1):
            item, kind = items[event], kinds[event]
            is_rating = kind % LIVE == RATING
            counts[event] = not (settled[item] or (is_rating and rated[item]))
            settled[item] |= kind >= SET or not add_up
            rated[item] |= is_rating
            has_recorded |= LIVE <= kind < SET
        if add_up and has_recorded:
            _void_repeats(events, first, end, counts)
    return counts


@kernel()
def _void_repeats(events: Events, first: int, end: int, counts: Flags) -> None:
    """An event is known by its item, type and second; a purchase, also by its item and order.

    Among live events the order tells apart those of one second, which a file may not name.
    """
    _, items, _, times, kinds, orders = events
    seen: set[tuple[Any, Any, Any]] = {(-1, 0, 0)}  # an item with a type, a time and an order
    for are_live in False, True:
        for event in range(end - 1, first - 1, -1):
            kind, time, order = kinds[event] % LIVE, times[event], np.int64(orders[event])
            if not counts[event] or kind == RATING or kinds[event] >= SET:
                continue
            if (kinds[event] >= LIVE) != are_live:
                continue
            what = np.int64(items[event]) * LIVE + kind
            in_file = what, time, -1
            own = what, (NO_TIME if order and kind == PURCHASE else time), order
            if are_live:
                counts[event] = in_file not in seen and own not in seen
            else:
                seen.add(in_file)
            seen.add(own)
