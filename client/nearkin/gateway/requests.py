"""JSON as request messages: standard proto3 JSON, and Nearkin's short forms.

A value that is already of its field's type goes straight to the message's constructor, which for a
batch is ten times faster than protobuf's json_format. That converts or refuses every other one.
"""

import codecs
import functools
import math
import re
from collections.abc import Callable
from datetime import datetime
from types import NoneType
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.gateway import short_forms
from nearkin.gateway.limits import MAX_OBJECTS
from nearkin.gateway.protos import TIMESTAMP, is_map, is_nested

_PLAIN: dict[int, set[type]] = {
    Field.TYPE_BOOL: {bool},
    Field.TYPE_DOUBLE: {float, int},
    Field.TYPE_STRING: {str},
}
_FLAGS = {"true": True, "false": False}
_ZONED_TIME = Annotated[datetime, msgspec.Meta(tz=True)]
_NANOSECONDS = re.compile(r"\.\d{7,9}[Z+-]")
_REFUSALS = msgspec.DecodeError, json_format.ParseError, ValueError, OverflowError, RecursionError
_CAUSE_LENGTH = 400


def from_json(kind: type[Message], body: bytes) -> Message:
    """The request that a body holds. An empty body is an empty request."""
    _check_objects(body.count(b"{") + body.count(b"["))  # before they take memory
    return _read(kind, lambda: msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8) or b"{}"))


def from_query(kind: type[Message], query: bytes) -> Message:
    def decode() -> dict[str, Any]:
        fields, given = _fields(kind.DESCRIPTOR), dict[str, Any]()
        for name, text in parse_qsl(query.decode(), keep_blank_values=True):
            if name in given:
                raise ValueError(f"{quoted(name)} is given twice")
            is_flag = name in fields and fields[name].type == Field.TYPE_BOOL
            given[name] = _FLAGS.get(text.lower(), text) if is_flag else text
        return given

    return _read(kind, decode)


def _read(kind: type[Message], decode: Callable[[], Any]) -> Message:
    reader = _Reader()
    try:
        return kind(**reader.message(kind.DESCRIPTOR, decode()))
    except _REFUSALS as error:
        error.__traceback__ = None  # it holds all that was decoded
        if isinstance(error, InvalidInput) and error.reason != error.default_reason:
            raise
        path = "".join(f"[{step}]" if type(step) is int else f".{step}" for step in reader.path)
        cause = str(error)[:_CAUSE_LENGTH].removesuffix(".") + (f" - at `${path}`" if path else "")
    raise InvalidInput(f"not a valid {kind.__name__}: {cause}", reason="MALFORMED")


class _Reader:
    """Turns decoded JSON into the arguments of a message's constructor."""

    def __init__(self) -> None:
        self.path: list[str | int] = []  # to the value being read, for an error
        self._objects = 0  # messages, and values that had to be converted

    def message(self, kind: Any, given: Any) -> dict[str, Any]:
        self._count(1)
        if form := short_forms.of_message(kind):
            given = form.expand(given)
        if type(given) is not dict:
            raise ValueError(f"expected an object, not {_shown(given)}")
        fields, arguments = _fields(kind), dict[str, Any]()
        for key, value in given.items():
            field = fields.get(key)
            if field is None:
                known = listed(list(kind.fields_by_name)) or "none"
                raise ValueError(f"unknown field {quoted(key)}; the fields are {known}")
            if value is None:
                continue
            if field.name in arguments:
                raise ValueError(f"{field.name} is given twice")
            self.path.append(key)
            arguments[field.name] = self._field(field, value)
            self.path.pop()
        for names in _choices(kind):
            if len(chosen := names & arguments.keys()) > 1:
                raise ValueError(f"give only one of {' and '.join(sorted(chosen))}")
        return arguments

    def _count(self, objects: int) -> None:
        self._objects += objects
        _check_objects(self._objects)

    def _field(self, field: Any, given: Any) -> Any:
        if not field.is_repeated:
            if is_nested(field):
                return self.message(field.message_type, given)
            return _scalar(field, given)
        if is_map(field):
            return _standard(field, given)
        if type(given) is not list:
            if not (form := short_forms.of_list(field)):
                raise ValueError(f"expected a list, not {_shown(given)}")
            given = form.expand(given)
        if not is_nested(field):
            return self._scalars(field, given)
        messages = []
        for index, each in enumerate(given):
            self.path.append(index)
            messages.append(self.message(field.message_type, each))
            self.path.pop()
        return messages

    def _scalars(self, field: Any, given: list[Any]) -> Any:
        """Among numbers, null is a missing value."""
        types, plain = set(map(type, given)), _PLAIN.get(field.type, set())
        if field.type == Field.TYPE_DOUBLE and not types <= plain:
            numbers = [math.nan if each is None or each == "NaN" else each for each in given]
            if set(map(type, numbers)) <= plain:
                return numbers
            given = ["NaN" if each is None else each for each in given]
            types.discard(NoneType)
        elif types <= plain:
            return given
        self._count(len(given))
        if wrong := types - _possible(field):
            index = next(index for index, each in enumerate(given) if type(each) in wrong)
            self.path.append(index)
            raise _misplaced(given[index])
        return list(map(str, given)) if field.type == Field.TYPE_STRING else _standard(field, given)


def _scalar(field: Any, given: Any) -> Any:
    if type(given) in _PLAIN.get(field.type, ()):
        return given
    if field.message_type is TIMESTAMP and not _NANOSECONDS.search(str(given)):
        return msgspec.convert(given, _ZONED_TIME)  # all of RFC 3339, where json_format has a part
    if type(given) not in _possible(field):
        raise _misplaced(given)
    return str(given) if field.type == Field.TYPE_STRING else _standard(field, given)


def _possible(field: Any) -> set[type]:
    """The types that can spell one value. json_format would also take true for 1."""
    if field.type == Field.TYPE_STRING:
        return {str, int}  # an id may be written as a number
    return {bool} if field.type == Field.TYPE_BOOL else {str, int, float}


def _misplaced(given: Any) -> ValueError:
    return ValueError(f"{_shown(given)} is of the wrong type")


def _standard(field: Any, given: Any) -> Any:
    """The field's value as json_format reads it."""
    holder = json_format.ParseDict({field.name: given}, GetMessageClass(field.containing_type)())
    return getattr(holder, field.name)


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    return {name: field for field in kind.fields for name in (field.json_name, field.name)}


@functools.cache
def _choices(kind: Any) -> list[set[str]]:
    return [{field.name for field in each.fields} for each in kind.oneofs if len(each.fields) > 1]


def _check_objects(count: int) -> None:
    if count > MAX_OBJECTS:
        raise InvalidInput(
            f"a body may have at most {MAX_OBJECTS:,} objects, lists and values to convert; "
            "split the batch",
            reason="TOO_LARGE",
        )


def _shown(given: Any) -> str:
    return msgspec.json.encode(given)[:60].decode(errors="ignore")
