"""The one rule that makes histories of events, in training and in serving."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearkin.recommender.options import Feedback
from nearkin_common.arrays import Doubles, Flags, Floats, Ints, Longs
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.data.events import (
    CART,
    CLEAR,
    LIVE,
    MAX_TYPES,
    PURCHASE,
    RATING,
    REMOVAL,
    RETURN,
    SET,
    TYPES,
    VIEW,
    Events,
    counting,
)
from nearkin_recommender.data.histories import (
    CARTS,
    HALF_LIVES,
    LAST_ORDER,
    NO_TIME,
    ORDER_SHARE,
    ORDERS,
    TALLIES,
    VIEWS,
    Histories,
)

# What one event of each type adds to an item's value. A removal undoes a cart, and a return a
# purchase. A rating adds from minus its weight, at a fifth of the top, to all of it.
DEFAULT_WEIGHTS = dict(zip(TYPES, (1.0, 0.25, 0.5, -0.5, -1.0, 1.0), strict=True))


@dataclass(frozen=True)
class Aggregation:
    feedback: Feedback
    oldest: int = NO_TIME  # the time of the data's first row, which rows without one get
    weights: Mapping[str, float] = field(default_factory=DEFAULT_WEIGHTS.copy)  # in kinds' order
    top_rating: float = 5.0  # of events of the type "rating"

    @property
    def adds_up(self) -> bool:
        return self.feedback != "ratings"

    @cached_property
    def kinds(self) -> dict[str, int]:
        """Each type's kind, by its name."""
        return {name: kind for kind, name in enumerate(self.weights)}

    def timelines(self, events: Events, size: int | None = None) -> Events:
        """The events that count, each with a time; with `size`, only those of the first items."""
        counts = counting(events, self.adds_up) & (events.kinds != CLEAR)
        if not self.adds_up:
            counts &= events.kinds != VIEW  # seen but unrated
        events = events.where(counts if size is None else counts & (events.items < size))
        if self.oldest != NO_TIME and events.times.min(initial=0) == NO_TIME:
            times = np.where(events.times == NO_TIME, self.oldest, events.times)
            return Events.of(*events._replace(times=times))
        return events

    def histories(self, events: Events, tallied: bool = True) -> Histories:
        """Each user's present value for each item. A sum of 0 or less is none."""
        starts, items, values, times, *_ = events = self.timelines(events)
        if not self.adds_up:
            return Histories.of(starts, items, values, times)
        latest, sums, tallies = _sum_up(events, self._by_kind, self.top_rating, TALLIES * tallied)
        sums = np.minimum(sums, 1) if self.feedback == "clicks" else sums
        return Histories.of(starts, items, sums, times, tallies).where(latest)

    @cached_property
    def _by_kind(self) -> Doubles:
        return np.pad([*self.weights.values()], (0, MAX_TYPES - len(self.weights))).astype(float)

    def stored(self) -> dict[str, Any]:
        facts = {"feedback": self.feedback, "oldest": self.oldest, "top-rating": self.top_rating}
        return facts | {"weights": dict(self.weights)}

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(part["feedback"], part["oldest"], part["weights"], part["top-rating"])


@kernel()
def _sum_up(
    events: Events, weights: Doubles, top_rating: float, width: int
) -> tuple[Flags, Floats, Floats]:
    """Whether each event is the last with an item that the user has; and there, the item's value
    and its tallies, if their `width` is not 0."""
    starts, items, values, times, kinds, orders = events
    latest, sums = np.zeros(len(items), np.bool_), np.zeros(len(items), np.float32)
    tallies = np.zeros((len(items), width), np.float32)
    size = items.max() + 1 if len(items) else 0
    # By item, for one user at a time: its last event, its last order, its value and what is kept.
    last, last_order = np.empty(size, np.int64), np.empty(size, np.int64)
    value, kept = np.empty(size), np.empty(size)
    for user in range(len(starts) - 1):
        own = range(starts[user], starts[user + 1])
        for event in own:
            item = items[event]
            last[item], last_order[item], value[item], kept[item] = event, -1, 0, 0
        order_count, order = 0, np.int64(-1)
        for event in own:
            item, amount = items[event], np.float64(values[event])
            kind = PURCHASE if kinds[event] == SET else kinds[event] % LIVE
            if kind == RATING:
                amount = (5 * amount / top_rating - 3) / 2
            value[item] += amount * (1 if kinds[event] == SET else weights[kind])
            kept[item] += 1 if kind == RATING else amount * ((kind == PURCHASE) - (kind == RETURN))
            if not width:
                continue
            row, age = tallies[last[item]], times[own.stop - 1] - times[event]
            if kind == PURCHASE and amount > 0:
                key = _order_key(orders, times, event)
                order_count += key != order
                order = key
                if key != last_order[item]:
                    last_order[item], row[LAST_ORDER] = key, 0
                    for column in range(VIEWS):
                        row[column] += 0.5 ** (age / HALF_LIVES[column])
            elif kind not in (PURCHASE, RETURN, RATING):
                column = CARTS if kind in (CART, REMOVAL) else VIEWS
                sign = -1 if kind != VIEW and weights[kind] < 0 else 1
                row[column] = max(row[column] + sign * 0.5 ** (age / HALF_LIVES[column]), 0)
        for event in own:
            item = items[event]
            if last[item] == event:
                latest[event], sums[event] = value[item] > 0, value[item]
                if width:
                    tallies[event, ORDER_SHARE] /= max(order_count, 1)
                    tallies[event, ORDERS] = max(tallies[event, ORDERS], 1)  # a rating too
                    tallies[event, :VIEWS] *= kept[item] > 0
    return latest, sums, tallies


@kernel()
def _order_key(orders: Ints, times: Longs, event: int) -> np.int64:
    """Equal for the lines of one order."""
    return np.int64(orders[event] or times[event] << 1)
