"""The taste table: EASE (Steck, 2019), a ridge regression of each item's likes on all the others'.

With P the inverse of the Gram matrix plus the ridge, the weight from item i to item j is
-P[i, j] / P[j, j].
"""

from functools import partial

import numpy as np

from nearkin_common.arrays import Doubles, Floats, Longs
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.fitting.gram import Gram
from nearkin_recommender.fitting.neighbors import column_squares
from nearkin_recommender.fitting.pruning import strongest
from nearkin_recommender.fitting.sparse import as_matrix, columns_between, like_rows
from nearkin_recommender.fitting.symmetric import Symmetric, for_bands
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.scale import Liking
from nearkin_recommender.model.table import Table

_FEW_USERS = 0.7  # for each item; below this, solving among users is less work


class Taste:
    """The likes of the first items, of which there are as many as `counts`, ready for any ridge."""

    def __init__(self, blocks: Blocks[Histories], counts: Longs, liking: Liking) -> None:
        self._size = size = len(counts)
        likes = blocks.map(lambda block: columns_between(like_rows(block, liking), 0, size))
        self._squares = likes.sum(partial(column_squares, size=size))
        self.liked = self._squares > 0  # for each item, whether anyone did
        few_users = blocks.sum(lambda block: block.user_count) < _FEW_USERS * size
        self._likes = Table.stacked(likes.collect()) if few_users else Gram(likes, counts)

    def solve(self, ridge: float, ridge_slope: float, keep: int) -> Table:
        penalties = ridge + ridge_slope * self._squares
        if isinstance(self._likes, Table):
            return self._solve_among_users(self._likes, penalties, keep)
        inverse = self._likes.symmetric().invert(penalties)
        return strongest(inverse.rows, -1 / inverse.diagonal().astype(np.float64), keep)

    def _solve_among_users(self, likes: Table, penalties: Doubles, keep: int) -> Table:
        """By Woodbury's identity, P is a diagonal less S' K S.

        S is the likes over the penalties, which is sparse, and K an inverse of users x users.
        """
        scaled = as_matrix(likes.with_weights(likes.weights / penalties[likes.columns]), self._size)
        by_item, plain_by_item = scaled.T.tocsr(), as_matrix(likes, self._size).T.tocsr()
        among_users = Symmetric(
            likes.rows, lambda rows: (scaled[rows] @ plain_by_item).toarray()[:, : rows.stop].copy()
        ).invert(np.ones(likes.rows))

        solved = np.empty((likes.rows, self._size), np.float32)

        def solve(rows: slice) -> Floats:
            solved[rows] = (by_item @ among_users.rows(rows).T).T
            return np.asarray(scaled[rows].multiply(solved[rows]).sum(axis=0))

        diagonal = 1 / penalties - np.sum(for_bands(likes.rows, solve), axis=0, dtype=np.float64)
        return strongest(lambda rows: by_item[rows] @ solved, 1 / diagonal, keep)
