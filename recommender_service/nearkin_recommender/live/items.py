"""Changes to items as the log holds them, and how training merges them with the files."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from nearkin.errors import quoted
from nearkin.progress import note
from nearkin.recommender.attributes import GENRES, Value, attribute_key, kind_of
from nearkin_common.changelog.change import Change
from nearkin_recommender.data.catalog import DELETED, LISTED, PUT, TITLE, Item
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.vocabulary import Vocabulary

# These have no subject. `value` is the time to a fraction of a second, and `details` the fields.
ADD_ITEM, CHANGE_ITEM, DELETE_ITEM = ITEM_KINDS = "add-item", "change-item", "delete-item"

Fields = Mapping[str, Value | None]  # the title and attributes by name; None takes one away


def item_change(kind: str, item_id: str, time: float, fields: Fields | None = None) -> Change:
    details = json.dumps(fields, default=lambda value: {"time": value.timestamp()})
    return Change(kind, "", item_id, time, int(time), details if fields else "")


def fields_of(change: Change) -> Fields:
    return {name: _value(each) for name, each in json.loads(change.details or "{}").items()}


def with_item_changes(dataset: Dataset, changes: Iterable[Change]) -> Dataset:
    """Field by field, the later of a change and the items file stands.

    What order lines say of an item is older than any change.
    """
    if not changes:
        return dataset
    files = dataset.description.items
    items, blank = dict(files), Item()
    columns = dataset.catalog.attributes
    known = {key: (column.name, column.kind) for key, column in columns.items()}
    if columns.genres:
        known[GENRES] = columns.genres.name, "text"
    misfits: Counter[str] = Counter()
    for change in changes:
        filed, item = files.get(change.item, blank), items.get(change.item, blank)
        is_older = filed.status == LISTED and filed.time > (change.value or 0)
        if change.kind == DELETE_ITEM:
            items[change.item] = filed if is_older else Item(status=DELETED)
            continue
        title, attributes, fields = item.title, dict(item.attributes), fields_of(change)
        for given, value in fields.items():
            key = attribute_key(given)
            if value is not None:
                known.setdefault(key, (given, kind_of(value)))
            name, kind = known.get(key, (given, None))
            if is_older and attribute_key(name) in filed.stated:
                continue
            if name == TITLE:
                title = str(value or "")
            elif value is None:
                attributes.pop(name, None)
            elif kind_of(value) == kind:
                attributes[name] = value
            else:
                misfits[name] += 1
        # A change of stock alone does not keep an item that the files have since dropped.
        is_kept = change.kind == ADD_ITEM or TITLE in fields or item.status == DELETED
        items[change.item] = Item(title, attributes, PUT if is_kept else item.status)
    note(f"items with live changes: {len({change.item for change in changes}):,}")
    for name, count in misfits.items():
        note(f"live values of {quoted(name)} left out, as its type has changed: {count:,}")
    ids = Vocabulary(dict.fromkeys([*dataset.catalog.ids, *dataset.other_item_ids, *items]))
    description = dataset.description._replace(items=items)
    return Dataset.of(description, dataset.user_ids, ids, dataset.events)


def _value(stored: Any) -> Value | None:
    if isinstance(stored, dict):
        return datetime.fromtimestamp(stored["time"], UTC)
    return tuple(stored) if isinstance(stored, list) else stored
