"""Ranges of user ids that hold about as many rows each, found from a sample of every part."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin_recommender.data.readers.assemble import Rows, are_whole_numbers

_SAMPLED_ROWS = 2_000  # of each part


class Sample(NamedTuple):
    user_ids: list[str]  # of evenly spaced rows
    rows: int
    are_numbers: bool  # whether all ids of the part are, sampled or not

    @classmethod
    def of(cls, rows: Rows) -> Self:
        users = rows.users[:: len(rows.users) // _SAMPLED_ROWS + 1].tolist()
        user_ids = [rows.user_ids[user] for user in users]
        return cls(user_ids, len(rows.users), are_whole_numbers(rows.user_ids))


@dataclass(frozen=True)
class Ranges:
    """The ids are in the order of `in_order`, given whether all of them are whole numbers."""

    by_value: bool
    starts: Sequence[tuple[int, str]] = ()  # the keys at which the second and later ranges start

    @classmethod
    def of(cls, samples: Sequence[Sample], count: int, by_value: bool) -> Self:
        """At most `count` ranges."""
        key = cls(by_value).key
        weighed = sorted(
            (key(user_id), sample.rows / len(sample.user_ids))
            for sample in samples
            for user_id in sample.user_ids
        )
        rows = np.cumsum([weight for _, weight in weighed])
        cuts = np.searchsorted(rows, rows[-1] * np.arange(1, count) / count) if weighed else []
        return cls(by_value, sorted({weighed[cut][0] for cut in cuts}))

    def __len__(self) -> int:
        return len(self.starts) + 1

    def key(self, user_id: str) -> tuple[int, str]:
        return int(user_id) if self.by_value and are_whole_numbers([user_id]) else 0, user_id

    def place(self, user_id: str) -> int:
        return bisect_right(self.starts, self.key(user_id))

    def cut(self, rows: Rows) -> list[Rows]:
        """The rows of each range, in the order they had, with only the ids that they use."""
        places = np.fromiter(map(self.place, rows.user_ids), np.int32)[rows.users]
        ends = np.cumsum(np.bincount(places, minlength=len(self)))
        pieces = []
        for own in np.split(np.argsort(places, kind="stable"), ends[:-1]):
            user_ids, users = _used(rows.user_ids, rows.users[own])
            item_ids, items = _used(rows.item_ids, rows.items[own])
            times = None if rows.times is None else rows.times[own]
            pieces.append(Rows(user_ids, item_ids, users, items, rows.values[own], times))
        return pieces


def _used(ids: Sequence[str], codes: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    used = np.zeros(len(ids), bool)
    used[codes] = True
    numbers = np.cumsum(used, dtype=np.int32) - 1
    return [ids[code] for code in np.flatnonzero(used).tolist()], numbers[codes]
