"""Items' titles and attributes, from an items file or from further columns of the events."""

import re
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.progress import note
from nearkin.recommender.attributes import BOOLEANS, GENRES, Value, attribute_key, kind_of
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import Doubles, Flags, Ints, Longs
from nearkin_common.tables import ReadOptions, Table, read_table
from nearkin_common.tables.faults import first_fault
from nearkin_common.tables.files import File
from nearkin_common.tables.lists import parse_list
from nearkin_common.tables.missing import is_missing
from nearkin_recommender.data.attributes import MAX_ATTRIBUTES
from nearkin_recommender.data.catalog import LISTED, TITLE, Item
from nearkin_recommender.data.readers import names
from nearkin_recommender.data.readers.roles import Roles

Items = dict[str, Item]
Columns = dict[str, Sequence[Value | None]]  # by name, with a value for each item

# MovieLens 100K's u.item ends in a column of 0 or 1 for each of these.
_FLAGS: tuple[str, ...] = ("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime")
_FLAGS += ("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery")
_FLAGS += ("Romance", "Sci-Fi", "Thriller", "War", "Western")
_FLAGGED_WIDTH = 24
_NO_GENRES = "(no genres listed)"

_GENRE_KEYS = (GENRES, "categories")
_LISTS = (*_GENRE_KEYS, "tags", "labels", "keywords", "collections")  # commas part their entries
_CODES = ("id", "sku", "code", "barcode", "ean", "upc", "gtin", "isbn", "zip")  # not quantities
_QUANTITIES = ("price", "cost")
_TIMES = (*names.TIME, "at", "added", "created", "updated", "published", "released")
_LEAST_TIME = 25_000  # above any year, and below 1970 as a spreadsheet's day number
_LEADING_ZERO = re.compile(r"0\d+")

# The only columns of events that describe the item, as in `Vendor` and `Lineitem price`.
_OF_THE_ITEM = re.compile(
    r"(?:lineitem|item|product|unit)?(price|brand|vendor|manufacturer|author|colou?r|size|material"
    r"|department|subcategory|categorycode|categoryid)|(?:lineitem|item|product)(type|tags|category)"
)
_OF_THE_PRODUCT = ("title", "vendor", "product category", "type", "tags", "published", "status")
_PRICE = "price"
_SHARED_OPTIONS = ("encoding", "cell_formats", "skip_bad_rows")  # by the ratings and an items file


def matching_items(
    file: File, item_name: str, item_ids: Collection[str], options: FitOptions
) -> tuple[Items, list[str]]:
    """The catalog in `file`, if its ids are those of the ratings."""
    shared = {name: getattr(options, name) for name in _SHARED_OPTIONS}
    table = _table(file, item_name, ReadOptions(**shared))
    ids, columns = table.read(lambda table: _described(table, item_name, options.title_column, {}))
    blank = Item(status=LISTED, time=_written(file), stated=frozenset(map(attribute_key, columns)))
    catalog = _items(ids, columns, [blank] * len(ids))
    known = sum(item_id in catalog for item_id in item_ids)
    if known < (1 if options.items else len(item_ids) / 2):
        raise InvalidInput(
            f"{file.name} lists {known:,} of the {len(item_ids):,} rated items: its ids are "
            f"like {listed(list(catalog), 3)}, and theirs like {listed(list(item_ids), 3)}"
        )
    if empty := [name for name, values in columns.items() if all(v is None for v in values)]:
        table.notes.append(f"{table.source}: columns left out as empty: {listed(empty)}")
    share = f"{file.name}: describes {known:,} of {len(item_ids):,} rated items"
    return catalog, [*table.notes, share]


