"""Users and items as they stand now: a model version's, with the changes that it lacks."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np

from nearkin_common.changelog.change import ERASE, Change, keyed_hash
from nearkin_recommender.data.events import (
    CLEAR,
    LIVE,
    RATING,
    SET,
    UNKNOWN,
    VIEW,
    Events,
    counting,
    order_code,
)
from nearkin_recommender.data.histories import NO_TIME, Histories
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.live.changes import EVENT, EVENT_KINDS, Included
from nearkin_recommender.model import Model

_EVENT = np.dtype(
    [("item", "<i4"), ("value", "<f4"), ("time", "<i8"), ("kind", "u1"), ("order", "<i4")]
)
_pack = struct.Struct("<ifqBi").pack
_REMEMBERED = 16  # histories: a call asks for one several times, and a page makes several calls
_NO_EVENTS = Events.of([0, 0], [], [], [], [], [])


class LiveState:
    """One thread at a time may `apply`, while any number read.

    Each of its updates puts a new object in place and alters none, so readers need no lock.
    """

    def __init__(
        self, model: Model, store_id: str = "", key: bytes = b"", erased: Mapping[str, int] = {}
    ) -> None:
        """`erased` gives, by keyed hash, the time at which users were forgotten."""
        self._model, self._stored, self._key = model, model.users, key
        self._included = model.included if model.included.store_id == store_id else Included()
        self.start = self._included.revision * self._included.merged  # the revision to go on from
        self._events: dict[str, bytes] = {}  # by user id, as _EVENT records in the log's order
        self._ids_by_hash: dict[str, str] = {}  # of those users
        self._forgotten: set[str] = set()  # hashes of users whose stored events no longer count
        self._erased = dict(erased)
        self._last_erased = max(erased.values(), default=NO_TIME)
        self._kinds = EVENT_KINDS | {
            EVENT + name: LIVE + kind
            for name, kind in model.aggregation.kinds.items()
            if model.aggregation.adds_up or kind == RATING
        }
        self._ratings = lru_cache(_REMEMBERED)(partial(_ratings, model))
        self._trained_items = {*np.flatnonzero(model.catalog.counts).tolist()}
        self._takers: defaultdict[int, set[str]] = defaultdict(set)  # of the other items
        self.catalog = LiveCatalog(model.catalog, self._included, model.users.other_item_ids)

    def apply(self, changes: Sequence[Change]) -> None:
        added: defaultdict[str, list[bytes]] = defaultdict(list)
        self.catalog.apply(changes)
        numbered, adds_up = self.catalog.numbered, self._model.aggregation.adds_up
        for kind, subject, item_id, value, time, details, revision in changes:
            if code := self._kinds.get(kind) or (adds_up and kind.startswith(EVENT) and UNKNOWN):
                if subject not in added and subject not in self._events:
                    self._ids_by_hash[keyed_hash(self._key, subject)] = subject
                item = numbered(item_id)
                order = order_code(details) if details else 0
                added[subject].append(_pack(item, value or 0, time, code, order))
                if item not in self._trained_items:
                    self._count(item, subject, code, value or 0)
            elif kind == ERASE:
                if revision > self._included.revision:
                    self._forgotten.add(subject)
                self._erased[subject] = max(time, self._erased.get(subject, time))
                self._last_erased = max(time, self._last_erased)
                user_id = self._ids_by_hash.pop(subject, "")
                for takers in self._takers.values():
                    takers.discard(user_id)
                added.pop(user_id, None)
                self._events.pop(user_id, None)
        for user_id, records in added.items():
            self._events[user_id] = b"".join([self._events.get(user_id, b""), *records])

    def event_counts(self) -> dict[int, int]:
        """For items that had no users in training, how many have taken to each since."""
        return {item: len(takers) for item, takers in self._takers.copy().items()}

    def is_forgotten(self, user_id: str, time: int) -> bool:
        """Whether the user was forgotten at `time` or later."""
        if time > self._last_erased:
            return False
        return time <= self._erased.get(keyed_hash(self._key, user_id), NO_TIME)

    def unchanged(self, user_id: str) -> int | None:
        """The user's number in the model, if the model has all there is to know of them."""
        return None if user_id in self._events else self._number(user_id)

    def events(self, user_id: str) -> Events:
        """The stored and live events by time."""
        return _merged(self._model, self._number(user_id), self._events.get(user_id, b""))

    def ratings(self, user_id: str, just_rated: Mapping[int, float] = {}, at: int = 0) -> Histories:
        """The user's ratings, also those of items that are not in the catalog.

        `just_rated` follow the others, a second apart up to `at`.
        """
        if not just_rated:
            return self._ratings(self._number(user_id), self._events.get(user_id, b""))
        timed = enumerate(just_rated.items(), start=at + 1 - len(just_rated))
        sent = b"".join([_pack(item, value, time, SET, 0) for time, (item, value) in timed])
        return self._model.aggregation.histories(_extended(self.events(user_id), sent))

    def trained(self, user_id: str) -> Histories:
        """The ratings that training had, unless the user has been forgotten."""
        return self._ratings(self._number(user_id), b"")

    def unrated(self, user_id: str) -> list[str]:
        """In a model of ratings, the ids of the items that the user has seen without rating."""
        events = self.events(user_id)
        seen = events.items[counting(events, False) & (events.kinds == VIEW)]
        return [self.catalog.ids[item] for item in seen.tolist()]

    def last_time(self, user_id: str, item_id: str | None = None) -> int:
        """That of the user's latest event, or of the latest with this item."""
        _, items, _, times, *_ = self.events(user_id)
        if item_id is not None:
            times = times[items == self.catalog.ids.numbers.get(item_id, -1)]
        return int(times.max(initial=NO_TIME))

    def users_from(self, start: int) -> Iterator[tuple[int, str]]:
        """The places and ids of the users with ratings: the model's, then those who came later."""
        ids = self._stored.ids
        for place in range(start, len(ids)):
            if self.has_ratings(ids[place]):
                yield place, ids[place]
        newcomers = [user_id for user_id in list(self._events) if user_id not in ids.numbers]
        for place in range(max(start, len(ids)), len(ids) + len(newcomers)):
            if self.has_ratings(newcomers[place - len(ids)]):
                yield place, newcomers[place - len(ids)]

    def _count(self, item: int, user_id: str, kind: int, value: float) -> None:
        """The user's latest event with the item says whether they have taken to it."""
        aggregation = self._model.aggregation
        if kind in (CLEAR, UNKNOWN):
            is_for = False
        elif kind == SET or not aggregation.adds_up:
            is_for = value >= self._model.scale.liked
        elif kind == LIVE + RATING:
            is_for = value > 0.6 * aggregation.top_rating
        else:
            is_for = [*aggregation.weights.values()][kind - LIVE] > 0
        (self._takers[item].add if is_for else self._takers[item].discard)(user_id)

    def has_ratings(self, user_id: str) -> bool:
        user = self.unchanged(user_id)
        return bool(
            len(self.ratings(user_id).items) if user is None else self._stored.lengths[user]
        )

    def _number(self, user_id: str) -> int | None:
        if self._forgotten and keyed_hash(self._key, user_id) in self._forgotten:
            return None
        return self._stored.ids.numbers.get(user_id)


def _merged(model: Model, user: int | None, live: bytes) -> Events:
    events = _NO_EVENTS if user is None else model.users.events.user(user)
    if not live:
        return events
    events = _extended(events, live)
    if (events.times[1:] >= events.times[:-1]).all():
        return events
    order = np.argsort(events.times, kind="stable")
    return Events.of(events.starts, *(column[order] for column in events[1:]))


def _ratings(model: Model, user: int | None, live: bytes) -> Histories:
    return model.aggregation.histories(_merged(model, user, live))


def _extended(events: Events, records: bytes) -> Events:
    """One user's `events`, and then those of `records`."""
    more = np.frombuffer(records, _EVENT)
    columns = zip(events[1:], _EVENT.names or (), strict=True)
    size = len(events.items) + len(more)
    return Events.of([0, size], *(np.concatenate([own, more[name]]) for own, name in columns))
