"""The methods of named tuples that hold some users' entries end to end, as kernels take them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nearkin_common.arrays import Flags, Ints, Longs, starts_of


class Ragged(tuple[Any, ...]):
    """User u's entries are `starts[u]:starts[u + 1]` of each later array, such as `items`."""

    __slots__ = ()

    @classmethod
    def of(cls, *arrays: Any) -> Self:
        """With the arrays in the types that kernels take."""
        raise NotImplementedError

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        starts = starts_of(np.concatenate([part.lengths for part in parts]))
        return cls.of(starts, *map(np.concatenate, [*zip(*parts, strict=True)][1:]))

    @property
    def user_count(self) -> int:
        return len(self[0]) - 1

    @property
    def lengths(self) -> Longs:
        return np.asarray(np.diff(self[0]))

    @property
    def users(self) -> Ints:
        """The user of each entry."""
        return np.repeat(np.arange(self.user_count, dtype=np.int32), self.lengths)

    @property
    def places(self) -> Longs:
        """Each entry's place among its user's."""
        return np.asarray(np.arange(self[0][-1]) - np.repeat(self[0][:-1], self.lengths))

    def user(self, user: int) -> Self:
        start, end = self[0][user : user + 2].tolist()
        return self.of([0, end - start], *[column[start:end] for column in self[1:]])

    def users_in(self, users: slice) -> Self:
        starts = self[0][users.start : users.stop + 1]
        own = slice(starts[0], starts[-1])
        return self.of(starts - starts[0], *[column[own] for column in self[1:]])

    def take(self, users: Longs, counts: Longs | None = None) -> Self:
        """The first `counts` entries, or all, of each of `users`, who may repeat."""
        counts = self.lengths[users] if counts is None else counts
        starts = starts_of(counts)
        entries = np.arange(starts[-1]) + np.repeat(self[0][users] - starts[:-1], counts)
        return self.of(starts, *[column[entries] for column in self[1:]])

    def where(self, kept: Flags) -> Self:
        """Only the entries that are `kept`. Every user stays, if only with none."""
        if kept.all():
            return self
        return self.of(starts_of(kept)[self[0]], *[column[kept] for column in self[1:]])

    def renumbered(self, new_numbers: Ints) -> Self:
        return self.of(self[0], new_numbers[self[1]], *self[2:])
