"""The sparse matrix that kernels take."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin_common.arrays import Floats, Ints, Longs, frozen, starts_of
from nearkin_common.kernels import kernel
from nearkin_recommender.model.prefetch import prefetch

_ROWS_AHEAD = 2  # the start of a row is fetched this early; the processor follows on by itself


class Table(NamedTuple):
    """Weights in compressed rows: row r is `starts[r]:starts[r + 1]` of the other two."""

    starts: Longs
    columns: Ints
    weights: Floats

    @classmethod
    def of(cls, starts: ArrayLike, columns: ArrayLike, weights: ArrayLike) -> Self:
        return cls(frozen(starts, np.int64), frozen(columns, np.int32), frozen(weights, np.float32))

    @classmethod
    def empty(cls, rows: int = 0) -> Self:
        return cls.of(np.zeros(rows + 1), [], [])

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> Self:
        return cls.of(
            starts_of(np.concatenate([table.lengths for table in tables])),
            np.concatenate([table.columns for table in tables]),
            np.concatenate([table.weights for table in tables]),
        )

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Longs:
        return np.diff(self.starts)

    def row(self, row: int) -> tuple[Ints, Floats]:
        entries = slice(self.starts[row], self.starts[row + 1])
        return self.columns[entries], self.weights[entries]

    def with_weights(self, weights: ArrayLike) -> Self:
        return self.of(self.starts, self.columns, weights)


@kernel()
def add_rows(table: Table, rows: Ints, factors: Floats, sums: Floats) -> None:
    """Add each of `rows`, times its factor, to the dense `sums`."""
    starts, columns, weights = table
    for place in range(len(rows)):
        if place + _ROWS_AHEAD < len(rows) and factors[place + _ROWS_AHEAD] != 0:
            coming = rows[place + _ROWS_AHEAD]
            for ahead in range(starts[coming], min(starts[coming] + 128, starts[coming + 1]), 16):
                prefetch(columns, ahead)
                prefetch(weights, ahead)
        factor, row = factors[place], rows[place]
        if factor != 0:
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums[np.uint32(columns[entry])] += factor * weights[entry]