def items_to_put(
    file: Path, kinds: Mapping[str, str], options: ReadOptions, title_column: str | None
) -> list[dict[str, Any]]:
    """The rows of `file` as `put_items` takes them. `kinds` are the catalog's types."""
    table = _table(file, "id", options)
    if not table.has_header:
        raise InvalidInput(f"{table.source} needs a header that names its columns")
    kinds = {attribute_key(name): kind for name, kind in kinds.items()}
    ids, columns = table.read(lambda table: _described(table, None, title_column, kinds))
    for text in table.notes:
        note(text)
    rows = zip(ids, *columns.values(), strict=True)
    return [dict(zip(["id", *columns], row, strict=True)) for row in rows]


def with_titles(table: Table, roles: Roles, title_column: str | None) -> Roles:
    """`roles` and the titles and genres that the ratings hold. A bare `name` may be a user's."""
    usual = [*names.TITLE, "productdescription", "itemdescription", "description"]
    title = table.position(title_column) if title_column else table.find(usual)
    title, genres = (
        i if title_column or _follows(table, i, roles.item) else None
        for i in (title, table.find(names.GENRES))
    )
    return replace(roles, title=title, genres=genres)


def items_within(table: Table, roles: Roles) -> Items:
    """What the latest rows say of each item. Rows with no user, such as write-offs, come last."""
    chosen = {TITLE: roles.title, table.names[roles.genres or 0]: roles.genres}
    taken = roles.user, roles.item, roles.value, roles.time, roles.event, roles.order, roles.genres
    for i, name in enumerate(table.names):
        if i not in taken and (found := _OF_THE_ITEM.fullmatch(re.sub(r"[\W_]", "", name.lower()))):
            short = found[1] or found[2]
            if table.is_numeric(i) if short == _PRICE else _follows(table, i, roles.item):
                chosen.setdefault(short, i)
    if all(i is None for i in chosen.values()):
        return {}
    used = {*taken, roles.rating, *chosen.values()}
    if table.has_header and (rest := [name for i, name in enumerate(table.names) if i not in used]):
        table.notes.append(f"{table.source}: not taken for attributes of the items: {listed(rest)}")
    items, ids = table.ids(roles.item)
    times = 0.0 if roles.time is None else np.nan_to_num(table.times(roles.time))
    when = np.where(_filled(table, roles.user), times, -np.inf)
    order = np.argsort(-when, kind="stable")  # and among equals, the first row

    def latest(filled: Flags) -> Longs:
        return _first_rows(items, len(ids), order[filled[order]])

    columns: Columns = {}
    for name, column in chosen.items():
        if column is not None:
            # A gift or a refund does not tell the price.
            filled = _prices(table, column) > 0 if name == _PRICE else _filled(table, column)
            kind = "text" if name == TITLE else None
            if filled.any():
                columns[name] = _values(table, column, latest(filled), kind, name)
    last = when[latest(items >= 0)].tolist()
    return _items(ids, columns, [Item(time=time) for time in last])


def merge(items: Items, more: Items) -> None:
    """Add `more` to `items`. An items file stands over events, and later events over earlier."""
    for item_id, item in more.items():
        if old := items.get(item_id):
            is_later = (item.status, item.time) > (old.status, old.time)
            item = old.updated(item) if is_later else item.updated(old)
        items[item_id] = item


def describe_attributes(items: Items) -> list[str]:
    """A note on the attributes, unless there are only genres."""
    kinds = {name: value for item in items.values() for name, value in item.attributes.items()}
    if all(attribute_key(name) in _GENRE_KEYS for name in kinds):
        return []
    named = (f"{name} ({kind_of(value)})" for name, value in kinds.items())
    return [f"the items' attributes: {', '.join(named)}"]


def _table(file: File, item_name: str, options: ReadOptions) -> Table:
    expected = [item_name, *names.ITEM, "id", "name"]
    table = read_table(file, options, expected_names=expected)
    handle = table.find(["handle"])
    return (
        table if handle is None or table.find(["variantsku"]) is None else _variants(table, handle)
    )


