"""Messages as JSON. Each has a msgspec Struct, which both checks a body and gives its schema.

Fields keep their proto names, enums are names, times are RFC 3339, and integers are numbers.
protobuf's own json_format is several times slower, and has no schemas.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message
from msgspec import UNSET, Meta, Struct, UnsetType

from nearkin.errors import InvalidInput
from nearkin.gateway.protos import comment
from nearkin.limits import MAX_RULE_ITEMS

_TIMESTAMP = "google.protobuf.Timestamp"
_SCALARS: dict[int, Any] = {
    Field.CPPTYPE_BOOL: bool,
    Field.CPPTYPE_DOUBLE: float,
    Field.CPPTYPE_STRING: str,
    Field.CPPTYPE_INT32: Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)],
    Field.CPPTYPE_UINT32: Annotated[int, Meta(ge=0, le=2**32 - 1)],
    Field.CPPTYPE_UINT64: Annotated[int, Meta(ge=0, le=2**63 - 1)],  # msgspec's largest bound
}
_ERROR_LENGTH = 300


def from_json(kind: type[Message], body: bytes) -> Message:
    """The request that a body holds. An empty body is an empty request."""
    with _refusing(kind):
        return kind(
            **_arguments(msgspec.json.decode(body or b"{}", type=struct_of(kind.DESCRIPTOR)))
        )


def from_query(kind: type[Message], query: Mapping[str, str]) -> Message:
    with _refusing(kind):
        fields = _arguments(msgspec.convert(query, struct_of(kind.DESCRIPTOR), strict=False))
        if nulls := query.keys() - fields.keys():
            raise ValueError(f"{min(nulls)} cannot be null; leave it out")
        return kind(**fields)


def to_json(reply: Message) -> bytes:
    return msgspec.json.encode(_writer(reply.DESCRIPTOR)(reply))


@functools.cache
def struct_of(message: Any, *, reply: bool = False) -> type[Struct]:
    """In a request any field may be left out or null. A reply leaves out only what is unset."""
    fields: list[Any] = []
    for field in message.fields:
        kind, about = _type(field, reply), Meta(description=comment(field))
        if not reply:
            fields.append((field.name, Annotated[kind | None, about], None))
        elif field.has_presence:
            fields.append((field.name, Annotated[kind | UnsetType, about], UNSET))
        else:
            fields.append((field.name, Annotated[kind, about]))
    namespace: dict[str, Any] = {"__doc__": comment(message)}
    if choices := [[f.name for f in each.fields] for each in message.oneofs if each.fields[1:]]:
        namespace["__post_init__"] = lambda struct: _check_choices(struct, choices)
    return msgspec.defstruct(
        message.name,
        fields,
        module="reply" if reply else "request",  # tells apart the two forms of one message
        namespace=namespace,
        kw_only=True,
        forbid_unknown_fields=not reply,
        gc=False,
    )


def _type(field: Any, reply: bool) -> Any:
    if _is_map(field):
        return dict[str, _type(field.message_type.fields_by_name["value"], reply)]  # type: ignore[misc]
    kind: Any
    if field.enum_type:
        kind = Literal[tuple(field.enum_type.values_by_name)]
    elif not field.message_type:
        kind = _SCALARS[field.cpp_type]
    elif field.message_type.full_name == _TIMESTAMP:
        kind = Annotated[datetime, Meta(tz=True)]
    else:
        kind = struct_of(field.message_type, reply=reply)
    if not field.is_repeated:
        return kind
    if not reply and field.message_type:  # refused before the slow step of converting them
        return Annotated[list[kind], Meta(max_length=MAX_RULE_ITEMS)]
    return list[float | None] if kind is float and not reply else list[kind]


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _check_choices(struct: Struct, choices: Sequence[Sequence[str]]) -> None:
    for names in choices:
        if sum(getattr(struct, name, None) is not None for name in names) > 1:
            raise ValueError(f"give only one of {' and '.join(names)}")


@contextmanager
def _refusing(kind: type[Message]) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        cause = str(error)[:_ERROR_LENGTH]
        raise InvalidInput(f"not a valid {kind.__name__}: {cause}", reason="MALFORMED") from None


def _arguments(value: Any) -> Any:
    """A decoded value as a message's constructor takes it. Among numbers, null becomes NaN."""
    if isinstance(value, Struct):
        given = msgspec.structs.asdict(value).items()
        return {name: _arguments(each) for name, each in given if each is not None}
    if isinstance(value, list) and value:
        if isinstance(value[0], Struct):
            return list(map(_arguments, value))
        if not isinstance(value[0], str):
            return [math.nan if each is None else each for each in value]
    return value


@functools.cache
def _writer(message: Any) -> Callable[[Any], Any]:
    """The function that turns such a message into plain values."""
    if message.full_name == _TIMESTAMP:
        return operator.methodcaller("ToJsonString")
    fields = [(field.name, field.has_presence, _converter(field)) for field in message.fields]

    def write(reply: Any) -> dict[str, Any]:
        return {
            name: convert(getattr(reply, name)) if convert else getattr(reply, name)
            for name, optional, convert in fields
            if not optional or reply.HasField(name)
        }

    return write


def _converter(field: Any) -> Callable[[Any], Any] | None:
    if _is_map(field):
        return lambda entries: {key: entries[key] for key in sorted(entries)}
    one: Callable[[Any], Any] | None = None
    if field.enum_type:
        one = {value.number: value.name for value in field.enum_type.values}.get
    elif field.message_type:
        one = _writer(field.message_type)
    if not field.is_repeated:
        return one
    return (lambda values: list(map(one, values))) if one else operator.itemgetter(slice(None))
