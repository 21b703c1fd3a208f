"""Ways to cut users' histories into a part to train on and a part to test on."""

from typing import NamedTuple, Self

import numpy as np

from nearkin_common.arrays import Flags, Longs
from nearkin_recommender.model.histories import DAY, Histories

_TEST_PART = 5  # one rating in this many is held out
_MIN_BEFORE_RETURN = 10  # ratings
CALENDAR_WINDOW = 14 * DAY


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
    held[shuffled] = _places(histories) >= last_fifths(histories)[users]
    return Split.holding_out(histories, held)


def cut_at(histories: Histories, cuts: Longs) -> Split:
    """Train on each user's first `cuts` ratings, and test on the rest."""
    return Split.holding_out(histories, _places(histories) >= cuts[histories.users])


def last_fifths(histories: Histories) -> Longs:
    return histories.lengths - histories.lengths // _TEST_PART


def returns(histories: Histories) -> Longs:
    """For each user, the gap of over a day that is nearest to 80% of the history; else its end."""
    cuts, places = histories.lengths, _places(histories)
    gaps = np.diff(histories.times, prepend=0) > DAY
    candidates = np.flatnonzero(gaps & (places >= _MIN_BEFORE_RETURN))
    users, places = histories.users[candidates], places[candidates]
    distances = np.abs(places * _TEST_PART - cuts[users] * (_TEST_PART - 1))
    order = np.lexsort((distances, users))
    returned, nearest = np.unique(users[order], return_index=True)
    cuts[returned] = places[order][nearest]
    return cuts


def _places(histories: Histories) -> Longs:
    """Each rating's place in its user's history."""
    return np.arange(len(histories.items)) - np.repeat(histories.starts[:-1], histories.lengths)
