"""Gives the ids in a request the spelling that they have in a model: `17850.0` is `17850`."""

from typing import Any

from google.protobuf.message import Message

from nearkin_common.ids import MARKS, plain_id
from nearkin_common.service import Method

_FIELDS = {"id", "user_id", "item_id", "order_id", "user_ids", "item_ids"}
_FIELDS |= {"exclude", "viewing", "cart"}
_POINT, _EXPONENT = map(str.encode, MARKS)


def with_plain_ids(method: Method) -> Method:
    def answer(request: Message) -> Message:
        content = request.SerializeToString()  # much quicker to search than its fields are
        if _POINT in content or _EXPONENT in content:
            _respell(request)
        return method(request)

    return answer


def _respell(message: Any) -> None:
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for inner in value if field.is_repeated else [value]:
                _respell(inner)
        elif field.name in _FIELDS and field.is_repeated:
            value[:] = [*map(plain_id, value)]
        elif field.name in _FIELDS:
            setattr(message, field.name, plain_id(value))
