"""A sparse matrix in compressed rows, in the form that kernels take."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from nearkin_common.arrays import Doubles, Floats, Integer, Ints, Longs, frozen, starts_of
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part

ScipyCSR: TypeAlias = "csr_array[np.float32, tuple[int, int]]"


class CSR(NamedTuple):
    """Row r is `starts[r]:starts[r + 1]` of the other two arrays. It does not know its width."""

    starts: Longs
    columns: Ints
    weights: Floats

    @classmethod
    def of(cls, starts: ArrayLike, columns: ArrayLike, weights: ArrayLike) -> Self:
        return cls(frozen(starts, np.int64), frozen(columns, np.int32), frozen(weights, np.float32))

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls.of(np.zeros(rows + 1), [], [])

    @classmethod
    def of_scipy(cls, matrix: Any) -> Self:
        matrix = matrix.tocsr()
        return cls.of(matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def of_padded(cls, columns: Ints, weights: Floats, lengths: Longs) -> Self:
        """The first `lengths` entries of each row of two dense arrays."""
        if (lengths == columns.shape[1]).all():
            return cls.of(starts_of(lengths), columns.ravel(), weights.ravel())
        kept = np.arange(columns.shape[1]) < lengths[:, None]
        return cls.of(starts_of(lengths), columns[kept], weights[kept])

    @classmethod
    def stacked(cls, parts: Sequence["CSR"]) -> Self:
        return cls.of(
            starts_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.weights for part in parts]),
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

    def scipy(self, width: int) -> ScipyCSR:
        """A view, which must not be changed in place."""
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        return csr_array((self.weights, self.columns, starts), shape=(self.rows, width))

    def with_weights(self, weights: ArrayLike) -> Self:
        return self.of(self.starts, self.columns, weights)

    def transposed(self, width: int) -> Self:
        return self.of_scipy(self.scipy(width).T)

    def take(self, rows: Ints) -> Self:
        return self.of_scipy(self.scipy(int(self.columns.max(initial=0)) + 1)[rows])

    def padded(self, rows: int) -> Self:
        """With empty rows added, up to `rows`."""
        return self.of(np.pad(self.starts, (0, rows - self.rows), "edge"), *self[1:])

    def leading(self, k: int) -> Self:
        """The first `k` entries of each row."""
        kept = np.arange(len(self.columns)) - np.repeat(self.starts[:-1], self.lengths) < k
        return self.of(
            starts_of(np.minimum(self.lengths, k)), self.columns[kept], self.weights[kept]
        )

    def between(self, low: int, high: int) -> Self:
        """Only the entries that are not 0 and lie in those columns, which keep their numbers."""
        return self.of(*_between(self, low, high))

    def stored(self, name: str) -> dict[str, Any]:
        starts, columns, weights = self
        return {f"{name}-starts": starts, f"{name}-columns": columns, f"{name}-weights": weights}

    @classmethod
    def load(cls, part: Part, name: str) -> Self:
        return cls(part[f"{name}-starts"], part[f"{name}-columns"], part[f"{name}-weights"])


@kernel()
def add_product(left: CSR, row: Integer, right: CSR, sums: Floats) -> None:
    """Add that row of `left` times `right` to the dense `sums`."""
    starts, columns, weights = right
    for place in range(left.starts[row], left.starts[row + 1]):
        middle, factor = left.columns[place], left.weights[place]
        if factor != 0:  # unsigned indices spare numba its checks for negative ones
            for entry in range(np.uint64(starts[middle]), np.uint64(starts[middle + 1])):
                sums[np.uint32(columns[entry])] += factor * weights[entry]


@kernel()
def dense_product(matrix: CSR, vector: Floats) -> Floats:
    """`matrix` times `vector`. For a small matrix, scipy's checks take longer than the product."""
    product = np.zeros(len(matrix.starts) - 1, np.float32)
    for row in range(len(product)):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            product[row] += matrix.weights[entry] * vector[matrix.columns[entry]]
    return product


@kernel()
def sampled_product(left: CSR, right: CSR, width: int, targets: Ints) -> Floats:
    """The columns `targets` of `left` times `right`, dense."""
    product = np.empty((len(left.starts) - 1, len(targets)), np.float32)
    sums = np.zeros(width, np.float32)
    for row in range(len(product)):
        for target in targets:
            sums[target] = 0
        add_product(left, row, right, sums)
        for column, target in enumerate(targets):
            product[row, column] = sums[target]
    return product


@kernel(nogil=True)
def column_squares(matrix: CSR, width: int) -> Doubles:
    sums = np.zeros(width)
    for entry in range(len(matrix.columns)):
        sums[np.uint32(matrix.columns[entry])] += np.float64(matrix.weights[entry]) ** 2
    return sums


@kernel(nogil=True)
def _between(matrix: CSR, low: int, high: int) -> tuple[Longs, Ints, Floats]:
    starts = np.zeros(len(matrix.starts), np.int64)
    columns = np.empty(len(matrix.columns) + 1, np.int32)  # only the part written takes memory
    weights = np.empty(len(matrix.columns) + 1, np.float32)
    count = 0
    for row in range(len(starts) - 1):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            column, weight = matrix.columns[entry], matrix.weights[entry]
            columns[count], weights[count] = column, weight
            count += (low <= column) & (column < high) & (weight != 0)
        starts[row + 1] = count
    return starts, columns[:count], weights[:count]


def padded_tuple(matrices: Sequence[CSR], step: int) -> tuple[CSR, ...]:
    """With the first repeated, up to a multiple of `step`: a kernel is compiled for each length.

    A lone one stays so, as passing the others would take as long as its work.
    """
    missing = -len(matrices) % step if len(matrices) > 1 else 0
    return (*matrices, *[matrices[0]] * missing)
