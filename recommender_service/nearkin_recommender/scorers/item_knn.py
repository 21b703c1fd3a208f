"""Item k-NN: each item's nearest neighbours, by the cosine between columns of ratings."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import diags_array

from nearkin_common.arrays import Doubles, Floats, Ints, Longs
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import Blocks, LocalBlocks
from nearkin_recommender.linalg.csr import CSR, column_squares
from nearkin_recommender.linalg.gram import Gram, Strip
from nearkin_recommender.linalg.topk import top_k
from nearkin_recommender.scorers.base import Scorer, Settings

_SIMILAR_KEPT = 100  # for each item
_SHRINKAGE = 10.0  # raters added to each item's norm
_FIRST_RATER_DISCOUNT = 0.95  # one shared rater may well be chance
_NOT_LIKED = 0.5  # what a rating that is no like counts for
_MAX_A_USER = 5_000  # of a user's ratings, the latest count: their pairs grow with the square
_MAX_CONTENT_HEAD = 30_000


@dataclass(frozen=True)
class ItemKnn(Scorer):
    """The textbook method: a score is the mean of the user's ratings of an item's neighbours,
    weighted by their cosines, with 0 for those unrated. An item is one of its own neighbours.

    With all items as neighbours, the table would be items x items and dense. It is then kept as
    two sparse factors: `raters`, from items to users, and `table`, from users to items.
    """

    name = "item-knn"
    normalized = False

    raters: CSR | None = None

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self:
        size, neighbors = len(data.counts), settings.neighbors
        if neighbors is None:
            cosines = data.once(_plain_cosines)
            units = CSR.stacked(cosines.units.collect())
            totals = np.concatenate(cosines.gram.map_strips(_absolute_sums))
            shares = units.weights / np.maximum(totals, np.finfo(np.float32).tiny)[units.columns]
            return cls(units.with_weights(shares), data.scale, raters=units.transposed(size))
        others = data.once(plain_similar_items, neighbors).leading(neighbors - 1)
        kept = others.scipy(size) + diags_array(1.0 * (data.counts > 0))
        means = diags_array(1 / np.maximum(kept.sum(axis=1), 1)) @ kept
        return cls(CSR.of_scipy(means.T), data.scale)

    def weigh(self, histories: Histories) -> Floats:
        return histories.values

    def _onto_rows(self, weights: CSR) -> CSR:
        if self.raters is None:
            return weights
        return CSR.of_scipy(weights.scipy(self._items) @ self.raters.scipy(self.table.rows))

    @property
    def _items(self) -> int:
        return (self.raters or self.table).rows

    def stored(self) -> dict[str, Any]:
        raters = self.raters.stored("raters") if self.raters else {}
        return {**self.table.stored("table"), **raters, "factored": bool(raters)}

    @classmethod
    def load(cls, part: Part, scale: Scale) -> Self:
        raters = CSR.load(part, "raters") if part["factored"] else None
        return cls(CSR.load(part, "table"), scale, raters=raters)


def plain_similar_items(data: TrainingSet, neighbors: int | None) -> CSR:
    """The textbook's similar items; enough of them for a scorer with that many `neighbors`."""
    return data.once(_plain_cosines).nearest(max(_SIMILAR_KEPT, (neighbors or 0) - 1))


def similar_items(data: TrainingSet) -> CSR:
    """Similar items by a shrunk cosine of who liked them, which few raters cannot sway."""
    liked = data.scale.confidence.liked

    def likes(block: Histories) -> CSR:
        if block.lengths.max(initial=0) > _MAX_A_USER:
            block = block.where(block.places >= (block.lengths - _MAX_A_USER)[block.users])
        return block.matrix(np.where(block.values >= liked, 1, _NOT_LIKED))

    cosines = Cosines(data.blocks.map(likes), data.counts, _SHRINKAGE)
    return cosines.nearest(_SIMILAR_KEPT, _FIRST_RATER_DISCOUNT)


def similar_in_content(content: CSR) -> CSR:
    """Similar items by their features, among the most rated. The work grows with the square."""
    head = np.arange(min(content.rows, _MAX_CONTENT_HEAD), dtype=np.int32)
    by_feature = content.take(head).transposed(int(content.columns.max(initial=0)) + 1)
    cosines = Cosines(LocalBlocks([by_feature]), np.zeros(len(head), np.int64))
    return cosines.nearest(_SIMILAR_KEPT).padded(content.rows)


class Cosines:
    """The cosines between the columns of a users x items matrix."""

    def __init__(self, blocks: Blocks[CSR], counts: Longs, shrinkage: float = 0.0) -> None:
        """`shrinkage` is added to each squared norm."""
        norms = np.sqrt(blocks.sum(partial(column_squares, width=len(counts))) + shrinkage)
        self._factors = factors = np.divide(1, norms, out=np.zeros(len(norms)), where=norms > 0)
        self.units = blocks.map(lambda rows: rows.with_weights(_scaled(rows, factors)))
        self.gram = Gram(self.units, counts)

    def nearest(self, k: int, discount: float = 0.0) -> CSR:
        """For each item, the `k` others with the highest cosines above 0, best first.

        `discount` is taken off each dot product. At 1, a single shared like counts for nothing.
        """
        size, k = self.gram.size, min(k, self.gram.size)
        columns, weights = np.empty((size, k), np.int32), np.empty((size, k), np.float32)
        lengths, factors = np.empty(size, np.int64), self._factors.astype(np.float32)
        self.gram.map_strips(
            lambda strip: _select(strip, factors, discount, columns, weights, lengths)
        )
        return CSR.of_padded(columns, weights, lengths)


def _plain_cosines(data: TrainingSet) -> Cosines:
    return Cosines(data.blocks.map(lambda block: block.matrix(block.values)), data.counts)


def _absolute_sums(strip: Strip) -> Doubles:
    rows = np.repeat(np.arange(strip.sparse.rows), strip.sparse.lengths)
    sparse = np.bincount(rows, np.abs(strip.sparse.weights), strip.sparse.rows)
    return np.asarray(np.abs(strip.dense).sum(axis=1, dtype=np.float64) + sparse)


@kernel(nogil=True)
def _scaled(rows: CSR, factors: Doubles) -> Floats:
    weights = np.empty(len(rows.columns), np.float32)
    for entry in range(len(weights)):
        weights[entry] = rows.weights[entry] * factors[np.uint32(rows.columns[entry])]
    return weights


@kernel(nogil=True)
def _select(
    strip: Strip, factors: Floats, discount: float, columns: Ints, weights: Floats, lengths: Longs
) -> None:
    """Write the nearest neighbours of the strip's items into the three arrays."""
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
        for place in range(found if discount else 0):
            unit = factors[item] * factors[np.uint32(items[place])]
            products[place] -= np.float32(discount) * min(products[place], unit)
        winners, scores = top_k(products[:found], items[:found], columns.shape[1], 0.0)
        lengths[item] = len(winners)
        for place in range(len(winners)):
            columns[item, place], weights[item, place] = winners[place], scores[place]
