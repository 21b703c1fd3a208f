"""Counts the lists that a model version serves, and the events that carry a list's id."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.v1.model_pb2 import RecommenderTraffic
from nearkin_common.arrays import Flags
from nearkin_common.registry.folder import version_number
from nearkin_recommender.data.histories import DAY
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.live.changes import EVENT, RATE
from nearkin_recommender.monitoring.list_ids import PLACEMENTS, ListIds
from nearkin_recommender.pipeline.query import Picks

Origin = tuple[str, str]  # a version and a placement

_CREDITS = {  # the field of PlacementCounts for each kind of change
    EVENT + "view": "click_count",
    EVENT + "cart": "cart_count",
    EVENT + "purchase": "purchase_count",
    EVENT + "rating": "rating_count",
    RATE: "rating_count",
}


@dataclass
class Tally:
    versions: Collection[str]  # in the model folder
    counts: defaultdict[Origin, Counter[str]]  # by the fields of PlacementCounts
    uncredited: int
    shown_at: dict[int, float]  # when each item was last listed
    listable: Flags | None  # for each item; None if that has not changed

    def add(self, later: Self) -> None:
        self._add_counts(later, later.counts)
        self.shown_at |= later.shown_at
        if later.listable is not None:
            self.listable = later.listable

    def inherit(self, replaced: Self) -> None:
        self._add_counts(replaced, [each for each in replaced.counts if each[0] in self.versions])

    def report(self) -> RecommenderTraffic:
        assert self.listable is not None  # a monitor's first tally has it
        items = np.fromiter(self.shown_at, np.int64)
        is_recent = np.fromiter(self.shown_at.values(), np.float64) > time.monotonic() - DAY
        shown = self.listable[items[is_recent & (items < len(self.listable))]]
        traffic = RecommenderTraffic(
            item_count=int(self.listable.sum()),
            shown_item_count=int(shown.sum()),
            uncredited_event_count=self.uncredited,
        )
        for version, placement in sorted(self.counts, key=_newest_first):
            counts = self.counts[version, placement]
            traffic.placements.add(model_version=version, placement=placement, **counts)
        return traffic

    def _add_counts(self, other: Self, origins: Iterable[Origin]) -> None:
        self.uncredited += other.uncredited
        for origin in origins:
            self.counts[origin] += other.counts[origin]


class Monitor:
    def __init__(
        self, version: str, versions: Collection[str], key: bytes, catalog: LiveCatalog
    ) -> None:
        self._version, self._versions, self._catalog = version, {version, *versions}, catalog
        self._ids = ListIds(key, version, self._versions)
        self._lock = threading.Lock()
        # By placement: the lists, the fallbacks among them, and those for unknown users.
        self._lists: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
        self._events: Counter[tuple[Origin | None, str]] = Counter()  # by origin and kind
        self._shown: set[int] = set()
        self._mask: object = object()  # the catalog's `shown`, as the last tally had it

    def note_list(self, placement: str, picks: Picks, is_unknown_user: bool = False) -> str:
        """Returns the list's id."""
        with self._lock:
            counts = self._lists[placement]
            counts[0] += 1
            counts[1] += True not in picks.personal
            counts[2] += is_unknown_user
            self._shown.update(picks.items)
        return self._ids.new(placement)

    def note_lists(self, placement: str, lists: Sequence[Picks], unknown_users: int) -> list[str]:
        """As `note_list` for each, in half the time."""
        fallbacks = [True in picks.personal for picks in lists].count(False)
        with self._lock:
            counts = self._lists[placement]
            counts[:] = counts[0] + len(lists), counts[1] + fallbacks, counts[2] + unknown_users
            self._shown.update(*[picks.items for picks in lists])
        return self._ids.many(placement, len(lists))

    def note_events(self, events: Iterable[tuple[str, str]]) -> None:
        """Each event is given as its list's id and its kind of change."""
        counts = Counter((self._ids.origin(list_id), kind) for list_id, kind in events)
        with self._lock:
            self._events.update(counts)

    @property
    def has_news(self) -> bool:
        return bool(self._lists or self._events) or self._mask is not self._catalog.shown

    def take(self) -> Tally:
        with self._lock:
            lists, events, shown = dict(self._lists), self._events, self._shown
            self._events, self._shown = Counter(), set()
            self._lists.clear()
        shown_at = dict.fromkeys(shown, time.monotonic())
        tally = Tally(self._versions, defaultdict(Counter), 0, shown_at, None)
        for placement, (count, fallbacks, unknown_users) in lists.items():
            tally.counts[self._version, placement].update(
                list_count=count, fallback_count=fallbacks, unknown_user_count=unknown_users
            )
        for (origin, kind), count in events.items():
            if not origin:
                tally.uncredited += count
            elif kind in _CREDITS:
                tally.counts[origin][_CREDITS[kind]] += count
        if (mask := self._catalog.shown) is not self._mask:
            self._mask = mask
            tally.listable = np.ones(len(self._catalog.stored), bool) if mask is None else mask
        return tally


def _newest_first(origin: Origin) -> tuple[int, int]:
    return -version_number(origin[0]), PLACEMENTS.index(origin[1])
