"""The RPCs on the catalog's items."""

import time
from collections.abc import Callable
from typing import Any

from nearkin import limits
from nearkin.errors import InvalidInput, quoted
from nearkin.recommender.attributes import (
    GENRES,
    Value,
    attribute_key,
    kind_of,
    value_fields,
)
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog.change import Change
from nearkin_recommender.api.events import checked_id
from nearkin_recommender.api.replies import ROOM
from nearkin_recommender.api.requests import read_value
from nearkin_recommender.data.attributes import MAX_ATTRIBUTES, Attributes, Column, as_texts
from nearkin_recommender.data.catalog import TITLE
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.live.items import ADD_ITEM, CHANGE_ITEM, DELETE_ITEM, Fields, item_change

_MAX_TITLE_LENGTH = 1_000
_MAX_NAME_LENGTH = 100
_MAX_ITEM_BYTES = 2**16

# Commits a request's changes. It returns a revision that has them, and whether this was a retry.
Write = Callable[[Any, list[Change]], tuple[int, bool]]


class ItemServicer:
    def __init__(self, catalog: LiveCatalog, version: str, write: Write) -> None:
        self._catalog, self._version, self._write = catalog, version, write

    def put_items(self, request: pb.PutItemsRequest) -> pb.PutItemsResponse:
        limits.check_batch(len(request.items), limits.MAX_BATCH_ITEMS)
        columns, now = Attributes(self._catalog.attributes), time.time()
        changes = []
        for place, item in enumerate(request.items, 1):
            try:
                kind = (
                    CHANGE_ITEM
                    if self._catalog.find(checked_id("item", item.id)) is not None
                    else ADD_ITEM
                )
                changes.append(item_change(kind, item.id, now, _fields(item, columns)))
            except InvalidInput as error:
                message = f"item {place:,}, {quoted(item.id)}: {error}"
                raise InvalidInput(message, reason=error.reason) from None
        added = {change.item for change in changes if change.kind == ADD_ITEM}
        revision, _ = self._write(request, changes)
        return pb.PutItemsResponse(
            revision=revision, model_version=self._version, added_count=len(added)
        )

    def get_items(self, request: pb.GetItemsRequest) -> pb.GetItemsResponse:
        limits.check_batch(len(request.item_ids), limits.MAX_BATCH_ITEMS)
        reply, catalog, room = pb.GetItemsResponse(model_version=self._version), self._catalog, ROOM
        with catalog.lock:
            for place, item_id in enumerate(request.item_ids):
                if (item := catalog.find(checked_id("item", item_id))) is None:
                    reply.unknown_item_ids.append(item_id)
                    room -= len(item_id.encode()) + 4
                else:
                    found = reply.items.add(id=item_id, title=catalog.titles[item])
                    for name, value in catalog.attributes.row(item).items():
                        found.attributes.add(name=name, **value_fields(name, value))
                    room -= found.ByteSize() + 4
                if room < 0:
                    limits.check_batch(len(request.item_ids), place)
        return reply

    def delete_items(self, request: pb.DeleteItemsRequest) -> pb.DeleteItemsResponse:
        limits.check_batch(len(request.item_ids), limits.MAX_BATCH_ITEMS)
        ids, now = dict.fromkeys(checked_id("item", each) for each in request.item_ids), time.time()
        found = sum(self._catalog.find(item_id) is not None for item_id in ids)
        revision, _ = self._write(request, [item_change(DELETE_ITEM, each, now) for each in ids])
        return pb.DeleteItemsResponse(
            revision=revision, model_version=self._version, deleted_count=found
        )


def _fields(item: pb.CatalogItem, columns: Attributes) -> Fields:
    """What `item` changes, under the catalog's own names. Its new attributes join `columns`."""
    limits.check_range("its size in bytes", item.ByteSize(), 0, _MAX_ITEM_BYTES)
    limits.check_range("the title's length", len(item.title), 0, _MAX_TITLE_LENGTH)
    fields: dict[str, Value | None] = {TITLE: item.title} if item.HasField("title") else {}
    for attribute in item.attributes:
        name, value = attribute.name, read_value(attribute.name, attribute)
        limits.check_range("the length of an attribute's name", len(name), 1, _MAX_NAME_LENGTH)
        if (key := attribute_key(name)) in ("id", TITLE):
            raise InvalidInput(f"{quoted(name)} cannot be the name of an attribute")
        if value in ("", ()):
            value = None
        if not (column := columns.find(name)):
            if value is None:
                continue
            limits.check_range("the number of attributes", len(columns) + 1, 0, MAX_ATTRIBUTES)
            kind = "text" if key in (GENRES, "categories") else kind_of(value)
            column = columns[key] = Column.of(name, [], kind)
        if value is not None:
            value = column.checked(value)
        fields[column.name] = as_texts(value) if value and column is columns.genres else value
    return fields
