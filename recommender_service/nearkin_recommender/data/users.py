"""The users that a model was trained on."""

from dataclasses import dataclass
from typing import Any, Self

from nearkin_common.arrays import Longs
from nearkin_common.registry import Part
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class Users:
    """Their events are kept, and not only their histories, so that time can decide between those
    and a live change."""

    ids: Vocabulary
    events: Events
    lengths: Longs  # of their histories; 0 where all ratings were taken back
    other_item_ids: list[str]  # in events but in no history, numbered after the catalog's

    def stored(self) -> dict[str, Any]:
        own = {"ids": self.ids, "lengths": self.lengths, "other-item-ids": self.other_item_ids}
        return {**own, **self.events.stored()}

    @classmethod
    def load(cls, part: Part) -> Self:
        ids, events = Vocabulary(part["ids"]), Events.load(part)
        return cls(ids, events, part["lengths"], part["other-item-ids"])
