"""EASE (Steck, 2019): a ridge regression of each item's likes on those of all the others.

With P the inverse of the Gram matrix plus the ridge, the weight from item i to item j is
-P[i, j] / P[j, j]. Only each item's largest weights are kept.
"""

from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import diags_array

from nearkin.progress import progress
from nearkin_common.arrays import Doubles, Floats, Longs
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.scale import confidence_weights
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import Blocks
from nearkin_recommender.linalg.csr import CSR, column_squares
from nearkin_recommender.linalg.gram import Gram
from nearkin_recommender.linalg.inverse import Symmetric, for_bands
from nearkin_recommender.linalg.topk import best_first, pruned
from nearkin_recommender.scorers.base import Scorer, Settings
from nearkin_recommender.scorers.item_knn import similar_items

_MIN_RATINGS, _MAX_HEAD = 2, 12_000  # of the items that the regression covers
_FEW_USERS = 0.7  # users an item; below this, inverting users x users is less work
_SIMILARITY_WEIGHT = 0.15  # what a similarity of 1 is worth where it replaces a weight
_RARE, _RARE_SOURCES = 10, 20  # an item with fewer ratings gets weights from so many similar ones


class Ease(Scorer):
    name = "ease"

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self:
        table = data.once(_table, settings.ridge, settings.ridge_slope, settings.neighbors)
        if settings.damping:
            factors = (np.maximum(data.counts, 1) ** -settings.damping).astype(np.float32)
            table = table.with_weights(table.weights * factors[table.columns])
        shares = 1 - settings.visit_share, 1 - settings.return_share
        return cls(table, data.scale, shares) if data.timed else cls(table, data.scale)

    def weigh(self, histories: Histories) -> Floats:
        return confidence_weights(histories, self.scale.confidence)


class Regression:
    """Rows of likes, ready to be solved for any ridge. `counts` are of their columns."""

    def __init__(self, likes: Blocks[CSR], counts: Longs) -> None:
        self._size = size = len(counts)
        self._squares = likes.sum(partial(column_squares, width=size))
        self.liked = self._squares > 0  # for each item, whether anyone did
        few_users = likes.sum(lambda rows: rows.rows) < _FEW_USERS * size
        self._likes = CSR.stacked(likes.collect()) if few_users else Gram(likes, counts)

    def solve(self, ridge: float, ridge_slope: float, keep: int) -> CSR:
        penalties = ridge + ridge_slope * self._squares
        if isinstance(self._likes, CSR):
            return self._solve_among_users(self._likes, penalties, keep)
        inverse = self._likes.symmetric().invert(penalties)
        return pruned(inverse.rows, -1 / inverse.diagonal().astype(np.float64), keep)

    def _solve_among_users(self, likes: CSR, penalties: Doubles, keep: int) -> CSR:
        """By Woodbury's identity, P is a diagonal matrix less S' K S.

        S is the likes divided by the penalties, and K the inverse of a users x users matrix.
        """
        scaled = likes.with_weights(likes.weights / penalties[likes.columns]).scipy(self._size)
        by_item, plain_by_item = scaled.T.tocsr(), likes.scipy(self._size).T.tocsr()
        among_users = Symmetric(
            likes.rows, lambda rows: (scaled[rows] @ plain_by_item).toarray()[:, : rows.stop].copy()
        ).invert(np.ones(likes.rows))

        solved = np.empty((likes.rows, self._size), np.float32)

        def solve(rows: slice) -> Floats:
            solved[rows] = (by_item @ among_users.rows(rows).T).T
            return np.asarray(scaled[rows].multiply(solved[rows]).sum(axis=0))

        diagonal = 1 / penalties - np.sum(for_bands(likes.rows, solve), axis=0, dtype=np.float64)
        return pruned(lambda rows: by_item[rows] @ solved, 1 / diagonal, keep)


def _regression(data: TrainingSet) -> Regression:
    counts, confidence = data.head(_MIN_RATINGS, _MAX_HEAD), data.scale.confidence
    likes = data.blocks.map(
        lambda block: block.matrix(confidence_weights(block, confidence)).between(0, len(counts))
    )
    return Regression(likes, counts)


@progress("Fitting EASE")
def _table(data: TrainingSet, ridge: float, ridge_slope: float, keep: int) -> CSR:
    """The regression's weights, with similarities where it has none for a rare item.

    An item of which it knows no like recommends its similar items, and a rare item is recommended
    by its nearest ones.
    """
    regression, counts, size = data.once(_regression), data.counts, len(data.counts)
    weights = regression.solve(ridge, ridge_slope, keep).padded(size).scipy(size)

    similar, head = data.once(similar_items), len(regression.liked)
    unknown = ~np.pad(regression.liked, (0, size - head))
    rare = (counts > 1) & ((np.arange(size) >= head) | (~unknown & (counts < _RARE)))
    outgoing = diags_array(unknown, dtype=np.float32) @ similar.scipy(size)
    incoming = diags_array(rare, dtype=np.float32) @ similar.leading(_RARE_SOURCES).scipy(size)
    added = outgoing.maximum(incoming.T)
    added -= added.multiply(weights.astype(np.bool_))
    return best_first(CSR.of_scipy(weights + np.float32(_SIMILARITY_WEIGHT) * added))
