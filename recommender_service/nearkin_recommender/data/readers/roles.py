"""Decides which columns of a table hold the users, items, values and times."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.recommender.options import ColumnOptions, Feedback
from nearkin_common.tables.table import Table, key
from nearkin_recommender.data.readers import names
from nearkin_recommender.data.readers.feedback import is_yes_or_no
from nearkin_recommender.data.readers.types import event_column

_USUAL = {"user": names.USER, "item": names.ITEM, "value": names.VALUE, "time": names.TIME}
# Tried where no name fits whole, as for `movie_rating` or `InvoiceDate`.
_ENDINGS = {
    "user": ("userid", "customerid"),
    "item": ("itemid", "productid", "movieid"),
    "value": ("rating", "stars", "score", "count", "quantity", *names.LIKE),
    "time": ("timestamp", "timestampms", "datetime", "date"),
}
_OPTIONAL = ("value", "time", "event", "order")
_LEAST_TIME = 1e7  # as seconds, April 1970; far above any usual count

Found = dict[str, int | None]


@dataclass(frozen=True)
class Roles:
    """Indices of columns. Decided on one part of a table, they hold for its others."""

    source: str
    names: Sequence[str]
    has_header: bool
    user: int
    item: int
    value: int | None
    time: int | None
    event: int | None = None
    order: int | None = None
    rating: int | None = None  # where events have these apart from their quantities
    named_type: str = ""  # of all rows, where the file's name tells it
    title: int | None = None
    genres: int | None = None

    @property
    def is_typed(self) -> bool:
        return self.event is not None or bool(self.named_type)

    def describe(self, feedback: Feedback) -> str:
        values = "values" if feedback == "events" else feedback
        columns = {"users": self.user, "items": self.item, "types": self.event, values: self.value}
        columns |= {"times": self.time, "orders": self.order}
        if self.rating is not None:
            columns["ratings"] = self.rating
        parts = [
            f"{role} from {quoted(self.names[i]) if self.has_header else f'column {i + 1}'}"
            for role, i in columns.items()
            if i is not None
        ]
        if self.named_type:
            parts.append(f"each row has the type {self.named_type}")
        elif self.value is None and self.event is None:
            parts.append(f"each row is a {'purchase' if feedback == 'events' else 'click'}")
        return ", ".join(parts)

    def within(self, table: Table) -> "Roles":
        """These roles in another part, which must have the same columns, if in another order."""
        by_name = self.has_header and table.has_header
        if by_name and set(self.names) == set(table.names):
            moved: dict[str, Any] = {
                role: table.names.index(self.names[i])
                for role in (*_USUAL, "event", "order", "rating", "title", "genres")
                if (i := getattr(self, role)) is not None
            }
            return replace(self, source=table.source, names=table.names, **moved)
        if not by_name and len(self.names) == len(table.names):
            return self
        raise InvalidInput(
            f"{table.source} has the columns {listed(table.names)}, but {self.source} has "
            f"{listed(self.names)}; all the parts in a folder must have the same",
            reason="UNLIKE_PARTS",
        )


def decide_roles(
    table: Table, options: ColumnOptions, feedback: Feedback | None, named_type: str = ""
) -> Roles:
    """Go by the options, then by the columns' names, then by the order user, item, value, time."""
    if len(table.names) < 2:
        raise InvalidInput(
            f"{table.source} has one column, but needs one of users and one of items; "
            "if it has them, give --separator"
        )
    found = _given(table, options)
    named = _by_name(table, found)
    found |= named
    if "event" not in found and feedback != "ratings":
        found["event"] = event_column(table, _unused(table, found), "item" in found)
    if "user" not in found or "item" not in found:
        _ids_by_order(table, found, may_guess=not named.keys() & {"user", "item"})
    user, item = found["user"], found["item"]
    assert user is not None
    assert item is not None
    if "order" not in found:
        found["order"] = _order_column(table, found)
    event = found.get("event")
    if is_typed := event is not None or bool(named_type):
        _values_of_events(table, found, is_given=options.value_column is not None)

    rest = [i for i in _unused(table, found) if not _is_other(table, i)]
    by_order = not named.keys() & {"user", "item"} and len(rest) <= 2
    if "time" not in found and by_order:
        fourth = rest[1] if len(rest) == 2 and not table.has_header else None
        found["time"] = next((i for i in reversed(rest) if _holds_times(table, i)), fourth)
    if "value" not in found and feedback != "clicks" and not (is_typed and table.has_header):
        rest = [i for i in rest if i not in found.values()]
        if table.has_header:
            rest = [i for i in rest if table.is_numeric(i) or is_yes_or_no(table, i)]
        if len(rest) == 1 and (by_order or feedback):
            found["value"] = rest[0]
        elif rest:
            raise _doubt(table, "value", rest, ", or 'none' if each row counts once")
    value, time, order, rating = map(found.get, ("value", "time", "order", "rating"))
    named_type = named_type if event is None else ""
    return Roles(
        table.source,
        table.names,
        table.has_header,
        user,
        item,
        value,
        time,
        event,
        order,
        rating,
        named_type,
    )


