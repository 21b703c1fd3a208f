"""Moves numpy arrays into packed protobuf fields without a Python loop."""

import functools
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import UInt64Value
from numpy.typing import ArrayLike

_DTYPES = {FieldDescriptor.TYPE_DOUBLE: "<f8", FieldDescriptor.TYPE_FIXED32: "<u4"}
_LENGTH_DELIMITED = 2


def put_arrays(message: Message, **arrays: ArrayLike) -> None:
    """Append each array, flattened by rows, to the repeated double or fixed32 field of its name.

    On the wire such a field is a tag, a length and the array's bytes. Parsing that is many times
    faster than `extend`. `np.asarray(field)` is the way back.
    """
    for name, array in arrays.items():
        tag, dtype = _layout(message.DESCRIPTOR, name)
        values = np.ascontiguousarray(array, dtype=dtype)
        if values.size:
            message.MergeFromString(tag + _varint(values.nbytes) + values.data)


@functools.cache
def _layout(kind: Any, name: str) -> tuple[bytes, str]:
    field = kind.fields_by_name[name]
    return _varint(field.number << 3 | _LENGTH_DELIMITED), _DTYPES[field.type]


def _varint(positive: int) -> bytes:
    return UInt64Value(value=positive).SerializeToString()[1:]
