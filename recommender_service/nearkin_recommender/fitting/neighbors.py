"""Each item's nearest neighbours by the cosine between columns."""

from functools import partial

import numpy as np

from nearkin_common.arrays import Doubles, Floats, Ints, Longs
from nearkin_common.kernels import kernel
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.fitting.gram import Gram, Strip
from nearkin_recommender.fitting.sparse import from_padded
from nearkin_recommender.model.selection import best
from nearkin_recommender.model.table import Table

SIMILAR_KEPT = 100  # for each item


class Cosines:
    def __init__(self, blocks: Blocks[Table], counts: Longs, shrink: float = 0.0) -> None:
        """`shrink` is added to each squared norm, which makes few raters count for little."""
        norms = np.sqrt(blocks.sum(partial(column_squares, size=len(counts))) + shrink)
        self._factors = factors = np.divide(1, norms, out=np.zeros(len(norms)), where=norms > 0)
        self.units = blocks.map(lambda rows: rows.with_weights(_scaled(rows, factors)))
        self.gram = Gram(self.units, counts)

    def nearest(self, k: int, doubt: float = 0.0) -> Table:
        """For each item, the `k` others with the highest cosines above 0, best first.

        The share `doubt` of the first unit of each product is not counted. Where weights are 1,
        that unit is the first shared rater.
        """
        size, k = self.gram.size, min(k, self.gram.size)
        out = (
            np.empty((size, k), np.int32),
            np.empty((size, k), np.float32),
            np.empty(size, np.int64),
        )
        factors = self._factors.astype(np.float32)
        self.gram.map_strips(lambda strip: _select(strip, factors, doubt, *out))
        return from_padded(*out)


@kernel(nogil=True)
def column_squares(rows: Table, size: int) -> Doubles:
    sums = np.zeros(size)
    for entry in range(len(rows.columns)):
        sums[np.uint32(rows.columns[entry])] += np.float64(rows.weights[entry]) ** 2
    return sums


@kernel(nogil=True)
def _scaled(rows: Table, factors: Doubles) -> Floats:
    weights = np.empty(len(rows.columns), np.float32)
    for entry in range(len(weights)):
        weights[entry] = rows.weights[entry] * factors[np.uint32(rows.columns[entry])]
    return weights


@kernel(nogil=True)
def _select(
    strip: Strip, factors: Floats, doubt: float, columns: Ints, weights: Floats, lengths: Longs
) -> None:
    first, dense, sparse = strip
    width = dense.shape[1]
    items, products = np.empty(len(lengths), np.int32), np.empty(len(lengths), np.float32)
    for item in range(width):
        items[item] = item
    for row in range(len(dense)):
        item, source = first + row, dense[row]
        for column in range(width):
            products[column] = source[column] if column != item else np.float32(0)
        entries = slice(sparse.starts[row], sparse.starts[row + 1])
        others, sums = sparse.columns[entries], sparse.weights[entries]
        later_items, later_products = items[width:], products[width:]
        for place in range(len(others)):
            later_items[place] = others[place]
            later_products[place] = sums[place] if others[place] != item else np.float32(0)
        found = width + len(others)
        for place in range(found if doubt else 0):
            unit = factors[item] * factors[np.uint32(items[place])]
            products[place] -= np.float32(doubt) * min(products[place], unit)
        winners, scores = best(products[:found], items[:found], columns.shape[1], 0.0)
        lengths[item] = len(winners)
        for place in range(len(winners)):
            columns[item, place], weights[item, place] = winners[place], scores[place]
