"""The recommender's kinds of change in the log, and how much of the log a model version has."""

from typing import Any, NamedTuple, Self

from nearkin_common.registry import Part
from nearkin_recommender.data.events import CLEAR, SET

# The subject of a change is a user. Forgetting one is the log's own ERASE.
RATE, UNRATE = "rate", "unrate"
EVENT = "event:"  # and then its type; its details are its order's id
HIDE = "hide"  # has no subject; the value 1 hides the item, and 0 shows it again

EVENT_KINDS = {RATE: SET, UNRATE: CLEAR}


class Included(NamedTuple):
    store_id: str = ""
    revision: int = 0  # up to which training left out forgotten users and noted hidden items
    merged: bool = False  # whether it also took in the ratings up to there
    hidden: frozenset[str] = frozenset()

    def stored(self) -> dict[str, Any]:
        position = {"store": self.store_id, "revision": self.revision, "merged": self.merged}
        return position | {"hidden": sorted(self.hidden)}

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(part["store"], part["revision"], part["merged"], frozenset(part["hidden"]))
