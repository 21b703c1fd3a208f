"""The JSON schemas of messages: as `requests` reads them, and as `replies` writes them."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field

from nearkin.gateway import short_forms
from nearkin.gateway.protos import TIMESTAMP, comment, is_map, is_nested
from nearkin.gateway.short_forms import Schema

REFERENCE = "#/components/schemas/{name}"

_SCALARS: dict[int, Schema] = {
    Field.CPPTYPE_BOOL: {"type": "boolean"},
    Field.CPPTYPE_DOUBLE: {"type": "number"},
    Field.CPPTYPE_FLOAT: {"type": "number"},
    Field.CPPTYPE_STRING: {"type": "string"},
    Field.CPPTYPE_INT32: {"type": "integer", "minimum": -(2**31), "maximum": 2**31 - 1},
    Field.CPPTYPE_INT64: {"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1},
    Field.CPPTYPE_UINT32: {"type": "integer", "minimum": 0, "maximum": 2**32 - 1},
    Field.CPPTYPE_UINT64: {"type": "integer", "minimum": 0, "maximum": 2**64 - 1},
}
_NULL = {"type": "null"}


class Schemas:
    """Those of some requests and replies, and of all messages within them."""

    def __init__(self, requests: Iterable[Any], replies: Iterable[Any]) -> None:
        read, written = _within(requests), _within(replies)
        self._in_both = read & written
        named = {self._name(each, "request"): self._request(each) for each in read}
        named |= {self._name(each, "reply"): self._reply(each) for each in written}
        self.named = dict(sorted(named.items()))

    def reference(self, message: Any, side: str) -> Schema:
        return {"$ref": REFERENCE.format(name=self._name(message, side))}

    def _name(self, message: Any, side: str) -> str:
        return f"{side}.{message.name}" if message in self._in_both else message.name

    def _reply(self, message: Any) -> Schema:
        """It leaves out only what is unset."""
        return _object(message) | {
            "properties": {
                field.name: {"description": comment(field), **self._written(field)}
                for field in message.fields
            },
            "required": [field.name for field in message.fields if not field.has_presence],
        }

    def _written(self, field: Any) -> Schema:
        if is_map(field):
            values = self._written(field.message_type.fields_by_name["value"])
            return {"type": "object", "additionalProperties": values}
        one = self.reference(field.message_type, "reply") if is_nested(field) else scalar(field)
        return {"type": "array", "items": one} if field.is_repeated else one

    def _request(self, message: Any) -> Schema:
        """Any field may be left out or null.

        camelCase names are patterns, so that a generated client gets each field once.
        """
        fields = {field: {"anyOf": [*self._read(field), _NULL]} for field in message.fields}
        schema = _object(message) | {
            "properties": {f.name: {"description": comment(f), **fields[f]} for f in fields},
            "patternProperties": {
                f"^{f.json_name}$": fields[f] for f in fields if f.json_name != f.name
            },
            "additionalProperties": False,
        }
        if (form := short_forms.of_message(message)) and form.more_fields:
            properties = schema["properties"] | form.schema.get("properties", {})
            return schema | form.schema | {"properties": properties}
        return schema

    def _read(self, field: Any) -> list[Schema]:
        """The ways to write a field, the usual one first."""
        if is_map(field):
            return [{"type": "object"}]
        if is_nested(field):
            ways = [self.reference(field.message_type, "request")]
            if (form := short_forms.of_message(field.message_type)) and not form.more_fields:
                ways.append(form.schema)
        else:
            ways = [usual := scalar(field)]
            if usual["type"] in ("integer", "number"):
                ways.append({"type": "string", "description": "The number, written out."})
            elif field.type in (Field.TYPE_STRING, Field.TYPE_ENUM):
                ways.append({"type": "integer"})
        if not field.is_repeated:
            return ways
        ways += [_NULL] * (field.type == Field.TYPE_DOUBLE)
        form = short_forms.of_list(field)
        return [{"type": "array", "items": {"anyOf": ways}}, *([form.schema] if form else [])]


def scalar(field: Any) -> Schema:
    """The usual form of one value of a field that is not nested."""
    if field.enum_type:
        return {"type": "string", "enum": list(field.enum_type.values_by_name)}
    if field.message_type is TIMESTAMP:
        return {"type": "string", "format": "date-time"}
    return {"type": "string"} if field.message_type else _SCALARS[field.cpp_type]


def _object(message: Any) -> Schema:
    return {"title": message.name, "description": comment(message), "type": "object"}


def _within(messages: Iterable[Any]) -> set[Any]:
    found = set(messages)
    for message in list(found):
        values = (f.message_type.fields[1] if is_map(f) else f for f in message.fields)
        found |= _within(field.message_type for field in values if is_nested(field))
    return found
