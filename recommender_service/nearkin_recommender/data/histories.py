"""Users' ratings, grouped by user and in the order they were given."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin_common.arrays import Doubles, Flags, Floats, Ints, Longs, frozen, starts_of
from nearkin_recommender.linalg.csr import CSR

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

    def users_in(self, users: slice) -> Self:
        starts = self.starts[users.start : users.stop + 1]
        own = slice(starts[0], starts[-1])
        return self.of(starts - starts[0], self.items[own], self.values[own], self.times[own])

    def only_users(self, users: Longs) -> Self:
        """The histories of `users`, which are in rising order."""
        chosen = np.zeros(self.user_count, np.bool_)
        chosen[users] = True
        kept = self.where(np.repeat(chosen, self.lengths))
        return self.of(np.append(kept.starts[users], len(kept.items)), *kept[1:])

    def where(self, kept: Flags) -> Self:
        """Only the ratings that are `kept`. Every user stays, if only with none."""
        starts = starts_of(kept)[self.starts]
        return self.of(starts, self.items[kept], self.values[kept], self.times[kept])

    def renumbered(self, new_numbers: Ints) -> Self:
        return self.of(self.starts, new_numbers[self.items], self.values, self.times)

    def matrix(self, weights: ArrayLike) -> CSR:
        """Users x items, with one of `weights` for each rating."""
        return CSR.of(self.starts, self.items, weights)

    def item_sums(self, weights: ArrayLike, size: int) -> Doubles:
        """For each of at least `size` items, the sum of the `weights` of its ratings."""
        return np.bincount(self.items, weights, size).astype(np.float64)
