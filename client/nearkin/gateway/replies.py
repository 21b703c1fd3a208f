"""Reply messages as JSON.

This is proto3 JSON with the protos' own field names, 64-bit integers as numbers, and every field
that is not optional. protobuf's json_format writes the same, up to ten times slower.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import Message

from nearkin.gateway.protos import is_map, is_well_known

Converter = Callable[[Any], Any]


def to_json(reply: Message) -> bytes:
    return msgspec.json.encode(_writer(reply.DESCRIPTOR)(reply))


@functools.cache
def _writer(message: Any) -> Converter:
    """The function that turns such a message into plain values."""
    if is_well_known(message):
        return json_format.MessageToDict
    converters = {field: (field.name, _converter(field)) for field in message.fields}
    shape = msgspec.defstruct(
        message.name, [(field.name, Any, _default(field)) for field in message.fields], gc=False
    )

    def write(reply: Any) -> Any:
        written = shape()
        for field, value in reply.ListFields():
            name, convert = converters[field]
            setattr(written, name, convert(value) if convert else value)
        return written

    return write


def _default(field: Any) -> Any:
    """What is written for a field that a message does not list."""
    if field.has_presence:
        return msgspec.UNSET
    if field.is_repeated:
        return {} if is_map(field) else ()
    convert = _converter(field)
    return convert(field.default_value) if convert else field.default_value


def _converter(field: Any) -> Converter | None:
    if is_map(field):
        if value := _converter(field.message_type.fields_by_name["value"]):
            return lambda entries: {key: value(entries[key]) for key in sorted(entries)}
        return lambda entries: {key: entries[key] for key in sorted(entries)}
    one: Converter | None = None
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        one = lambda number: names.get(number, number)  # noqa: E731
    elif field.message_type:
        one = _writer(field.message_type)
    if not field.is_repeated:
        return one
    return (lambda values: list(map(one, values))) if one else operator.itemgetter(slice(None))
