"""Turns a request's tensors into a model's rows."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import limits
from nearkin.errors import InvalidInput, quoted
from nearkin_classifier.api.open_inference.open_inference_pb2 import ModelInferRequest
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.encoders.base import Value
from nearkin_classifier.encoders.vector import VectorFeature
from nearkin_common.arrays import Doubles

Tensor = ModelInferRequest.InferInputTensor

# Each type's layout when raw, and its field of InferTensorContents.
_DATATYPES = {
    "BOOL": ("?", "bool_contents"),
    "INT8": ("i1", "int_contents"),
    "INT16": ("<i2", "int_contents"),
    "INT32": ("<i4", "int_contents"),
    "INT64": ("<i8", "int64_contents"),
    "UINT8": ("u1", "uint_contents"),
    "UINT16": ("<u2", "uint_contents"),
    "UINT32": ("<u4", "uint_contents"),
    "UINT64": ("<u8", "uint64_contents"),
    "FP16": ("<f2", ""),
    "BF16": ("<u2", ""),  # the upper half of an FP32
    "FP32": ("<f4", "fp32_contents"),
    "FP64": ("<f8", "fp64_contents"),
    "BYTES": ("O", "bytes_contents"),
}


def read_rows(request: ModelInferRequest, schema: Schema, max_rows: int) -> Doubles:
    """The rows of one matrix in the model's order, or of one named column for each feature."""
    tensors, raws, width = request.inputs, request.raw_input_contents, len(schema.features)
    if not 1 <= len(tensors) <= width + len(schema.left_out):
        raise InvalidInput(
            f"send one input with all {width} features, or one for each, not {len(tensors):,}",
            reason="WRONG_SHAPE",
        )
    if raws and (len(raws) != len(tensors) or any(t.contents.ByteSize() for t in tensors)):
        raise InvalidInput(
            "give raw_input_contents for every input, or contents for every input",
            reason="WRONG_SHAPE",
        )
    vectors = {f.name: f.width for f in schema.features if isinstance(f, VectorFeature)}
    if len(tensors) == 1:
        tensor = tensors[0]
        if width == 1 and vectors and tensor.datatype != "BYTES":
            [width] = vectors.values()
        count = _row_count(tensor, width)
        limits.check_batch(count, max_rows)
        matrix = _elements(tensor, raws[0] if raws else None, count * width).reshape(-1, width)
        if matrix.dtype.kind in "fiu":
            return schema.rows(matrix.astype(np.float64), {})
        if width != len(schema.features):
            raise _wrong(tensor, "is a vector, and needs numbers", "WRONG_TYPE")
        return _join(list(matrix.T), (), schema)

    widths = [1 if t.datatype == "BYTES" else vectors.get(t.name, 1) for t in tensors]
    count, *others = map(_row_count, tensors, widths)
    limits.check_batch(count, max_rows)
    if any(other != count for other in others):
        raise InvalidInput("the inputs differ in their number of rows", reason="WRONG_SHAPE")
    columns = []
    for index, (tensor, width) in enumerate(zip(tensors, widths, strict=True)):
        elements = _elements(tensor, raws[index] if raws else None, count * width)
        columns.append(elements.reshape(count, width) if width > 1 else elements)
    return _join(columns, [tensor.name for tensor in tensors], schema)


def _row_count(tensor: Tensor, width: int) -> int:
    match list(tensor.shape[:3]):
        case [count, columns] if count >= 0 and columns == width:
            return count
        case [count] if count >= 0 and width == 1:
            return count
        case [columns] if columns == width:
            return 1
    raise _wrong(tensor, f"has the shape {tensor.shape[:8]}, and needs [rows, {width}]")


def _elements(tensor: Tensor, raw: bytes | None, size: int) -> NDArray[Any]:
    """The tensor's `size` elements as a flat array: of numbers, of booleans, or of `str`."""
    datatype = tensor.datatype
    if datatype not in _DATATYPES:
        known = ", ".join(_DATATYPES)
        raise _wrong(tensor, f"has the type {quoted(datatype)}, not one of {known}", "WRONG_TYPE")
    layout, field = _DATATYPES[datatype]
    elements: Any
    if raw is None:
        if not field:
            raise _wrong(tensor, f"is {datatype}, which needs raw_input_contents", "WRONG_TYPE")
        elements = getattr(tensor.contents, field)
    elif datatype == "BYTES":
        elements = _split(raw, size)
    else:
        elements = () if len(raw) % np.dtype(layout).itemsize else np.frombuffer(raw, layout)
    if len(elements) != size:
        raise _wrong(tensor, f"does not hold the {size:,} {datatype} elements of its shape")
    if datatype == "BF16":
        return np.asarray(elements.astype("<u4") << 16).view("<f4")
    if datatype != "BYTES":
        return np.asarray(elements)
    try:
        return np.array(list(map(bytes.decode, elements)), object)
    except UnicodeDecodeError:
        raise _wrong(tensor, "holds bytes that are not UTF-8", "WRONG_TYPE") from None


def _split(raw: bytes, size: int) -> list[bytes]:
    """The elements of a raw BYTES tensor, or none unless `raw` is exactly `size` of them."""
    elements, end, length_at = [], 0, struct.Struct("<I").unpack_from
    try:
        for _ in range(size):
            start = end + 4
            end = start + length_at(raw, end)[0]
            elements.append(raw[start:end])
    except struct.error:
        return []
    return elements if end == len(raw) else []


def _join(columns: Sequence[NDArray[Any]], names: Sequence[str], schema: Schema) -> Doubles:
    """Rows from columns. A categorical feature takes a boolean or an integer as its text."""
    takes_text = {feature.name: not feature.is_numeric for feature in schema.features}
    numbers = []
    others: dict[int, Sequence[Value]] = {}
    for position, (name, column) in enumerate(zip(names or takes_text, columns, strict=True)):
        if column.ndim == 2:
            others[position] = list(column.astype(np.float64))
        elif column.dtype == object:
            others[position] = column.tolist()
        elif takes_text.get(name) and column.dtype.kind != "f":
            others[position] = list(map(str, column.tolist()))
        else:
            numbers.append(column)
    matrix = np.array(numbers, np.float64).reshape(len(numbers), len(columns[0])).T
    return schema.rows(matrix, others, names)


def _wrong(tensor: Tensor, problem: str, reason: str = "WRONG_SHAPE") -> InvalidInput:
    return InvalidInput(f"the input {quoted(tensor.name)} {problem}", reason=reason)
