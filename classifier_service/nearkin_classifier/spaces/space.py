"""The map from encoded rows to points: scale each feature, then project.

Training and requests go through the same kernel, so a training row sent as a query lands exactly
on its own point.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin_classifier.encoders.category import MAX_AXES
from nearkin_classifier.encoders.number import MAX_MAGNITUDE
from nearkin_common.arrays import Doubles, frozen
from nearkin_common.kernels import kernel

# The rows of `Space.table`, which has a column for each feature. `Profile` explains most of them.
MINIMUM, MEDIAN, MAXIMUM, MARGIN, SCALE, AXES, CATEGORIES, MAY_BE_MISSING, EMBEDDED = range(9)

_GIL_WORK = 100_000  # a call on fewer cells keeps the GIL
_CODE_STEP = MAX_AXES**-0.5  # puts two codes about as far apart as two unit axes


@dataclass(frozen=True)
class Space:
    table: Doubles  # (9, features)
    projection: Doubles  # (axes, dimensions), or empty for no projection

    def transform(self, rows: Doubles) -> tuple[Doubles, int]:
        """The points, and the first invalid cell or -1."""
        is_short = rows.size + len(rows) * self.projection.size // 16 < _GIL_WORK
        return (_transform if is_short else _transform_without_gil)(
            self.table, self.projection, rows
        )

    def warm_up(self, rows: Doubles) -> None:
        _transform_without_gil(self.table, self.projection, rows)

    def points(self, rows: Doubles) -> Doubles:
        """The points of rows that are known to be valid."""
        return self.transform(rows)[0]

    def summary(self, feature: int) -> list[float]:
        """A numeric feature's least, median and greatest value in training."""
        return [float(self.table[row, feature]) for row in (MINIMUM, MEDIAN, MAXIMUM)]

    def categorical_features(self) -> list[int]:
        return [index for index, count in enumerate(self.table[CATEGORIES]) if count]

    def stored(self) -> dict[str, Any]:
        return {"space-table": self.table, "space-mixing": self.projection}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        table = stored["space-table"]
        if len(table) == EMBEDDED:  # format 1 had no embedded features
            table = frozen(np.pad(table, ((0, 1), (0, 0))), np.float64)
        return cls(table, stored["space-mixing"])


@kernel(fastmath={"contract"})
def _transform(table: Doubles, projection: Doubles, rows: Doubles) -> tuple[Doubles, int]:
    """Map rows (n, features + coordinates) to points (n, dimensions).

    A number is centred and scaled, and a category is one-hot encoded. With over MAX_AXES
    categories, each gets a hashed pattern of signs instead, which keeps every two about equally far
    apart. An unseen category, whose cell is negative, is all zeros, and so equally far from the
    others. An embedded feature's coordinates are scaled.

    A missing number stands at its median. A missing category counts as unseen, unless training had
    some.
    """
    feature_count = cell_count = table.shape[1]
    axis_count = 0
    for feature in range(feature_count):
        axis_count += int(table[AXES, feature])
        cell_count += int(table[AXES, feature] * table[EMBEDDED, feature])
    if rows.shape[1] != cell_count:
        raise ValueError("these rows were encoded by other features; see Examples.rows_of")
    points = np.zeros((len(rows), projection.shape[1] if len(projection) else max(axis_count, 1)))
    axes = np.zeros(axis_count)
    for row in range(len(rows)):
        first, cell = 0, feature_count
        for feature in range(feature_count):
            value, scale = rows[row, feature], table[SCALE, feature]
            width, categories = int(table[AXES, feature]), int(table[CATEGORIES, feature])
            if not np.isnan(value):
                if not abs(value) * max(scale, 1.0) <= MAX_MAGNITUDE:
                    return points, row * rows.shape[1] + feature
            elif categories:
                value = categories - 1 if table[MAY_BE_MISSING, feature] else -1
            else:
                value = table[MEDIAN, feature]
            if table[EMBEDDED, feature]:
                for axis in range(width):
                    axes[first + axis] = rows[row, cell + axis] * scale
                cell += width
            elif not categories:
                if width:
                    axes[first] = (value - table[MEDIAN, feature]) * scale
            elif categories <= MAX_AXES or value < 0:
                for axis in range(width):
                    axes[first + axis] = scale if axis == value else 0.0
            else:
                code = _hash(int(value))
                for axis in range(width):
                    axes[first + axis] = scale * _CODE_STEP * (1 if code >> axis & 1 else -1)
            first += width
        for axis in range(axis_count):
            if len(projection):
                value = axes[axis]
                for dimension in range(projection.shape[1]):
                    points[row, dimension] += value * projection[axis, dimension]
            else:
                points[row, axis] = axes[axis]
    return points, -1


@kernel(nogil=True)
def _transform_without_gil(*arguments: Any) -> tuple[Doubles, int]:
    return _transform(*arguments)


@kernel()
def _hash(number: int) -> int:
    """A one-to-one mix of 32 bits."""
    for _ in range(3):
        number = ((number >> 16 ^ number) + 1) * 0x45D9F3B & 0xFFFFFFFF
    return number >> 16 ^ number
