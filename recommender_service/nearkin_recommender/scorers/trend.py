"""How popular each item was at any time, from only the events before that time."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import coo_array

from nearkin_common.arrays import Floats, Integer, Ints, Longs, frozen, starts_of
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import HOUR, Histories
from nearkin_recommender.linalg.blocks import Blocks
from nearkin_recommender.linalg.csr import CSR, ScipyCSR

_PERIODS = 512  # each has about as many events
WINDOWS = (4, 20, 80)  # in periods
_TRENDING = 40  # items for each period
_PER_EVENTS = 2_000  # a count is scaled to a window of so many events


class Trend(NamedTuple):
    ends: Longs  # the time at which each period ends
    totals: Longs  # the events before each period, and all of them
    by_item: CSR  # items x periods: an item's events up to the end of each period that has any
    trending: Ints  # [periods + 1, _TRENDING]: the most popular items before each period, or -1

    @classmethod
    def fit(cls, events: Blocks[Events], size: int) -> Self:
        hours, counts = np.array(sorted(events.sum(events_by_hour).items())).T
        totals = np.cumsum(counts)
        last = np.unique(np.searchsorted(totals, np.linspace(0, totals[-1], _PERIODS + 1)[1:]))
        ends = (hours[last] + 1) * HOUR
        by_period = events.sum(partial(_by_period, ends=ends, size=size))

        trending = np.full((len(ends) + 1, _TRENDING), -1, np.int32)
        recent, rows = np.zeros(size), CSR.of_scipy(by_period)
        for period in range(len(ends)):
            items, added = rows.row(period)
            recent *= 1 - 1 / WINDOWS[1]
            recent[items] += added
            top = np.argpartition(-recent, min(_TRENDING, size) - 1)[:_TRENDING]
            trending[period + 1, : len(top)] = np.where(recent[top] > 0, top, -1)

        by_item = CSR.of_scipy(by_period.T.tocsr().sorted_indices())
        sums = starts_of(by_item.weights.astype(np.int64))
        by_item = by_item.with_weights(
            sums[1:] - np.repeat(sums[by_item.starts[:-1]], by_item.lengths)
        )
        totals = np.append(0, totals[last])
        return cls(
            frozen(ends, np.int64), frozen(totals, np.int64), by_item, frozen(trending, np.int32)
        )

    def stored(self) -> dict[str, Any]:
        arrays = {"ends": self.ends, "totals": self.totals, "trending": self.trending}
        return arrays | self.by_item.stored("by-item")

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(part["ends"], part["totals"], CSR.load(part, "by-item"), part["trending"])


@kernel()
def window_shares(trend: Trend, at: Integer, items: Ints, out: Floats) -> None:
    """Fill `out`, [windows, items], with their events in each window before `at`."""
    period = np.searchsorted(trend.ends, at, side="right")
    starts, periods, sums = trend.by_item
    for place, item in enumerate(items):
        if item < 0:
            continue
        first = starts[item]
        end = _first_from(periods, first, starts[item + 1], period)
        upper = sums[end - 1] if end > first else 0.0
        for number, window in enumerate(WINDOWS):
            entry = _first_from(periods, max(first, end - window), end, period - window)
            out[number, place] = upper - (sums[entry - 1] if entry > first else 0.0)
    for number, window in enumerate(WINDOWS):
        events = trend.totals[period] - trend.totals[max(int(period) - window, 0)]
        out[number] *= np.float32(_PER_EVENTS / max(events, 1))


@kernel(inline="always")
def _first_from(periods: Ints, low: Any, high: Any, period: Any) -> Any:
    """A binary search with no slice, which would cost as much again."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if periods[np.uint64(middle)] < period else (low, middle)
    return low


def events_by_hour(block: Events | Histories) -> Counter[int]:
    hours, counts = np.unique(block.times // HOUR, return_counts=True)
    return Counter(dict(zip(hours.tolist(), counts.tolist(), strict=True)))


def _by_period(block: Events, ends: Longs, size: int) -> ScipyCSR:
    cells = np.searchsorted(ends, block.times, side="right"), block.items
    return coo_array((np.ones(len(block.items), np.float32), cells), (len(ends), size)).tocsr()
