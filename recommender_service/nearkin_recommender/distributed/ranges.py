"""Ranges of user ids that hold about as many rows each, found from a sample of every part."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nearkin_recommender.data.interactions import Interactions
from nearkin_recommender.data.vocabulary import are_whole_numbers

_SAMPLED_ROWS = 2_000  # of each part


class Sample(NamedTuple):
    user_ids: list[str]  # of evenly spaced rows
    rows: int
    are_numbers: bool  # whether all ids of the part are, sampled or not

    @classmethod
    def of(cls, rows: Interactions) -> Self:
        users = rows.users[:: len(rows.users) // _SAMPLED_ROWS + 1].tolist()
        user_ids = [rows.user_ids[user] for user in users]
        return cls(user_ids, len(rows.users), are_whole_numbers(rows.user_ids))


@dataclass(frozen=True)
class Ranges:
    """The ids are in the order of `Vocabulary.ordered`."""

    by_value: bool
    starts: Sequence[tuple[int, str]] = ()  # the keys at which the second and later ranges start

    @classmethod
    def of(cls, samples: Sequence[Sample], count: int) -> Self:
        """At most `count` ranges."""
        by_value = all(sample.are_numbers for sample in samples)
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
        return int(user_id) if self.by_value else 0, user_id

    def place(self, user_id: str) -> int:
        return bisect_right(self.starts, self.key(user_id))

    def cut(self, rows: Interactions) -> list[Interactions]:
        """The rows of each range, in the order they had, with only the ids that they use."""
        places = np.fromiter(map(self.place, rows.user_ids), np.int32)[rows.users]
        ends = np.cumsum(np.bincount(places, minlength=len(self)))
        pieces = np.split(np.argsort(places, kind="stable"), ends[:-1])
        return [rows.take(own).trimmed() for own in pieces]
