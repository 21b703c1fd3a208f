"""Items' titles and genres, from an items file or from further columns of the ratings."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import compress, repeat

import numpy as np

from nearkin.errors import InvalidInput, listed
from nearkin.recommender.options import FitOptions
from nearkin_common.tables import ReadOptions, Table, read_table
from nearkin_common.tables.files import File
from nearkin_recommender.data.catalog import Item
from nearkin_recommender.data.readers import names
from nearkin_recommender.data.readers.roles import Roles
from nearkin_recommender.data.readers.rows import ids_of

Items = dict[str, Item]

# MovieLens 100K's u.item ends in a column of 0 or 1 for each of these.
_FLAGS: tuple[str, ...] = ("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime")
_FLAGS += ("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery")
_FLAGS += ("Romance", "Sci-Fi", "Thriller", "War", "Western")
_FLAGGED_WIDTH = 24
_NO_GENRES = "(no genres listed)"


def _read_items(file: File, item_name: str, options: FitOptions) -> tuple[Items, list[str]]:
    """The items of a file whose ids are in the column `item_name`, a usual one, or the first."""
    usual = [*names.TITLE, "name"]
    table = read_table(
        file, ReadOptions(encoding=options.encoding), expected_names=[item_name, *usual]
    )
    title = table.position(options.title_column) if options.title_column else table.find(usual)
    item = table.find([item_name, *names.ITEM_ID, "id"]) or 0
    genres = table.find(names.GENRES)
    if title is None and item == 0 and len(table.names) > 1 and genres != 1:
        title = None if table.has_header and len(table.names) > 3 else 1
    if not table.has_header and len(table.names) == 3 and title == 1 and not table.is_numeric(2):
        genres = 2
    if title is None and genres is None:
        raise InvalidInput(
            f"{table.source}: cannot tell which column holds the titles, among "
            f"{listed(table.names)}; give --title-column",
            reason="AMBIGUOUS_FILE",
        )
    catalog = _items(table, item, title, genres, listed=True)
    if spare := len(table) - len(catalog):
        table.notes.append(f"{table.source}: rows skipped for an empty or repeated id: {spare:,}")
    return catalog, table.notes


def with_titles(table: Table, roles: Roles, title_column: str | None) -> Roles:
    """`roles` and the titles and genres that the ratings hold. A bare `name` may be a user's."""
    title = table.position(title_column) if title_column else table.find(names.TITLE)
    # A column that differs between the rows of one item is about something else, such as a review.
    title, genres = (
        i if title_column or _follows(table, i, roles.item) else None
        for i in (title, table.find(names.GENRES))
    )
    return replace(roles, title=title, genres=genres)


def items_within(table: Table, roles: Roles) -> Items:
    if roles.title is None and roles.genres is None:
        return {}
    return _items(table, roles.item, roles.title, roles.genres, listed=False)


def matching_items(
    file: File, item_name: str, item_ids: Collection[str], options: FitOptions
) -> tuple[Items, list[str]]:
    """The catalog in `file`, if its ids are those of the ratings."""
    catalog, notes = _read_items(file, item_name, options)
    known = sum(item_id in catalog for item_id in item_ids)
    if known < (1 if options.items else len(item_ids) / 2):
        raise InvalidInput(
            f"{file.name} lists {known:,} of the {len(item_ids):,} rated items: its ids are "
            f"like {listed(list(catalog), 3)}, and theirs like {listed(list(item_ids), 3)}"
        )
    return catalog, [*notes, f"{file.name}: describes {known:,} of {len(item_ids):,} rated items"]


def _follows(table: Table, i: int | None, item: int) -> bool:
    if i is None:
        return False
    (items, ids), (codes, _) = table.codes(item), table.codes(i)
    last = np.empty(len(ids) + 1, np.int32)
    last[items] = codes
    return bool(np.mean(last[items] == codes) > 0.9)


def _items(
    table: Table, item: int, title: int | None, genres: int | None, *, listed: bool
) -> Items:
    """Each id with what its first row says."""
    codes, ids = ids_of(table, item)
    first = np.full(len(ids) + 1, len(table))
    np.minimum.at(first, codes, np.arange(len(table)))
    rows = first[:-1]

    def texts(i: int | None) -> list[str]:
        if i is None:
            return [""] * len(rows)
        codes, texts = table.codes(i)
        return [texts[code] if code >= 0 else "" for code in codes[rows].tolist()]

    if not table.has_header and len(table.names) == _FLAGGED_WIDTH:
        flags = np.transpose([table.numbers(i)[rows] == 1 for i in range(-len(_FLAGS), 0)])
        lists = [tuple(compress(_FLAGS, row)) for row in flags]
    else:
        lists = [_split(text) for text in texts(genres)]
    return dict(zip(ids, map(Item, texts(title), lists, repeat(listed)), strict=True))


def _split(genres: str) -> tuple[str, ...]:
    parts = genres.split("|") if "|" in genres else re.split("[,;]", genres)
    return tuple(name for name in map(str.strip, parts) if name and name != _NO_GENRES)
