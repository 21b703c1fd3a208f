"""Cuts users' events into a part to train on and a part to test on, and scores lists on that."""

from typing import NamedTuple, Self

import numpy as np

from nearkin_common.arrays import Doubles, Flags, Ints, Longs
from nearkin_recommender.data.events import LIVE, ROW, SET, Events
from nearkin_recommender.data.histories import DAY
from nearkin_recommender.data.orders import baskets, is_purchase, order_keys
from nearkin_recommender.data.scale import Scale

TOP = 10  # the length of the lists that are scored
CALENDAR_WINDOW = 14 * DAY

_TEST_PART = 5  # one rating in this many is held out
_MIN_BEFORE_RETURN = 10  # ratings
_MAX_CART = 30  # items; larger orders are hardly carts
_DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)


class Split(NamedTuple):
    """Two parts with the same users."""

    train: Events
    test: Events

    @classmethod
    def holding_out(cls, events: Events, held: Flags) -> Self:
        return cls(events.where(~held), events.where(held))

    @property
    def request_times(self) -> Longs:
        """For each user with test events, the time of the first."""
        return np.append(self.test.times, 0)[self.test.starts[:-1]]


class Evaluator:
    """Scores lists against the wanted items of a split's test part.

    `users` are those with a history to go by and something to find. Lists are [users, TOP], filled
    up with -1. A wanted item that training never saw is a miss, even if a list has it by luck.
    """

    def __init__(
        self,
        split: Split,
        scale: Scale,
        newcomers: bool = False,
        most: int = 2**62,
        trained: Events | None = None,
    ) -> None:
        """Of over `most` users, so many are drawn with a fixed seed.

        `trained` is what the model has learned from, where that is not the split's training part.
        """
        wanted = split.test.where(is_wanted(split.test, scale))
        users = np.flatnonzero((wanted.lengths > 0) & (newcomers | (split.train.lengths > 0)))
        if len(users) > most:
            users = np.sort(np.random.default_rng(0).choice(users, most, replace=False))
        self.users, self.times = users, split.request_times[users]
        pairs = np.unique(wanted.users.astype(np.int64) << 32 | wanted.items)
        self._wanted_counts = np.bincount(pairs >> 32, minlength=wanted.user_count)[users]
        findable = np.isin(pairs & 0xFFFFFFFF, (trained or split.train).items)
        self._pairs = np.append(pairs[findable], np.iinfo(np.int64).max)

    def ndcg(self, lists: Ints) -> Doubles:
        ideal = np.cumsum(_DISCOUNTS)[np.minimum(self._wanted_counts, TOP) - 1]
        return np.asarray((self._hits(lists) * _DISCOUNTS).sum(axis=1) / ideal)

    def recall(self, lists: Ints) -> Doubles:
        return np.asarray(self._hits(lists).sum(axis=1) / self._wanted_counts)

    def _hits(self, lists: Ints) -> Flags:
        pairs = self.users[:, None] << 32 | lists  # -1 stays -1, which matches nothing
        return np.asarray(self._pairs[np.searchsorted(self._pairs, pairs)] == pairs)


def is_wanted(events: Events, scale: Scale) -> Flags:
    """For each event, whether it is what a list should lead to: a like, or else a purchase."""
    liked = events.values >= scale.confidence.liked
    return liked if scale.is_rated else liked & is_purchase(events)


def same_visit(events: Events) -> Split:
    """Each user's last fifth. Where people rate in bursts, it follows the rest within minutes."""
    return cut_at(events, last_fifths(events))


def returning(events: Events) -> Split:
    """What each user did after coming back. Users who never did only train."""
    return cut_at(events, returns(events))


def next_item(events: Events) -> Split:
    """Each user's last event, of those who have three or more."""
    return cut_at(events, last_items(events))


def calendar(events: Events, date: int, window: int = CALENDAR_WINDOW) -> Split:
    """Everyone cut at one time: only this keeps other users' future out of training."""
    tested = (events.times >= date) & (events.times < date + window)
    return Split(events.where(events.times < date), events.where(tested))


def next_order(split: Split) -> Split:
    """`split` with only each user's first order to test on."""
    lines = split.test.where(is_purchase(split.test))
    first = np.repeat(lines.starts[:-1], lines.lengths)
    return Split(split.train, lines.where(order_keys(lines) == order_keys(lines)[first]))


def carts(orders: Events, seed: int = 0, draws: int = 1) -> Split:
    """Each order as a user, `draws` times, with one of its items held out at random."""
    whole = baskets(orders)
    whole = whole.take(np.repeat(np.flatnonzero(whole.lengths <= _MAX_CART), draws))
    hidden = np.random.default_rng(seed).integers(whole.lengths)
    return Split.holding_out(Events.of_histories(whole), whole.places == hidden[whole.users])


def at_random(events: Events, seed: int = 0) -> Split:
    """A random fifth of each user's ratings, for data without times.

    Where there are views too, it is a random fifth of the purchases, and at least one.
    """
    random, users = np.random.default_rng(seed), events.users
    eligible = np.isin(events.kinds, (ROW, LIVE + ROW, SET))
    counts = np.bincount(users[eligible], minlength=events.user_count)
    held_counts = np.maximum(counts // _TEST_PART, (counts > 0) & (counts < events.lengths))
    shuffled = np.argsort(users + (eligible + random.random(len(users))) / 2, kind="stable")
    held = np.empty(len(users), np.bool_)
    held[shuffled] = events.places >= (events.lengths - held_counts)[users]
    return Split.holding_out(events, held)


def cut_at(events: Events, cuts: Longs) -> Split:
    """Train on each user's first `cuts` events, and test on the rest."""
    return Split.holding_out(events, events.places >= cuts[events.users])


def last_fifths(events: Events) -> Longs:
    return events.lengths - events.lengths // _TEST_PART


def last_items(events: Events) -> Longs:
    return np.asarray(events.lengths - (events.lengths > 2))


def returns(events: Events) -> Longs:
    """For each user, the gap of over a day that is nearest to 80% of the history; else its end."""
    cuts, places = events.lengths, events.places
    gaps = np.diff(events.times, prepend=0) > DAY
    candidates = np.flatnonzero(gaps & (places >= _MIN_BEFORE_RETURN))
    users, places = events.users[candidates], places[candidates]
    distances = np.abs(places * _TEST_PART - cuts[users] * (_TEST_PART - 1))
    order = np.lexsort((distances, users))
    returned, nearest = np.unique(users[order], return_index=True)
    cuts[returned] = places[order][nearest]
    return cuts
