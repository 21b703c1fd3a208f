"""The classifier's kinds of change in the log, and how much of the log a model version has.

The subject of a change is an example's id, and removing one is the log's own ERASE. Its item is the
alias of the table's row that it concerns, if any; its value is 1 if it corrects a label.
"""

import json
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin_classifier.encoders.base import Value
from nearkin_common.changelog.change import ERASE, Change

PUT, RELABEL = "put", "relabel"  # their details hold the label, and for PUT the values by name

_DERIVED, _OF_COLUMN = "r", "c"  # start an item, and say what kind of id its row had


class Target(NamedTuple):
    """The example that a change is for."""

    id: str  # in an erasure, its keyed hash
    alias: int = 0
    is_of_column: bool = False

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(change.subject, int(change.item[1:] or "0", 16), change.item[:1] == _OF_COLUMN)

    @property
    def is_derived(self) -> bool:
        return bool(self.alias) and not self.is_of_column

    def teach(self, label: str, values: Mapping[str, Value] | None, *, corrects: bool) -> Change:
        """The change that gives it this label and, unless they are None, these values."""
        details = {"label": label} | ({} if values is None else {"values": values})
        text = json.dumps(details, ensure_ascii=False, default=np.ndarray.tolist)
        return self._change(RELABEL if values is None else PUT, float(corrects), text)

    def erase(self) -> Change:
        return self._change(ERASE, None, "")

    def _change(self, kind: str, value: float | None, details: str) -> Change:
        item = f"{_OF_COLUMN if self.is_of_column else _DERIVED}{self.alias:x}" * bool(self.alias)
        return Change(kind, self.id, item, value, int(time.time()), details)


def taught_by(change: Change) -> tuple[str, dict[str, Value] | None]:
    """The label and the values that `Target.teach` was given."""
    details = json.loads(change.details)
    if "values" not in details:
        return details["label"], None
    values = details["values"].items()
    return details["label"], {n: np.array(v) if isinstance(v, list) else v for n, v in values}


class Included(NamedTuple):
    store_id: str = ""
    revision: int = 0  # up to which the version has the changes of that store

    def start(self, store_id: str) -> int:
        """The revision to go on from."""
        return self.revision if store_id == self.store_id else 0

    def stored(self) -> dict[str, Any]:
        return {"store": self.store_id, "revision": self.revision} if self.store_id else {}

    @classmethod
    def load(cls, details: Mapping[str, Any]) -> Self:
        return cls(details.get("store", ""), details.get("revision", 0))
