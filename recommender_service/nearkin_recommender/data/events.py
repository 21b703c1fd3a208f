"""What users did, from files and live changes alike."""

import zlib
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin_common.arrays import Flags, Floats, Ints, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import Histories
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
    SET or CLEAR on; but a live event that a file has too, with its type and time, counts once.
    """
    starts, items, _, times, kinds, _ = events
    counts = np.zeros(len(items), np.bool_)
    size = items.max() + 1 if len(items) else 0
    # By item, for one user at a time: the last second in a file, with a bit for each type in it.
    settled, second, types = (
        np.empty(size, np.bool_),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        for item in items[first:end]:
            settled[item], second[item], types[item] = False, 0, 0
        for event in range(end - 1, first - 1, -1):
            counts[event] = not settled[items[event]]
            settled[items[event]] |= kinds[event] >= SET or not add_up
        for event in range(first, end if add_up else first):
            item, bit = items[event], 1 << (kinds[event] % LIVE)
            same_second = types[item] if second[item] == times[event] else 0
            if kinds[event] < LIVE:
                second[item], types[item] = times[event], same_second | bit
            elif same_second & bit:
                counts[event] = False
    return counts
