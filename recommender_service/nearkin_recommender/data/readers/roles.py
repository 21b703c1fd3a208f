"""Decides which columns of a table hold the users, items, values and times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.recommender.options import ColumnOptions, Feedback, FitOptions
from nearkin_common.tables.faults import Faults
from nearkin_common.tables.table import Table, key
from nearkin_recommender.data.readers import contents, names
from nearkin_recommender.data.readers.feedback import (
    USUAL_TOP,
    Spread,
    decide_feedback,
    find_unrated,
    is_yes_or_no,
    values_of,
)
from nearkin_recommender.data.readers.shapes import may_be_matrix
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
_OR_NONE = {"value": ", or 'none' if each row counts once", "time": ", or 'none'"}
_LISTED = 200  # columns; no more are judged by their cells either
_MANY_ROWS = 20

Found = dict[str, int | None]  # each role's column
Doubts = dict[str, list[int]]  # the columns that may have a role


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
    """Go by the options, the columns' names, their cells, and last the order user, item, value,
    time. One error names all the options that are then still needed."""
    if len(table.names) < 2:
        raise InvalidInput(
            f"{table.source} has one column, but needs one of users and one of items; "
            "if it has them, give --separator"
        )
    found, doubts = _given(table, options), Doubts()
    if (i := table.find(names.RECOMMENDATION)) in _unused(table, found):
        found["recommendation"] = i
    named = _by_name(table, found, doubts)
    if "event" not in found and feedback != "ratings":
        found["event"] = event_column(table, _free(table, found, Doubts()), "item" in found)
    _time_by_cells(table, found, doubts)
    by_order = not named & {"user", "item"}
    if isinstance(options, FitOptions) and "user" not in {*found, *doubts}:
        _check_many_users(table, found)
    _ids_by_order(table, found, doubts, may_guess=by_order)
    if "order" not in found:
        found["order"] = _order_column(table, found)
    event = found.get("event")
    if is_typed := event is not None or bool(named_type):
        _values_of_events(table, found, is_given=options.value_column is not None)
    if (is_typed and table.has_header) or feedback == "clicks":
        found.setdefault("value", None)
        doubts.pop("value", None)
    _rest_by_order(table, found, doubts, by_order, is_wanted=bool(feedback))

    user, item, value, time, order, rating = map(found.get, (*_USUAL, "order", "rating"))
    if doubts or user is None or item is None:
        refuse_all(_doubt(table, doubts), table, value, time, None if is_typed else options)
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
        named_type if event is None else "",
    )


def refuse_all(
    error: InvalidInput,
    table: Table,
    value: int | None,
    time: int | None,
    options: ColumnOptions | None,
) -> NoReturn:
    """Raise `error`, with all that would stop the next try at reading the values and times."""
    faults = Faults([error])
    with faults.gathering():
        if value is not None:
            spread = Spread.of(table, value, values_of(table, value))
            if isinstance(options, FitOptions) and find_unrated(spread, options) is None:
                decide_feedback(table.source, spread, options.feedback)
    with faults.gathering():
        if time is not None:
            table.times(time)
    raise faults.joined() from None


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
            found[role] = next((i for i in fits if key(table.names[i]) in endings), fits[0])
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


def _by_name(table: Table, found: Found, doubts: Doubts) -> set[str]:
    """The roles that it finds. A column whose cells belie its name gives way to the next."""
    before = {*found}
    for role, usual in _USUAL.items():
        if role in found or not table.has_header:
            continue
        keys = {i: key(table.names[i]) for i in _unused(table, found)}
        whole = [i for name in usual for i in keys if keys[i] == name]
        fits = whole + [
            i for i in keys if i not in whole and names.ends_in(table.names[i], _ENDINGS[role])
        ]
        belied = [i for i in fits if _is_belied(table, i, role, found, is_alone=len(fits) == 1)]
        found |= {f"no {role} {i}": i for i in belied}  # so that they get no other role
        fits = [i for i in fits if i not in belied]
        if role == "time":  # as between `event_date` and `event_timestamp`
            exact = [i for i in fits if i in whole or "timestamp" in keys[i]]
            fits = exact or fits
        if fits and (len(fits) == 1 or fits[0] in whole):
            found[role] = fits[0]
        elif fits:
            doubts[role] = fits
    return (found.keys() | doubts.keys()) - before


def _is_belied(table: Table, i: int, role: str, found: Found, is_alone: bool) -> bool:
    """Whether a column is empty, or is a value or a time that tells of the item or the user."""
    name, item = table.names[i], found.get("item")
    if role == "time" and names.OTHER_DATES.search(name):
        return True
    if is_alone and (role != "value" or names.ends_in(name, (*names.RATING, *names.COUNT))):
        return False
    if role in ("value", "time") and item is not None and contents.describes(table, i, item):
        return not names.ends_in(name, names.COUNT)
    return not is_alone and contents.is_empty(table, i)


def _time_by_cells(table: Table, found: Found, doubts: Doubts) -> None:
    """The one column of dates; or of timestamps, unless it stands where an id would."""
    if "time" in found or "time" in doubts:
        return
    free = _free(table, found, doubts)
    owners = [i for role in ("user", "item") if (i := found.get(role)) is not None]
    ids = free[: len({"user", "item"} - found.keys() - doubts.keys())]
    times = [
        i
        for i in free
        if (table.is_dated(i) or (i not in ids and contents.holds_timestamps(table, i)))
        and not (_is_other(table, i) or names.OTHER_DATES.search(table.names[i]))
        and not any(contents.describes(table, i, owner) for owner in owners)
    ]
    if len(times) == 1 and len(free) > len(ids):
        found["time"] = times[0]


def _ids_by_order(table: Table, found: Found, doubts: Doubts, may_guess: bool) -> None:
    """Give the first free columns to the ids still wanted, where the table leaves little choice."""
    wanted = [role for role in ("user", "item") if role not in found and role not in doubts]
    if not wanted:
        return
    free = _free(table, found, doubts)
    possible = [i for i in free if contents.may_hold_ids(table, i)]
    if len(possible) < len(wanted):
        advice = ". If each column is an item, give --layout matrix" * may_be_matrix(table)
        raise InvalidInput(
            f"{table.source} needs a column of users and one of items, and has no ids for the "
            f"{wanted[0]}s; its columns are {listed(table.names, _LISTED)}{advice}",
            reason="UNKNOWN_COLUMN",
        )
    ids, rest = free[: len(wanted)], free[len(wanted) :]
    spare = len({"value", "time"} - found.keys()) if may_guess else 0
    if ids == possible[: len(wanted)] and len(ids) == len(wanted) and len(rest) <= spare:
        if not (rest and rest[0] in possible and _is_misplaced(table, found, ids, rest)):
            found |= dict(zip(wanted, ids, strict=True))
            return
        times = [i for i in ids if contents.holds_timestamps(table, i)]
        if times and "time" not in found:
            doubts["time"] = times
    doubts |= dict.fromkeys(wanted, possible)


def _is_misplaced(table: Table, found: Found, ids: Sequence[int], rest: Sequence[int]) -> bool:
    """Whether timestamps, stars or the rows' numbers stand where an id should, and the first of
    the `rest` may be that id."""
    is_long = len(table) >= _MANY_ROWS
    if contents.holds_timestamps(table, rest[0]):
        return False
    has_value = "value" in found or (contents.holds_ratings(table, rest[-1]) and len(rest) > 1)
    if is_long and has_value and contents.never_repeats(table, ids[0]):
        return True
    if contents.holds_ratings(table, rest[0]):
        return False
    if is_long and contents.holds_ratings(table, ids[-1]):
        return len(table.codes(ids[-1])[1]) <= USUAL_TOP + 1
    return any(contents.holds_timestamps(table, i) for i in ids)


def _check_many_users(table: Table, found: Found) -> None:
    """Refuse a table in which no two rows can share an item, such as one reader's own export."""
    item = found.get("item")
    others = (i for i in _free(table, found, Doubts()) if contents.may_hold_ids(table, i))
    items = [i for i in others if not _is_other(table, i)] if item is None else [item]
    is_listing = item is not None or (found.get("value") is not None and len(items) > 0)
    if is_listing and len(table) > 2 and all(contents.never_repeats(table, i) for i in items):
        raise InvalidInput(
            f"{table.source} names no users and has each item once, as one person's list or a "
            "catalog does. A recommender learns from many users who have items in common; such a "
            "list can be the history in a request, or the --items of their ratings",
            reason="ONE_USER",
        )


