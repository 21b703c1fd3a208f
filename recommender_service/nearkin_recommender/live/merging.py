"""Reads the change log for training, which merges it with the files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.progress import note
from nearkin_common.arrays import Longs
from nearkin_common.changelog.change import ERASE, Change, keyed_hash
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.events import CLEAR, LIVE, RATING, SET, TYPES, order_code
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.interactions import RECORD, Interactions, with_types
from nearkin_recommender.live.changes import EVENT, EVENT_KINDS, HIDE, Included
from nearkin_recommender.live.items import ITEM_KINDS

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog

_OF_RATINGS = SET, CLEAR, LIVE + RATING


@dataclass(frozen=True)
class ForgottenUsers:
    """Called with some user ids, it gives the time at which each was last forgotten."""

    key: bytes
    times: Mapping[str, int]  # by keyed hash

    def __call__(self, user_ids: Iterable[str]) -> Longs:
        hashes = (keyed_hash(self.key, user_id) for user_id in user_ids)
        return np.array([self.times.get(hashed, NO_TIME - 1) for hashed in hashes], np.int64)


class LiveChanges(NamedTuple):
    rows: Interactions
    forgotten: ForgottenUsers | None
    included: Included
    items: Sequence[Change]

    @classmethod
    def read(cls, log: "ChangeLog", with_ratings: bool) -> Self:
        """Forgotten users and changes to items count even without the ratings."""
        user_ids: dict[str, int] = {}
        item_ids: dict[str, int] = {}
        forgotten: dict[str, int] = {}
        hiding: dict[str, bool] = {}
        kinds, types = dict(EVENT_KINDS), [*TYPES]
        items: list[Change] = []
        pages, revision = [np.empty(0, RECORD)], 0
        for _, revision, changes in log.since(0):  # noqa: B007
            rows = []
            items += [change for change in changes if change.kind in ITEM_KINDS]
            for kind, subject, item_id, value, time, details, _ in changes:
                if kind == ERASE:
                    forgotten[subject] = max(time, forgotten.get(subject, time))
                elif kind == HIDE:
                    hiding[item_id] = bool(value)
                elif with_ratings and kind not in ITEM_KINDS:
                    if kind not in kinds:
                        types = [*with_types(types, [name := kind.removeprefix(EVENT)])]
                        kinds[kind] = LIVE + types.index(name)
                    user = user_ids.setdefault(subject, len(user_ids))
                    item = item_ids.setdefault(item_id, len(item_ids))
                    rows.append((user, item, value or 0, time, kinds[kind], order_code(details)))
            pages.append(np.array(rows, RECORD))
        return cls(
            Interactions.of_records([*user_ids], [*item_ids], np.concatenate(pages), types),
            ForgottenUsers(log.key, forgotten) if forgotten else None,
            Included(
                log.owner.store_id, revision, with_ratings, frozenset(filter(hiding.get, hiding))
            ),
            items,
        )

    def describe(self) -> None:
        counts = {
            "live events merged in": (self.rows.kinds < SET).sum(),
            "live ratings merged in": (self.rows.kinds == SET).sum(),
            "ratings taken back": (self.rows.kinds == CLEAR).sum(),
            "forgotten users left out": len(self.forgotten.times) if self.forgotten else 0,
        }
        for what, count in counts.items():
            if count:
                note(f"{what}: {count:,}")


def check_scale(dataset: Dataset) -> None:
    """Refuse live ratings that lie far off the scale of the file, as they would stretch it; and
    live events that a model of ratings cannot hold."""
    source, _, ends, _ = dataset.description
    if ends is None:
        return
    if dataset.events.sum(
        lambda block: int(((block.kinds >= LIVE) & ~np.isin(block.kinds, _OF_RATINGS)).sum())
    ):
        raise InvalidInput(
            f"{source} holds ratings, but the model has live events of other types; train it "
            "into a new folder",
            reason="SCALE_MISMATCH",
        )
    low, high = ends
    slack = (high - low) / 4  # the file may just lack the ends of its scale

    off: list[float] = dataset.events.sum(
        lambda block: [
            value
            for value in np.unique(
                block.values[np.isin(block.kinds, (SET, LIVE + RATING))]
            ).tolist()
            if max(low - value, value - high) >= max(slack, 1e-6)
        ]
    )
    if off:
        raise InvalidInput(
            f"the ratings of {source} run from {low:g} to {high:g}, but the model has live "
            f"ones such as {max(off, key=abs):g}; train this scale into a new folder",
            reason="SCALE_MISMATCH",
        )
