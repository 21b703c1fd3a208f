"""Turns requests into a model's rows."""

import math

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.encoders.base import Value
from nearkin_common.arrays import Doubles


def read_row(request: pb.ClassifyRequest, schema: Schema) -> Doubles:
    numbers, features = request.values, request.features
    if not features:
        row = numbers[:]
        if schema.all_numeric and len(row) == len(schema.features) and not math.isnan(sum(row)):
            return np.array(row, ndmin=2)
        return schema.row(row)
    if numbers:
        raise InvalidInput("give either values or features, not both", reason="WRONG_SHAPE")
    values: list[Value] = [f.number if f.HasField("number") else f.text for f in features]
    return schema.row(values, [f.name for f in features])


def read_rows(request: pb.ClassifyBatchRequest, schema: Schema) -> Doubles:
    count, numbers = request.row_count, np.asarray(request.numbers, np.float64)
    texts = {column.position: column.values for column in request.text_columns}
    if len(numbers) % count:
        raise InvalidInput(
            f"{len(numbers):,} numbers do not make {count:,} rows of one width",
            reason="WRONG_SHAPE",
        )
    if len(texts) < len(request.text_columns):
        raise InvalidInput("two text columns have the same position", reason="WRONG_SHAPE")
    return schema.rows(numbers.reshape(count, -1), texts, request.feature_names, request.row_offset)
