"""Makes a sparse table of a dense one that is never held whole."""

from collections.abc import Callable

import numpy as np

from nearkin_common.arrays import Doubles, Floats, Ints, Longs
from nearkin_common.kernels import kernel
from nearkin_recommender.fitting.sparse import from_padded
from nearkin_recommender.fitting.symmetric import for_bands
from nearkin_recommender.model.selection import best
from nearkin_recommender.model.table import Table

_NOISE = 1e-7  # a weight this small is a rounding error


def strongest(rows_of: Callable[[slice], Floats], factors: Doubles, keep: int) -> Table:
    """The `keep` largest weights by size in each row of a square matrix, without its diagonal.

    `rows_of` gives a band of its rows, and `factors` scales its columns.
    """
    size = len(factors)
    keep = min(keep, size)
    columns, weights = np.empty((size, keep), np.int32), np.empty((size, keep), np.float32)
    lengths = np.empty(size, np.int64)
    scales = factors.astype(np.float32)

    for_bands(
        size, lambda rows: _select(rows_of(rows), rows.start, scales, columns, weights, lengths)
    )
    return from_padded(columns, weights, lengths)


@kernel(nogil=True)
def _select(
    rows: Floats, first: int, factors: Floats, columns: Ints, weights: Floats, lengths: Longs
) -> None:
    items, sizes = np.empty(len(factors), np.int32), np.empty(len(factors), np.float32)
    for item in range(len(items)):
        items[item] = item
    for item in range(first, first + len(rows)):
        row = rows[item - first]
        for column in range(len(row)):
            sizes[column] = abs(row[column] * factors[column])
        sizes[item] = 0
        winners, _ = best(sizes, items, columns.shape[1], _NOISE)
        lengths[item] = len(winners)
        for place, column in enumerate(winners):
            columns[item, place], weights[item, place] = column, row[column] * factors[column]
