"""Reading a table's column of ids."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nearkin.errors import InvalidInput, quoted
from nearkin_classifier.data.ids import Ids, as_texts
from nearkin_common.arrays import Longs
from nearkin_common.tables import Table


def with_column(ids: Ids, table: Table, position: int, rows: Longs) -> Ids:
    """`ids` of the table's `rows`, taken from the column at `position`."""
    codes, texts = table.ids(position)
    codes = codes[rows]
    is_repeat = np.ones(len(rows), bool)
    is_repeat[np.unique(codes, return_index=True)[1]] = False
    if (is_wrong := is_repeat | (codes < 0)).any():
        code, place = codes[is_wrong.argmax()], table.where(int(rows[is_wrong.argmax()]), position)
        problem = "has no id" if code < 0 else f"repeats the id {quoted(texts[code])}"
        raise InvalidInput(f"{place}: the row {problem}; each needs its own", reason="BAD_CELL")
    return replace(ids, texts=as_texts(texts)[codes], column=table.names[position])


def with_found_column(ids: Ids, table: Table, rows: Longs, id_like: Collection[str]) -> Ids:
    """With those of a column `id` that is `id_like`, if they will mean the same rows tomorrow."""
    position = table.find(["id"])
    if position is None or table.names[position] not in id_like:
        return ids
    name = quoted(table.names[position])
    try:
        found = with_column(ids, table, position, rows)
    except InvalidInput as error:
        table.notes.append(f"the examples' ids are not those of {name}: {error}")
        return ids
    if table.is_numeric(position) and (np.diff(table.numbers(position)) == 1).all():
        table.notes.append(
            f"the examples' ids are not those of {name}, which may only count the rows "
            f"(--id-column {position + 1} takes them)"
        )
        return ids
    table.notes.append(f"the examples' ids are those of {name}")
    return found
