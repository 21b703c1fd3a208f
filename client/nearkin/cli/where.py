"""Conditions as people type them: `price<50`, `brand=Acme|Best`."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from nearkin.errors import InvalidInput, quoted
from nearkin.recommender.attributes import BOOLEANS, Where, attribute_key
from nearkin.recommender.client import Recommender

Conditions = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        help="Only items that pass, as in 'price<50' or 'brand=Acme|Best'. Can be repeated.",
        metavar="TEST",
    ),
]

_OPERATORS = {"<=": "le", ">=": "ge", "!=": "not_in", "==": "any_of", "=": "any_of"}
_OPERATORS |= {"<": "lt", ">": "gt"}
_CONDITION = re.compile(rf"([^<>=!]+)({'|'.join(_OPERATORS)})(.+)", re.DOTALL)


def parse_where(recommender: Recommender, texts: Sequence[str] | None) -> Where:
    """The server's attributes tell whether 42 is a number or a word."""
    types = recommender.info().attributes if texts else {}
    types = {attribute_key(name): kind for name, kind in types.items()}
    return [_condition(text, types) for text in texts or ()]


def _condition(text: str, types: Mapping[str, str]) -> tuple[str, Any]:
    if not (found := _CONDITION.fullmatch(text)):
        raise InvalidInput(
            f"--where {quoted(text)} is not a test such as 'price<50'; put it in quotes, "
            "with one of = != < <= > >="
        )
    name, operator = found[1].strip(), _OPERATORS[found[2]]
    kind = types.get(attribute_key(name))
    if operator in ("any_of", "not_in"):
        return name, {operator: [_value(each, kind) for each in found[3].split("|")]}
    return name, {operator: _value(found[3], kind)}


def _value(text: str, kind: str | None) -> str | float | bool:
    """What is not of the attribute's type stays text, which the server refuses by name."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    try:
        return (
            float(text)
            if kind == "number"
            else BOOLEANS[text.lower()]
            if kind == "boolean"
            else text
        )
    except (KeyError, ValueError):
        return text
