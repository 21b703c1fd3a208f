"""Turns baskets, a column of lists, or a matrix of users and items into a row for each event."""

import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.recommender.options import ColumnOptions
from nearkin_common.tables.baskets import are_baskets, basket_table
from nearkin_common.tables.lists import parse_list
from nearkin_common.tables.table import Table, counted, key
from nearkin_recommender.data.readers import names
from nearkin_recommender.data.readers.contents import holds_lists, holds_values, is_row_names
from nearkin_recommender.data.readers.feedback import USUAL_TOP, values_of

_FILLERS = (np.nan, 0, -1, 99)  # what a matrix may hold where a user does not have an item
_NARROW = 10  # columns; among more, `Time` or `Stars` may be an item's title
_MAX_FIELDS = 50  # of the objects in a list


def as_rows(table: Table, options: ColumnOptions) -> Table:
    if options.layout == "rows":
        return table
    is_open = not (options.layout or options.item_column or options.value_column)
    if options.layout == "matrix" or (is_open and _is_matrix(table)):
        return _stacked(table, options)
    if not any(map(table.lists, range(len(table.names)))) and (
        options.layout == "baskets" or (is_open and _has_padded_baskets(table))
    ):
        table = basket_table(table.source, enumerate(_rows(table), 1), options, (), "row")
    i = table.position(str(options.item_column)) if options.item_column else None
    i = table.find([*names.ITEM_ID, *names.ITEM_LISTS]) if i is None else i
    if i is None or (lists := _lists(table, i)) is None:
        return table
    return _exploded(table, i, lists, table.names[i] if options.item_column else "item")


def may_be_matrix(table: Table) -> bool:
    """Whether all but a first column hold values, and each row has its own first cell."""
    columns = _item_columns(table, ids := _id_column(table))
    if len(columns) < 3 or len(table) < 2 or not all(holds_values(table, i) for i in columns):
        return False
    return ids is None or (table.lists(ids) is None and len(table.codes(ids)[1]) > 0.9 * len(table))


def _is_matrix(table: Table) -> bool:
    """Whether the columns are items: each is on a rating scale, or has users who lack it."""
    usual = {*names.USER, *names.ITEM, *names.VALUE, *names.TIME}
    columns = _item_columns(table, _id_column(table)) if table.has_header else []
    named = sum(key(table.names[i]) in usual for i in columns)
    if not columns or named * _NARROW > len(columns) or not may_be_matrix(table):
        return False
    sparse = 0
    for values in (values_of(table, i) for i in columns):
        given = values[~np.isnan(values) & ~np.isin(values, _FILLERS)]
        sparse += (is_sparse := len(given) < 0.9 * len(values))
        if not is_sparse and given.max() > USUAL_TOP:
            return False
    return 2 * sparse > len(columns) or (len(columns) > 3 and len(table) > 2)


def _id_column(table: Table) -> int | None:
    """That of a matrix: the first, unless the baskets' items begin there, as 0 or 1."""
    i = int(len(table.names) > 1 and is_row_names(table, 0) and key(table.names[1]) in names.USER)
    if key(table.names[i]) in names.USER or not holds_values(table, i):
        return i
    values = values_of(table.head(), i)
    return i if 2 * len(np.unique(values)) > len(values) > 2 else None


def _item_columns(table: Table, ids: int | None) -> list[int]:
    return [*range(0 if ids is None else ids + 1, len(table.names))]


def _stacked(table: Table, options: ColumnOptions) -> Table:
    """A row for each cell of a matrix that is neither empty nor its commonest filler."""
    ids = table.position(str(options.user_column)) if options.user_column else _id_column(table)
    columns = [i for i in _item_columns(table, None) if i != ids and not is_row_names(table, i)]
    counts = np.zeros(len(_FILLERS))
    for values in (values_of(table, i) for i in columns):
        counts += [np.isnan(values).sum(), *((values == filler).sum() for filler in _FILLERS[1:])]
    filler = _FILLERS[counts.argmax()]
    rows, items, cells = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0)]
    for place, i in enumerate(columns):
        values = values_of(table, i)
        rows.append(own := np.flatnonzero(~np.isnan(values) & (values != filler)))
        items.append(np.full(len(own), place))
        cells.append(values[own])
    headings = pa.array([table.names[i] if table.has_header else str(i + 1) for i in columns])
    taken, named = np.concatenate(rows), headings.take(np.concatenate(items))
    is_turned = ids is not None and key(table.names[ids]) in names.ITEM
    across, down = ("user", "item") if is_turned else ("item", "user")
    down = table.names[ids or 0] if options.user_column else down
    table.note(
        f"read as a matrix with a column for each {across}; "
        f"{'an empty cell' if np.isnan(filler) else filler} means none"
    )
    firsts = _basket_ids(_rows(table)).take(taken) if ids is None else ids
    values = pa.array(np.concatenate(cells))
    return table.reshaped(taken, {down: firsts, across: named, "value": values})


def _has_padded_baskets(table: Table) -> bool:
    """As a DataFrame holds them. In a file, the reader has found them already."""
    return table.find(names.ITEM_ID) is None and are_baskets([*_rows(table.head())], ())


def _rows(table: Table) -> Iterator[Sequence[str]]:
    return zip(*map(table.texts, range(len(table.names))), strict=True)


def _lists(table: Table, i: int) -> list[list[Any]] | None:
    """The column's cells if they are lists: typed so, or as text such as ["a", "b"] or a,b."""
    if (lists := table.lists(i)) is not None:
        return [cell or [] for cell in lists]
    if holds_lists(table, i):
        return [parse_list(text) or [] for text in table.texts(i)]
    marks = [mark for mark in "|;," if any(mark in text for text in table.sample(i))]
    if key(table.names[i]) in names.ITEM_LISTS and marks:
        return [re.findall(rf"[^{marks[0]}\s][^{marks[0]}]*", text) for text in table.texts(i)]
    return None


def _exploded(table: Table, i: int, lists: list[list[Any]], name: str) -> Table:
    """A row for each entry of the `lists` in column `i`. The fields of objects become columns."""
    rows = np.repeat(np.arange(len(table)), [*map(len, lists)])
    entries = [each if isinstance(each, dict) else {name: each} for cell in lists for each in cell]
    columns: dict[str, Any] = {}
    for place, own in enumerate(table.names):
        if place != i:
            columns[own] = place
            continue
        for field in [*dict.fromkeys(field for each in entries for field in each)][:_MAX_FIELDS]:
            cells = (each.get(field) for each in entries)
            texts = [None if cell is None else str(cell).encode(errors="replace") for cell in cells]
            is_taken = field in table.names and field != own
            columns[f"{own}.{field}" if is_taken else str(field)] = pa.array(texts, pa.string())
    if len(table.names) == 1:
        columns = {"basket": _basket_ids(iter(lists)).take(rows), **columns}
    table.note(f"{counted(len(rows), 'item')} in the lists")
    return table.reshaped(rows, columns)


def _basket_ids(baskets: Iterator[Sequence[Any]]) -> pa.Array:
    """Ids that no real user has, nor another file's baskets, but the same at every reading."""
    codes = (zlib.crc32(ascii([*basket]).encode()) for basket in baskets)
    return pa.array([f"basket-{n}-{code:08x}" for n, code in enumerate(codes, 1)])
