"""The values of items' attributes, in Python and in messages."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any, Literal

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.v1 import recommender_pb2 as pb

Value = float | bool | datetime | str | tuple[str, ...]
Kind = Literal["number", "boolean", "time", "text"]  # a text attribute may hold lists
Where = Mapping[str, Any] | Iterable[tuple[str, Any]]

GENRES = "genres"
OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge", "any_of", "not_in")
BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}

_PLURALS = {"genre": GENRES, "category": "categories"}


def attribute_key(name: str) -> str:
    """What tells attributes apart: `Unit Price` is `unit_price`, and `genre` is `genres`."""
    key = re.sub(r"[\W_]", "", name.casefold()) or name
    return _PLURALS.get(key, key)


def kind_of(value: Value) -> Kind:
    if isinstance(value, str | tuple):
        return "text"
    if isinstance(value, datetime):
        return "time"
    return "boolean" if isinstance(value, bool) else "number"


def value_of(message: pb.Attribute | pb.AttributeValue) -> Value | None:
    field = message.WhichOneof("value")
    value: Any = field and getattr(message, field)
    if field == "time":
        value = value.ToDatetime(UTC)
    elif field == "texts":
        value = tuple(value.values)
    return value  # type: ignore[no-any-return]


def value_fields(name: str, value: Any) -> dict[str, Any]:
    """`value` as the field of a message. None and NaN are no value, and give no field."""
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, bool) or type(value).__name__ in ("bool", "bool_"):  # or numpy's
        return {"boolean": bool(value)}
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # or pandas's
        return {}
    if isinstance(value, datetime):
        return {"time": {"seconds": math.floor(value.timestamp())}}
    if isinstance(value, date):
        return value_fields(name, datetime(value.year, value.month, value.day, tzinfo=UTC))
    if _is_list(value) and all(isinstance(each, str) for each in value):
        return {"texts": {"values": list(value)}}
    if _is_list(value) or not hasattr(value, "__float__"):
        raise InvalidInput(
            f"{quoted(name)} must be a number, a boolean, a time, a text or a list of texts",
            reason="WRONG_TYPE",
        )
    return {} if math.isnan(value) else {"number": float(value)}


def conditions(where: Where | None) -> list[pb.Condition]:
    """Each attribute comes with a value, a list of them, or a mapping of operators to those."""
    found = []
    for name, tests in where.items() if isinstance(where, Mapping) else where or ():
        if not isinstance(tests, Mapping):
            tests = {"any_of" if _is_list(tests) else "eq": tests}
        for operator, given in tests.items():
            if operator not in OPERATORS:
                raise InvalidInput(
                    f"{quoted(name)} has no test {quoted(operator)}; give {listed(OPERATORS)}"
                )
            if operator in ("any_of", "not_in"):
                values = given if _is_list(given) else [given]
                operand: Any = {"values": [value_fields(name, value) for value in values]}
            else:
                operand = value_fields(name, given)
            found.append(pb.Condition(attribute=name, **{operator: operand}))
    return found


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
