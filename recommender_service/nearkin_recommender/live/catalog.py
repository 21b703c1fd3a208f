"""The catalog as it stands now: a model version's, with the changes that it lacks."""

import threading
from collections.abc import Iterable, Sequence

import numpy as np

from nearkin.errors import NotFound, quoted
from nearkin.recommender.attributes import attribute_key, kind_of
from nearkin_common.arrays import Flags
from nearkin_common.changelog.change import Change
from nearkin_recommender.data.attributes import Attributes, Column, with_room
from nearkin_recommender.data.catalog import DELETED, PUT, TITLE, Catalog
from nearkin_recommender.data.vocabulary import Vocabulary
from nearkin_recommender.live.changes import HIDE, Included
from nearkin_recommender.live.items import ADD_ITEM, DELETE_ITEM, ITEM_KINDS, Fields, fields_of


class LiveCatalog:
    """It numbers every item that is ever named, after the version's. One that only events have
    named counts as deleted until it is put.

    A change is written in place, so it costs the same in a catalog of any size. Hold `lock` to
    read more than one value.
    """

    def __init__(self, stored: Catalog, included: Included, other_ids: Iterable[str] = ()) -> None:
        self.stored, self._revision = stored, included.revision
        self.lock = threading.RLock()
        self.ids, self.titles, self.statuses = stored.ids, [*stored.titles], stored.statuses
        self.attributes = Attributes({k: c.copy() for k, c in stored.attributes.items()})
        # Each item that came, went, or got other words, in order. Caches and indexes follow it.
        self.reworded: list[int] = []
        for item_id in other_ids:
            self.numbered(item_id)
        self._hidden = {self.numbered(item_id) for item_id in included.hidden}
        self.shown = self._shown()

    def __len__(self) -> int:
        return int(np.count_nonzero(self.statuses))

    def find(self, item_id: str) -> int | None:
        item = self.ids.numbers.get(item_id)
        return None if item is None or self.statuses.item(item) == DELETED else item

    def in_history(self, item_id: str) -> int | None:
        """As `find`, but the version's items count even when deleted, as their events do."""
        item = self.stored.ids.numbers.get(item_id)
        return self.find(item_id) if item is None else item

    def number(self, item_id: str) -> int:
        if (item := self.find(item_id)) is None:
            raise NotFound(f"the model has no item {quoted(item_id)}", reason="UNKNOWN_ITEM")
        return item

    def numbered(self, item_id: str) -> int:
        """The item's number, which it gets now if it has none."""
        if (item := self.ids.numbers.get(item_id)) is None:
            with self.lock:
                ids = Vocabulary(self.ids) if self.ids is self.stored.ids else self.ids
                numbers, item = ids.numbers, len(ids)
                self.statuses = with_room(self.statuses, item, DELETED)
                self.titles.append("")
                ids.append(item_id)
                numbers[item_id], self.ids = item, ids
        return item

    def apply(self, changes: Sequence[Change]) -> None:
        own = [c for c in changes if c.kind == HIDE or c.kind in ITEM_KINDS]
        if not own:
            return
        with self.lock:
            for change in own:
                if change.kind == HIDE:
                    hide = self._hidden.add if change.value else self._hidden.discard
                    hide(self.numbered(change.item))
                elif not 0 < change.revision <= self._revision:
                    self._change(change)
            self.shown = self._shown()

    def _change(self, change: Change) -> None:
        item = self.numbered(change.item)
        status = was = self.statuses.item(item)
        if change.kind == DELETE_ITEM:
            fields: Fields = dict.fromkeys([TITLE, *self.attributes.row(item)])
            status = DELETED
        else:
            fields = fields_of(change)
            if change.kind == ADD_ITEM or TITLE in fields or was == DELETED:
                status = PUT
        if status != was:
            self.statuses = with_room(self.statuses, item, DELETED)
            self.statuses[item] = status
        if self._write(item, fields) or status != was:
            self.reworded.append(item)

    def _write(self, item: int, fields: Fields) -> bool:
        """Returns whether a text changed."""
        reworded = False
        for name, value in fields.items():
            if name == TITLE:
                reworded |= self.titles[item] != (value or "")
                self.titles[item] = str(value or "")
                continue
            column = self.attributes.find(name)
            if value is not None and not column:
                column = Column.of(name, [], kind_of(value))
                self.attributes = Attributes({**self.attributes, attribute_key(name): column})
            # The kinds differ if two servers made the attribute at once, or after a rollback.
            if column and (value is None or kind_of(value) == column.kind):
                reworded |= column.kind == "text" and column.get(item) != value
                column.set(item, value)
        return reworded

    def _shown(self) -> Flags | None:
        """For each item, whether lists may hold it; None if that is so of just the version's."""
        shown, size = self.statuses != DELETED, len(self.stored)
        shown[[*self._hidden]] = False
        return None if shown[:size].all() and not shown[size:].any() else shown
