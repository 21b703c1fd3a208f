"""Turns requests into a model's rows."""

import math
from collections.abc import Sequence
from typing import Any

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
    return schema.row([read_value(f) for f in features], [f.name for f in features])


def read_rows(request: pb.ClassifyBatchRequest, schema: Schema) -> Doubles:
    count = request.row_count
    others: dict[int, Any] = {column.position: column.values for column in request.text_columns}
    others |= {column.position: _matrix(column.values, count) for column in request.vector_columns}
    if len(others) < len(request.text_columns) + len(request.vector_columns):
        raise InvalidInput("two columns have the same position", reason="WRONG_SHAPE")
    numbers = _matrix(request.numbers, count)
    return schema.rows(numbers, others, request.feature_names, request.row_offset)


def read_value(feature: pb.FeatureValue) -> Value:
    if feature.HasField("number"):
        return feature.number
    return np.asarray(feature.vector.values) if feature.HasField("vector") else feature.text


def _matrix(numbers: Sequence[float], count: int) -> Doubles:
    if len(numbers) % count:
        raise InvalidInput(
            f"{len(numbers):,} numbers do not make {count:,} rows of one width",
            reason="WRONG_SHAPE",
        )
    return np.asarray(numbers, np.float64).reshape(count, -1)
