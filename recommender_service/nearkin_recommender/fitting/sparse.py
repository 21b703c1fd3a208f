"""Tables as scipy's matrices and back, and the rows of weights that blocks of users make."""

from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from nearkin_common.arrays import Floats, Ints, Longs, starts_of
from nearkin_common.kernels import kernel
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.scale import Liking, weigh_likes
from nearkin_recommender.model.table import Table

Matrix: TypeAlias = "csr_array[np.float32, tuple[int, int]]"


def as_matrix(table: Table, width: int) -> Matrix:
    """A view of `table`, which must not be changed in place."""
    starts = table.starts.astype(np.int32) if table.starts[-1] < 2**31 else table.starts
    return csr_array((table.weights, table.columns, starts), shape=(table.rows, width))


def as_table(matrix: Any) -> Table:
    matrix = matrix.tocsr()
    return Table.of(matrix.indptr, matrix.indices, matrix.data)


def transposed(table: Table, width: int) -> Table:
    return as_table(as_matrix(table, width).T)


def from_padded(columns: Ints, weights: Floats, lengths: Longs) -> Table:
    """The table whose rows are the first `lengths` of the rows of two dense arrays."""
    if (lengths == columns.shape[1]).all():
        return Table.of(starts_of(lengths), columns.ravel(), weights.ravel())
    kept = np.arange(columns.shape[1]) < lengths[:, None]
    return Table.of(starts_of(lengths), columns[kept], weights[kept])


def leading(table: Table, k: int) -> Table:
    """The first `k` entries of each row."""
    kept = np.arange(len(table.columns)) - np.repeat(table.starts[:-1], table.lengths) < k
    starts = starts_of(np.minimum(table.lengths, k))
    return Table.of(starts, table.columns[kept], table.weights[kept])


def columns_between(table: Table, low: int, high: int) -> Table:
    """Only the entries that are not 0 and lie in those columns, which keep their numbers."""
    return Table.of(*_columns_between(table, low, high))


def user_rows(histories: Histories, weights: Any) -> Table:
    """Users x items, with one of `weights` for each rating."""
    return Table.of(histories.starts, histories.items, weights)


def like_rows(histories: Histories, liking: Liking) -> Table:
    """Users x items, weighed just as a history is when it is scored."""
    return user_rows(histories, _like_weights(histories, liking))


@kernel(nogil=True)
def _like_weights(histories: Histories, liking: Liking) -> Floats:
    weights = np.empty(len(histories.items), np.float32)
    for user in range(len(histories.starts) - 1):
        own = slice(histories.starts[user], histories.starts[user + 1])
        weigh_likes(liking, histories.values[own], weights[own])
    return weights


@kernel(nogil=True)
def _columns_between(table: Table, low: int, high: int) -> tuple[Longs, Ints, Floats]:
    starts = np.zeros(len(table.starts), np.int64)
    columns = np.empty(len(table.columns) + 1, np.int32)  # only the part written takes memory
    weights = np.empty(len(table.columns) + 1, np.float32)
    count = 0
    for row in range(len(starts) - 1):
        for entry in range(table.starts[row], table.starts[row + 1]):
            column, weight = table.columns[entry], table.weights[entry]
            columns[count], weights[count] = column, weight
            count += (low <= column) & (column < high) & (weight != 0)
        starts[row + 1] = count
    return starts, columns[:count], weights[:count]
