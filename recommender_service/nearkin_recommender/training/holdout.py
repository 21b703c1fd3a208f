"""Cuts users' histories into a part to train on and a part to test on, and scores lists on that."""

from typing import NamedTuple, Self

import numpy as np

from nearkin_common.arrays import Doubles, Flags, Ints, Longs
from nearkin_recommender.data.histories import DAY, Histories
from nearkin_recommender.data.scale import Scale

_TEST_PART = 5  # one rating in this many is held out
_MIN_BEFORE_RETURN = 10  # ratings
CALENDAR_WINDOW = 14 * DAY
TOP = 10  # the length of the lists that are scored
_DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)


class Split(NamedTuple):
    """Two parts with the same users."""

    train: Histories
    test: Histories

    @classmethod
    def holding_out(cls, histories: Histories, held: Flags) -> Self:
        return cls(histories.where(~held), histories.where(held))

    @property
    def request_times(self) -> Longs:
        """For each user with test ratings, the time of the first."""
        return np.append(self.test.times, 0)[self.test.starts[:-1]]


class Evaluator:
    """Scores lists against the liked items of a split's test part.

    `users` are those with a history to go by and something to find. Lists are [users, TOP], filled
    up with -1. A liked item that training never saw is a miss, even if a list has it by luck.
    """

    def __init__(self, split: Split, scale: Scale, newcomers: bool = False) -> None:
        liked = split.test.where(split.test.values >= scale.confidence.liked)
        self.users = np.flatnonzero((liked.lengths > 0) & (newcomers | (split.train.lengths > 0)))
        self.times = split.request_times[self.users]
        self._liked_counts = liked.lengths[self.users]
        findable = liked.where(np.isin(liked.items, split.train.items))
        pairs = findable.users.astype(np.int64) << 32 | findable.items
        self._pairs = np.append(np.sort(pairs), np.iinfo(np.int64).max)

    def keep(self, most: int) -> None:
        """Score only so many of the users, drawn with a fixed seed."""
        if len(self.users) > most:
            kept = np.sort(np.random.default_rng(0).choice(len(self.users), most, replace=False))
            self.users, self.times = self.users[kept], self.times[kept]
            self._liked_counts = self._liked_counts[kept]

    def ndcg(self, lists: Ints) -> Doubles:
        ideal = np.cumsum(_DISCOUNTS)[np.minimum(self._liked_counts, TOP) - 1]
        return np.asarray((self._hits(lists) * _DISCOUNTS).sum(axis=1) / ideal)

    def recall(self, lists: Ints) -> Doubles:
        return np.asarray(self._hits(lists).sum(axis=1) / self._liked_counts)

    def _hits(self, lists: Ints) -> Flags:
        pairs = self.users[:, None] << 32 | lists  # -1 stays -1, which matches nothing
        return np.asarray(self._pairs[np.searchsorted(self._pairs, pairs)] == pairs)


def same_visit(histories: Histories) -> Split:
    """Each user's last fifth. Where people rate in bursts, it follows the rest within minutes."""
    return cut_at(histories, last_fifths(histories))


def returning(histories: Histories) -> Split:
    """What each user rated after coming back. Users who never did only train."""
    return cut_at(histories, returns(histories))


def calendar(histories: Histories, date: int, window: int = CALENDAR_WINDOW) -> Split:
    """Everyone cut at one time: only this keeps other users' future out of training."""
    tested = (histories.times >= date) & (histories.times < date + window)
    return Split(histories.where(histories.times < date), histories.where(tested))


def at_random(histories: Histories, seed: int = 0) -> Split:
    """A random fifth of each user's ratings, for data without times."""
    users = histories.users
    shuffled = np.argsort(users + np.random.default_rng(seed).random(len(users)), kind="stable")
    held = np.empty(len(users), np.bool_)
    held[shuffled] = histories.places >= last_fifths(histories)[users]
    return Split.holding_out(histories, held)


def cut_at(histories: Histories, cuts: Longs) -> Split:
    """Train on each user's first `cuts` ratings, and test on the rest."""
    return Split.holding_out(histories, histories.places >= cuts[histories.users])


def last_fifths(histories: Histories) -> Longs:
    return histories.lengths - histories.lengths // _TEST_PART


def returns(histories: Histories) -> Longs:
    """For each user, the gap of over a day that is nearest to 80% of the history; else its end."""
    cuts, places = histories.lengths, histories.places
    gaps = np.diff(histories.times, prepend=0) > DAY
    candidates = np.flatnonzero(gaps & (places >= _MIN_BEFORE_RETURN))
    users, places = histories.users[candidates], places[candidates]
    distances = np.abs(places * _TEST_PART - cuts[users] * (_TEST_PART - 1))
    order = np.lexsort((distances, users))
    returned, nearest = np.unique(users[order], return_index=True)
    cuts[returned] = places[order][nearest]
    return cuts
