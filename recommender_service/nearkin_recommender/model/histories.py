"""Users' ratings, grouped by user and in the order they were given."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin_common.arrays import Flags, Floats, Ints, Longs, frozen, starts_of
from nearkin_common.kernels import kernel

HOUR = 3600
DAY = 24 * HOUR
NO_TIME = -(2**40)  # before any date, and still safe to subtract


class Histories(NamedTuple):
    """User u's ratings are `starts[u]:starts[u + 1]` of the other arrays, oldest first."""

    starts: Longs
    items: Ints
    values: Floats
    times: Longs  # seconds since 1970, or NO_TIME

    @classmethod
    def of(cls, starts: ArrayLike, items: ArrayLike, values: ArrayLike, times: ArrayLike) -> Self:
        return cls(
            frozen(starts, np.int64),
            frozen(items, np.int32),
            frozen(values, np.float32),
            frozen(times, np.int64),
        )

    @classmethod
    def of_one(cls, items: Ints | Sequence[int], values: ArrayLike, times: ArrayLike) -> Self:
        return cls.of([0, len(items)], items, values, times)

    @classmethod
    def of_rows(
        cls, users: Ints, items: Ints, values: Floats, times: Longs | None, user_count: int
    ) -> Self:
        """Group rows by user, and sort each user's by time and then by item."""
        order = np.argsort(users.astype(np.int64) << 32 | items, kind="stable")
        if times is None:
            times = np.full(len(users), NO_TIME)
        elif len(times):
            ticks = times - times.min()
            if (int(ticks.max()) + 1) * user_count >= 2**63:
                ticks = np.unique(ticks, return_inverse=True)[1]
            ticks += users * (ticks.max() + 1)
            order = order[np.argsort(ticks[order], kind="stable")]
        starts = starts_of(np.bincount(users, minlength=user_count))
        return cls.of(starts, items[order], values[order], times[order])

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.of(starts_of(lengths), *map(np.concatenate, list(zip(*parts, strict=True))[1:]))

    @property
    def user_count(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Longs:
        return np.diff(self.starts)

    @property
    def users(self) -> Ints:
        """The user of each rating."""
        return np.repeat(np.arange(self.user_count, dtype=np.int32), self.lengths)

    def user(self, user: int) -> Self:
        own = slice(self.starts[user], self.starts[user + 1])
        return self.of_one(self.items[own], self.values[own], self.times[own])

    def where(self, kept: Flags) -> Self:
        """Only the ratings that are `kept`. Every user stays, if only with none."""
        starts = starts_of(kept)[self.starts]
        return self.of(starts, self.items[kept], self.values[kept], self.times[kept])

    def renumbered(self, new_numbers: Ints) -> Self:
        return self.of(self.starts, new_numbers[self.items], self.values, self.times)


@kernel()
def tied_run(times: Longs, place: int) -> tuple[int, int]:
    """The start and end of the run of ratings around `place` that share its second."""
    start, end = place, place + 1
    while start > 0 and times[start - 1] == times[place]:
        start -= 1
    while end < len(times) and times[end] == times[place]:
        end += 1
    return start, end