def _variants(table: Table, handle: int) -> Table:
    """Shopify writes a product's own fields only on the first of its variants' rows."""
    products, handles = table.codes(handle, quietly=True)
    rows = np.arange(len(table))
    firsts = np.where(
        products < 0, rows, np.append(_first_rows(products, len(handles), rows), 0)[products]
    )
    columns: dict[str, Any] = {name: i for i, name in enumerate(table.names)}
    for name in _OF_THE_PRODUCT:
        if (i := table.find([name])) is not None:
            texts = table.texts(i)
            columns[table.names[i]] = pa.array(
                [own or texts[first] for own, first in zip(texts, firsts, strict=True)]
            )
    return table.reshaped(rows, columns)


def _described(
    table: Table, item_name: str | None, title_column: str | None, kinds: Mapping[str, str]
) -> tuple[list[str], Columns]:
    """An items file's ids, from the column `item_name`, a usual one or the first; and its rest.

    Without an `item_name` the file is to be put. Then no column is guessed to hold titles, and a
    bad cell is refused, as it would settle an attribute's type for good.
    """
    item = table.find([item_name or "id", *names.ITEM_ID, "variantsku", "id"]) or 0
    usual = [*names.TITLE, "name", *["description"] * ("description" not in kinds)]
    title = table.position(title_column) if title_column else table.find(usual)
    genres, width = table.find(names.GENRES), len(table.names)
    is_class = (
        table.declared.get(named := table.find(["class"]) or 0) == "words"
    )  # RecBole's genres
    unnamed = named if is_class and genres is None else None
    may_guess = not table.has_header or (item_name is not None and width <= 3)
    if title is None and item == 0 and width > 1 and genres != 1 and may_guess:
        is_other = _OF_THE_ITEM.fullmatch(attribute_key(table.names[1])) or table.is_numeric(1)
        title = None if is_other and table.has_header else 1
    if not table.has_header and width == 3 and title == 1 and not table.is_numeric(2):
        unnamed = 2

    codes, ids = table.ids(item)
    rows = _first_rows(codes, len(ids), np.arange(len(table)))
    if spare := len(table) - len(ids):
        table.notes.append(f"{table.source}: rows skipped for an empty or repeated id: {spare:,}")
    columns: Columns = {} if title is None else {TITLE: _values(table, title, rows, "text", TITLE)}
    if title is None and item_name is not None:
        table.notes.append(
            f"{table.source}: no column holds titles; if one does, give --title-column"
        )
    if not table.has_header and width == _FLAGGED_WIDTH:
        width -= len(_FLAGS)
        flags = np.transpose([table.numbers(i)[rows] == 1 for i in range(-len(_FLAGS), 0)])
        columns[GENRES] = [tuple(compress(_FLAGS, row)) or None for row in flags]
    keys = {"id", TITLE}
    for i in range(width):
        name = GENRES if i == unnamed else table.names[i]
        if i in (item, title):
            continue
        if len(keys) - 2 == MAX_ATTRIBUTES:
            table.notes.append(
                f"{table.source}: columns from {quoted(name)} on are too many to read"
            )
            break
        if attribute_key(name) in keys:
            name = f"{name}_{i + 1}"
        keys.add(attribute_key(name))
        kind = kinds.get(attribute_key(name))
        columns[name] = _values(table, i, rows, kind, name, strictly=item_name is None)
    return ids, columns


def _values(
    table: Table, i: int, rows: Longs, kind: str | None, name: str, strictly: bool = False
) -> list[Value | None]:
    """The column's value in each of `rows`, or None for the row -1. By default, of any `kind`.

    A bad cell makes it a column of texts, unless it is read `strictly`.
    """
    values: list[Any]
    if (lists := table.lists(i)) is not None:
        values = [_entries(cell or ()) or None for cell in lists]
        return [values[row] if row >= 0 else None for row in rows.tolist()]
    codes, texts = table.codes(i, quietly=True)
    try:
        found = kind or _kind(table, i, [text for text in texts if not is_missing(text)], name)
        if found in ("number", "time"):
            numbers = table.numbers(i) if found == "number" else table.times(i)
            convert: Any = float if found == "number" else partial(datetime.fromtimestamp, tz=UTC)
            values = np.append(numbers, np.nan)[rows].tolist()
            return [convert(number) if number == number else None for number in values]
    except InvalidInput as error:
        if strictly:
            raise
        found = "text"
        table.notes.append(f"{first_fault(error)}; so the column is read as text")
    if found == "boolean":
        flags = BOOLEANS | {"1": True, "0": False}
        values = [None if is_missing(text) else flags.get(text.lower(), text) for text in texts]
    elif name == TITLE:
        values = texts
    elif table.declared.get(i) == "words":
        values = [tuple(text.split()) for text in texts]
    else:
        values = [_split(text, attribute_key(name) in _LISTS) for text in texts]
    return [values[code] if code >= 0 else None for code in np.append(codes, -1)[rows].tolist()]