def _order_column(table: Table, found: Found) -> int | None:
    """Shopify calls it `Name`, beside columns such as `Lineitem sku`."""
    has_lines = any(key(name).startswith("lineitem") for name in table.names)
    i = table.find([*names.ORDER, *["name"] * has_lines])
    return None if i in found.values() else i


def _values_of_events(table: Table, found: Found, is_given: bool) -> None:
    """Of a log's numbers, only quantities and ratings count. A score or a weight is neither."""
    if is_given:
        return
    found.pop("value", None)
    free = _unused(table, found) if table.has_header else []
    for role, endings in ("value", names.COUNT), ("rating", names.RATING):
        if fits := [i for i in free if names.ends_in(table.names[i], endings)]:
            found[role] = fits[0]
    if "value" not in found and (i := table.find(["value"])) in free:
        found["value"] = i


def check_folder_names(roles: Roles, part: str, options: ColumnOptions) -> None:
    """Refuse a part such as `date=2024-01-31/0.parquet` if only its folder tells a role."""
    for name in re.findall(r"([^/=]+)=[^/]*/", part):
        for role in ("value", "time"):
            is_open = getattr(roles, role) is None and not getattr(options, f"{role}_column")
            if is_open and (key(name) in _USUAL[role] or names.ends_in(name, _ENDINGS[role])):
                raise InvalidInput(
                    f"{part}: {quoted(name)} is in the folder's name only, which is not read; "
                    f"write it into the parts as a column too, or give --{role}-column none",
                    reason="AMBIGUOUS_FILE",
                )


def _given(table: Table, options: ColumnOptions) -> Found:
    found: Found = {}
    for role in ("user", "item", *_OPTIONAL):
        if (col := getattr(options, f"{role}_column")) is None:
            continue
        if str(col).lower() == "none" and role in _OPTIONAL:
            found[role] = None
        elif (i := table.position(str(col))) in found.values():
            raise InvalidInput(
                f"--{role}-column: {quoted(table.names[i])} has another role already"
            )
        else:
            found[role] = i
    return found


def _by_name(table: Table, given: Found) -> Found:
    found: Found = {}
    for role, usual in _USUAL.items():
        if role in given or not table.has_header:
            continue
        keys = {i: key(table.names[i]) for i in _unused(table, given | found)}
        fits = [i for name in usual for i in keys if keys[i] == name][:1]
        fits = fits or [i for i in keys if names.ends_in(table.names[i], _ENDINGS[role])]
        if len(fits) > 1:
            raise _doubt(table, role, fits)
        if fits:
            found[role] = fits[0]
    return found


def _ids_by_order(table: Table, found: Found, may_guess: bool) -> None:
    """Give the first free columns to the ids still wanted, where the table leaves little choice."""
    wanted = [role for role in ("user", "item") if role not in found]
    free = [i for i in _unused(table, found) if not _is_row_names(table, i)]
    spare = len({"value", "time"} - found.keys()) if may_guess else 0
    if not len(wanted) <= len(free) <= len(wanted) + spare:
        raise _doubt(table, wanted[0], free or range(len(table.names)))
    for role, i in zip(wanted, free, strict=False):
        if table.is_numeric(i) and any(
            "." in text.removesuffix(".0") for text in table.codes(i)[1]
        ):
            raise _doubt(table, role, free)  # measurements, not ids
        found[role] = i


def _unused(table: Table, found: Found) -> list[int]:
    return [i for i in range(len(table.names)) if i not in found.values()]


def _is_row_names(table: Table, i: int) -> bool:
    """Whether this is the unnamed first column that pandas and R write."""
    return table.has_header and i == 0 and key(table.names[0]) in ("column1", "unnamed0", "index")


def _is_other(table: Table, i: int) -> bool:
    if key(table.names[i]) in names.EVENT and len(table.codes(i)[1]) == 1:
        return True  # it says only that something happened
    return _is_row_names(table, i) or names.ends_in(table.names[i], names.OTHER)


def _holds_times(table: Table, i: int) -> bool:
    if table.is_numeric(i):
        values = table.numbers(i)
        return bool(2 * (values >= _LEAST_TIME).sum() > np.isfinite(values).sum())
    texts = table.codes(i)[1][:100]
    return 2 * sum(bool(re.search(r"\d.*[-/. ].*\d", text)) for text in texts) > len(texts)


def _doubt(table: Table, role: str, columns: Iterable[int], more: str = "") -> InvalidInput:
    among = listed([table.names[i] for i in columns])
    return InvalidInput(
        f"{table.source}: cannot tell which column holds the {role}s, among {among}; "
        f"give --{role}-column with a name or a position{more}",
        reason="AMBIGUOUS_FILE",
    )