def _rest_by_order(
    table: Table, found: Found, doubts: Doubts, by_order: bool, is_wanted: bool
) -> None:
    """The time and the value, among the columns left. With `is_wanted`, a value is expected."""
    rest = [i for i in _free(table, found, Doubts()) if not _is_other(table, i)]
    if open_ids := len(doubts.keys() & {"user", "item"}):
        rest = [i for i in rest if not contents.is_empty(table, i)]
        values = [i for i in rest if contents.holds_values(table, i)]
        others = {*doubts.get("user", ()), *doubts.get("item", ())}
        for_ids = max(0, open_ids - len(others - {*values}))
        if "value" not in found and len(values) > for_ids:
            doubts.setdefault("value", values)
        return
    time = found.get("time")
    is_usual = time is None or time > (found["item"] or 0)
    by_order = by_order and len(rest) + (time is not None) <= 2
    if "time" not in found and by_order:
        fourth = rest[1] if len(rest) == 2 and not table.has_header else None
        times = (i for i in reversed(rest) if contents.may_hold_times(table, i))
        found["time"] = next(times, fourth)
    if "value" in found or "value" in doubts:
        return
    rest = [i for i in rest if i not in found.values()]
    if table.has_header:
        rest = [i for i in rest if table.is_numeric(i) or is_yes_or_no(table, i)]
    elif not is_usual:
        rest = [i for i in rest if contents.holds_values(table, i)]
    if len(rest) == 1 and ((by_order and is_usual) or is_wanted):
        found["value"] = rest[0]
    elif rest:
        doubts["value"] = rest


