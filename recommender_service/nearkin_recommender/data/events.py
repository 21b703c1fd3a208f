"""What users did, from files and live changes alike, and the one rule that makes histories of it.

Time decides. Of one user's events for one item, the latest rating stands. Counts add up, from the
last time that the count was set or taken back.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.recommender.options import Feedback
from nearkin_common.arrays import Flags, Floats, Ints, Longs, frozen, starts_of
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import NO_TIME, Histories

Kinds = NDArray[np.uint8]

ROW, SET, CLEAR = range(3)  # a row of a file, a live `rate`, and an `unrate`


class Events(NamedTuple):
    """User u's events are `starts[u]:starts[u + 1]` of the other arrays, oldest first."""

    starts: Longs
    items: Ints
    values: Floats
    times: Longs  # seconds since 1970, or NO_TIME
    kinds: Kinds

    @classmethod
    def of(
        cls,
        starts: ArrayLike,
        items: ArrayLike,
        values: ArrayLike,
        times: ArrayLike,
        kinds: ArrayLike,
    ) -> Self:
        return cls(*Histories.of(starts, items, values, times), frozen(kinds, np.uint8))

    @classmethod
    def of_histories(cls, histories: Histories) -> Self:
        return cls.of(*histories, np.full(len(histories.items), ROW, np.uint8))

    @property
    def users(self) -> Ints:
        """The user of each event."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def user(self, user: int) -> Self:
        start, end = self.starts[user : user + 2].tolist()
        return self.of([0, end - start], *(column[start:end] for column in self[1:]))

    def where(self, kept: Flags) -> Self:
        if kept.all():
            return self
        return self.of(starts_of(kept)[self.starts], *(column[kept] for column in self[1:]))

    def renumbered(self, new_numbers: Ints) -> Self:
        return self._replace(items=frozen(new_numbers[self.items], np.int32))

    def compacted(self, feedback: Feedback) -> Self:
        """Without the events that a later one has made void, whatever else may come."""
        return self.where(_resolve(self, feedback == "counts")[0])

    def histories(self, feedback: Feedback, oldest: int = NO_TIME) -> Histories:
        """Each user's present value for each item, at the time of its last event.

        A count of 0 or less is none. Rows with no time get the time `oldest`.
        """
        _, latest, values = _resolve(self, feedback == "counts")
        times = self.times
        if oldest != NO_TIME and times.min(initial=0) == NO_TIME:
            times = np.where(times == NO_TIME, oldest, times)
        if latest.all() and feedback != "counts":  # shares the memory
            return Histories.of(self.starts, self.items, self.values, times)
        return Histories.of(self.starts, self.items, values, times).where(latest)

    def stored(self) -> dict[str, Any]:
        starts, items, values, times, kinds = self
        return {"starts": starts, "items": items, "values": values, "times": times, "kinds": kinds}

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(part["starts"], part["items"], part["values"], part["times"], part["kinds"])


@kernel()
def _resolve(events: Events, add_up: bool) -> tuple[Flags, Flags, Floats]:
    """For each event: whether it still counts, whether it is the latest of an item that the user
    has, and if so that item's value."""
    starts, items, values, _, kinds = events
    counting, latest = np.zeros(len(items), np.bool_), np.zeros(len(items), np.bool_)
    totals = np.zeros(len(items), np.float32)
    size = items.max() + 1 if len(items) else 0
    # By item, for one user at a time, whose events are read from the newest back.
    last, settled, sums = np.empty(size, np.int64), np.empty(size, np.bool_), np.empty(size)
    for user in range(len(starts) - 1):
        for item in items[starts[user] : starts[user + 1]]:
            last[item], settled[item], sums[item] = -1, False, 0.0
        for event in range(starts[user + 1] - 1, starts[user] - 1, -1):
            item = items[event]
            if settled[item]:
                continue
            counting[event], settled[item] = True, kinds[event] != ROW or not add_up
            if kinds[event] != CLEAR:
                last[item] = max(last[item], event)
                sums[item] += values[event]
                latest[last[item]], totals[last[item]] = sums[item] > 0 or not add_up, sums[item]
    return counting, latest, totals
