"""Gives the ids in a request the spelling that they have in a model: `17850.0` is `17850`."""

import re
from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message

from nearkin_common.ids import MARKS, plain_id
from nearkin_common.service import Method
from nearkin_recommender.spelling import LEADING_ZEROS

_FIELDS = {"id", "user_id", "item_id", "order_id", "user_ids", "item_ids"}
_FIELDS |= {"exclude", "viewing", "cart"}
_MARK = re.compile("|".join(map(re.escape, MARKS)).encode())


def with_plain_ids(method: Method, without_zeros: bool = False) -> Method:
    def answer(request: Message) -> Message:
        if without_zeros:
            _respell(request, lambda text: LEADING_ZEROS.sub("", plain_id(text)))
        elif _MARK.search(request.SerializeToString()):  # much quicker than its fields are
            _respell(request, plain_id)
        return method(request)

    return answer


def _respell(message: Any, spelled: Callable[[str], str]) -> None:
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for inner in value if field.is_repeated else [value]:
                _respell(inner, spelled)
        elif field.name in _FIELDS and field.is_repeated:
            value[:] = [*map(spelled, value)]
        elif field.name in _FIELDS:
            setattr(message, field.name, spelled(value))