def _unused(table: Table, found: Found) -> list[int]:
    taken = {*found.values()}
    return [i for i in range(len(table.names)) if i not in taken]


def _free(table: Table, found: Found, doubts: Doubts) -> list[int]:
    """The unused columns that neither number the rows nor are in doubt for a role."""
    claimed = {i for columns in doubts.values() for i in columns}
    unused = _unused(table, found)[:_LISTED]
    return [i for i in unused if i not in claimed and not contents.is_row_names(table, i)]


def _is_other(table: Table, i: int) -> bool:
    if key(table.names[i]) in names.EVENT and len({*table.texts(i)}) == 1:
        return True  # it says only that something happened
    return names.ends_in(table.names[i], (*names.OTHER, *_ENDINGS["time"]))


def _is_of_one_kind(table: Table) -> bool:
    kinds = {contents.holds_values(table, i) for i in range(len(table.names))}
    return not table.has_header and len(kinds) == 1


def _doubt(table: Table, doubts: Doubts) -> InvalidInput:
    lines = [f"{table.source}: cannot tell what all the columns hold; give"]
    for role in filter(doubts.get, _USUAL):
        among = [table.names[i] if table.has_header else str(i + 1) for i in doubts[role]]
        lines.append(
            f"  --{role}-column with one of {listed(among, _LISTED)}{_OR_NONE.get(role, '')}"
        )
    if "item" in doubts and may_be_matrix(table):
        lines.append("or, if each column after the users' is an item, only --layout matrix")
    elif len(doubts.get("item", ())) == len(table.names) and _is_of_one_kind(table):
        lines.append("or, if each line is a list of items, only --layout baskets")
    return InvalidInput("\n".join(lines), reason="AMBIGUOUS_FILE")