def _kind(table: Table, i: int, texts: Sequence[str], name: str) -> str:
    if not texts or attribute_key(name) in _LISTS or names.ends_in(name, _CODES):
        return "text"
    if all(text.lower() in BOOLEANS for text in texts):
        return "boolean"
    if attribute_key(name) in _QUANTITIES:
        return "number"
    if table.is_numeric(i):
        if names.ends_in(name, _TIMES) and np.nanmin(table.numbers(i)) > _LEAST_TIME:
            return "time"
        return "text" if any(map(_LEADING_ZERO.fullmatch, texts)) else "number"
    return "time" if table.dates(i) else "text"


def _filled(table: Table, i: int) -> Flags:
    if (lists := table.lists(i)) is not None:
        return np.array([*map(bool, lists)])
    return table.codes(i, quietly=True)[0] >= 0


def _prices(table: Table, i: int) -> Doubles:
    """A column that training does not need is no cause to refuse the file."""
    try:
        return table.numbers(i)
    except InvalidInput as error:
        table.notes.append(f"{first_fault(error)}; so no prices are read")
        return np.zeros(len(table))


def _first_rows(codes: Ints, count: int, rows: Longs) -> Longs:
    """For each of `count` codes, the first of `rows` that has it, or -1."""
    first = np.full(count + 1, len(rows))
    np.minimum.at(first, codes[rows], np.arange(len(rows)))
    return np.append(rows, -1).take(first[:-1])


def _items(ids: Sequence[str], columns: Columns, blanks: Iterable[Item]) -> Items:
    items = {}
    for item_id, blank, *values in zip(ids, blanks, *columns.values(), strict=True):
        fields = {name: v for name, v in zip(columns, values, strict=True) if v is not None}
        items[item_id] = Item(fields.pop(TITLE, ""), fields, *blank[2:])
    return items


def _follows(table: Table, i: int | None, item: int) -> bool:
    """A column that differs within one item is about something else, such as a review."""
    if i is None or table.lists(i) is not None:
        return i is not None
    (items, ids), (codes, _) = table.codes(item), table.codes(i, quietly=True)
    last = np.empty(len(ids) + 1, np.int32)
    last[items] = codes
    return bool(np.mean(last[items] == codes) > 0.9)


def _written(file: File) -> float:
    path = file.root.filename if isinstance(file, zipfile.Path) else file
    return Path(path).stat().st_mtime if path else -np.inf


def _split(text: str, is_list: bool) -> Value | None:
    """The entries of a list, or `text` if it is none. Commas part them only if it `is_list`."""
    entries = parse_list(text)
    if entries is None and ("|" in text or is_list):
        entries = text.split("|") if "|" in text else re.split("[,;]", text)
    return text if entries is None else _entries(entries) or None


def _entries(cell: Iterable[Any]) -> tuple[str, ...]:
    """An object, such as {"id": 18, "name": "Drama"}, stands for its name."""
    named = (each.get("name", each) if isinstance(each, dict) else each for each in cell)
    texts = (
        str(each).encode(errors="replace").decode().strip() for each in named if each is not None
    )
    return tuple(text for text in texts if text and text != _NO_GENRES)
