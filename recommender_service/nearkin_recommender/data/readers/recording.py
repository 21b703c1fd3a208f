"""Reads a source as events to record, by the rules that training reads it by."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InvalidInput, listed
from nearkin.progress import note
from nearkin.recommender.options import ColumnOptions
from nearkin_common.arrays import Longs
from nearkin_common.tables import Table
from nearkin_recommender.data.events import PURCHASE, RATING
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.interactions import Interactions
from nearkin_recommender.data.readers import names
from nearkin_recommender.data.readers.feedback import find_unrated
from nearkin_recommender.data.readers.names import type_in_name
from nearkin_recommender.data.readers.parts import Part, table_of
from nearkin_recommender.data.readers.roles import (
    Roles,
    check_folder_names,
    decide_roles,
    refuse_all,
)
from nearkin_recommender.data.readers.rows import apply_roles, optional_ids_of
from nearkin_recommender.data.readers.sources import opened
from nearkin_recommender.data.scale import as_written


class _Read(NamedTuple):
    table: Table
    roles: Roles
    rows: Interactions
    places: Longs  # of those in the table


class EventFile:
    """A `nearkin.plugins.EventFile`, for a model of this `feedback`."""

    def __init__(self, data: str, feedback: str, options: ColumnOptions) -> None:
        self._parts: list[_Read] = []
        with opened(data, options) as source:
            for part in source.parts:
                if (table := table_of(part, options)) is not None:
                    read = partial(_read, part=part, feedback=feedback, options=options)
                    self._parts.append(table.read(read))
        if source.left_out:
            note(f"not read, as their names tell no type: {listed(source.left_out)}")
        if not any(len(part.rows) for part in self._parts):
            raise InvalidInput("there are no events to record", reason="EMPTY_TABLE")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for table, roles, rows, places in self._parts:
            orders = _ids(table, roles.order, places)
            sources = _ids(table, table.find(names.RECOMMENDATION), places)
            columns = rows.users, rows.items, rows.kinds, rows.values, rows.times
            for user, item, kind, value, time, order, source in zip(
                *(column.tolist() for column in columns), orders, sources, strict=True
            ):
                yield {
                    "user": rows.user_ids[user],
                    "item": rows.item_ids[item],
                    "event": rows.types[kind],
                    "value": as_written(value),
                    "time": None if time == NO_TIME else time,
                    "order": order,
                    "recommendation_id": source,
                }

    def place(self, index: int) -> str:
        for table, _, _, places in self._parts:
            if index < len(places):
                return table.where(int(places[index]))
            index -= len(places)
        raise IndexError(index)


def _ids(table: Table, i: int | None, places: Longs) -> list[str | None]:
    if i is None:
        return [None] * len(places)
    codes, ids = optional_ids_of(table, i)
    return list(np.array([*ids, None], object)[codes[places]])


def _read(table: Table, part: Part, feedback: str, options: ColumnOptions) -> _Read:
    named_type = part.named_type or type_in_name(table.source) * (feedback == "events")
    roles = decide_roles(table, options, None, named_type)
    check_folder_names(roles, part.name, options)
    if not roles.is_typed:
        roles = replace(roles, named_type=_plain_type(roles, feedback))
    try:
        rows, gaps, spread, *_, kept = apply_roles(table, roles, undated="now")
    except InvalidInput as error:
        refuse_all(error, table, roles.value, roles.time, options)
    is_rating = rows.kinds == RATING
    counting = is_rating | (rows.values > 0 if feedback == "clicks" else rows.values != 0)
    for text in [*table.notes, f"{table.source}: {roles.describe('events')}"]:
        note(text)
    for lack, (count, place) in gaps.items():
        note(f"rows {lack}: {count:,}, first at {place}")
    if skipped := int((~counting).sum()):
        least = "0 or less" if feedback == "clicks" else "0"
        note(f"{table.source}: rows skipped for a value of {least}: {skipped:,}")
    if (unrated := find_unrated(spread, options)) is not None:
        seen = is_rating & (rows.values == np.float32(unrated))
        counting &= ~seen
        note(f"{table.source}: rows skipped for --unrated {unrated:g}: {seen.sum():,}")
    is_known = is_rating | (rows.times != NO_TIME) | ((rows.kinds == PURCHASE) & (rows.orders != 0))
    if untimed := int((counting & ~is_known).sum()):
        note(
            f"{table.source}: events with no time, which count again if recorded again: {untimed:,}"
        )
    return _Read(table, roles, rows.take(counting), np.flatnonzero(kept)[counting])


def _plain_type(roles: Roles, feedback: str) -> str:
    """What rows with no type are: what their values' name says, or else what the model holds."""
    name = "" if roles.value is None or feedback == "clicks" else roles.names[roles.value]
    if names.ends_in(name, names.COUNT):
        return "purchase"
    if feedback == "ratings" and not name:
        raise InvalidInput(f"{roles.source} has no column of ratings; give --value-column")
    return "rating" if feedback == "ratings" or names.ends_in(name, names.RATING) else "purchase"
