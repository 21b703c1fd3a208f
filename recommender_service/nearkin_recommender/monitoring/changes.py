"""Counts the live changes that a model version lacks."""

from collections import Counter
from collections.abc import Callable, Sequence

from nearkin_common.changelog.change import ERASE, Change
from nearkin_recommender.live.changes import EVENT, HIDE, RATE, UNRATE, Included

_OF_USERS = {RATE: "ratings", UNRATE: "ratings taken back"}
_OTHERS = {ERASE: "users forgotten", HIDE: "items hidden or shown"}


class ChangeCounts:
    """It stands between a replica and the `apply` of its state."""

    def __init__(
        self, apply: Callable[[Sequence[Change]], None], included: Included, store_id: str
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._apply = apply
        # Even a version that merged no ratings has all the other changes up to here.
        self._revision = included.revision * (included.store_id == store_id)

    def apply(self, changes: Sequence[Change]) -> None:
        self._apply(changes)
        kinds = Counter([(change.kind, change.revision > self._revision) for change in changes])
        for (kind, is_later), count in kinds.items():
            if name := "events" if kind.startswith(EVENT) else _OF_USERS.get(kind):
                self.counts[name] += count
            elif is_later:
                self.counts[_OTHERS.get(kind, "item changes")] += count
