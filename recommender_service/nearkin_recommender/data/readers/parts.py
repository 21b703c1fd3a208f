"""Reads one part of a table of ratings. A lone file or a DataFrame is a table of one part."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Self

import pyarrow as pa

from nearkin.errors import InvalidInput
from nearkin.recommender.options import ColumnOptions, FitOptions
from nearkin_common.tables import Table, read_table
from nearkin_common.tables.faults import first_fault
from nearkin_common.tables.files import File
from nearkin_recommender.data.interactions import Interactions
from nearkin_recommender.data.readers import names
from nearkin_recommender.data.readers.feedback import Spread
from nearkin_recommender.data.readers.items import Items, items_within, merge, with_titles
from nearkin_recommender.data.readers.roles import (
    Roles,
    check_folder_names,
    decide_roles,
    refuse_all,
)
from nearkin_recommender.data.readers.rows import Gaps, apply_roles
from nearkin_recommender.data.readers.shapes import as_rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Part:
    data: "File | str | pd.DataFrame"  # a text is a database's URL, or - for standard input
    name: str = ""  # its path within the folder of parts, if it is in one
    has_items_file: bool = False
    named_type: str = ""  # of its events, in a folder that has files for each type


@dataclass
class Survey:
    """What is known of one or more parts, without their rows. It grows with items only."""

    roles: Roles
    rows: int
    notes: dict[str, str]  # what the reader decided, and the first part that it did so for
    gaps: Gaps
    spread: Spread | None
    oldest: int | None
    types: Counter[str]
    roles_by_type: dict[str, Roles]  # where each type has files of its own
    item_ids: dict[str, None]
    items: Items

    def extend(self, later: Self) -> None:
        self.rows += later.rows
        for note, part in list(later.notes.items())[1:]:  # the first gives the part's shape
            self.notes.setdefault(note, part)
        for lack, (count, place) in later.gaps.items():
            before, first = self.gaps.get(lack, (0, place))
            self.gaps[lack] = before + count, first
        if self.spread and later.spread:
            self.spread += later.spread
        self.oldest = min({self.oldest, later.oldest} - {None}, default=None)  # type: ignore[type-var]
        self.types += later.types
        self.roles_by_type = later.roles_by_type | self.roles_by_type
        self.item_ids |= later.item_ids
        merge(self.items, later.items)


def read_part(
    part: Part, options: FitOptions, roles: Roles | None
) -> tuple[Interactions, Survey] | None:
    """The rows of `part`, or None for an empty one in a folder. The first decides the `roles`."""
    if (table := table_of(part, options)) is None:
        return None
    found = table.read(partial(_surveyed, part=part, options=options, roles=roles))
    del table
    pa.default_memory_pool().release_unused()
    return found


def _surveyed(
    table: Table, part: Part, options: FitOptions, roles: Roles | None
) -> tuple[Interactions, Survey]:
    roles = roles.within(table) if roles and not part.named_type else _decide(table, part, options)
    try:
        rows, gaps, spread, oldest, types, _ = apply_roles(table, roles)
    except InvalidInput as error:
        refuse_all(error, table, roles.value, roles.time, None if roles.is_typed else options)
    items = items_within(table, roles)
    return rows, Survey(
        roles,
        len(table),
        {note.removeprefix(f"{table.source}: "): table.source for note in table.notes},
        gaps,
        spread,
        oldest,
        types,
        {part.named_type: roles} if part.named_type else {},
        dict.fromkeys(rows.item_ids),
        items,
    )


def _decide(table: Table, part: Part, options: FitOptions) -> Roles:
    roles = decide_roles(table, options, options.feedback, part.named_type)
    check_folder_names(roles, part.name, options)
    if options.items:
        return roles
    return with_titles(table, roles, None if part.has_items_file else options.title_column)


def table_of(part: Part, options: ColumnOptions) -> Table | None:
    """The part's table. It and its errors go by the part's path, as names recur in partitions."""
    expected = [*names.USER, *names.ITEM, *names.VALUE, *names.TIME, *names.EVENT]
    baskets = None if options.layout is None else options.layout == "baskets"
    try:
        table = read_table(part.data, options, expected_names=expected, baskets=baskets)
        table = table.read(partial(as_rows, options=options))
    except InvalidInput as error:
        if error.reason == "RAGGED_ROW" and baskets is None and first_fault(error) == str(error):
            error.args = (f"{error}. If each line is a list of items, give --layout baskets",)
        if not part.name:
            raise
        if error.reason == "EMPTY_TABLE":
            return None
        if part.name not in str(error):
            error.args = (str(error).replace(PurePath(part.name).name, part.name, 1),)
        raise
    table.notes = [note.replace(table.source, part.name or table.source, 1) for note in table.notes]
    table.source = part.name or table.source
    return table
