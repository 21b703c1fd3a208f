"""The sequence table: what users rate around an item, and rather after it than before.

It is a ridge regression like the taste table's, in which two ratings count as a pair by how close
they stand in the user's history. F[i, j] sums that closeness where j follows i.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from nearkin_common.arrays import Floats, Ints, Longs
from nearkin_common.kernels import in_parallel, kernel
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.fitting.pruning import strongest
from nearkin_recommender.fitting.statistics import item_sums
from nearkin_recommender.fitting.symmetric import Symmetric, for_bands
from nearkin_recommender.model.histories import Histories, tied_run
from nearkin_recommender.model.scale import Scale
from nearkin_recommender.model.table import Table

# Fitted on MovieLens validation data.
_SPAN = 40  # positions over which closeness falls by e
_RIDGE, _RIDGE_SLOPE = 200.0, 3.0
_DAMPING = 0.1  # an item's weights fall with this power of its count
_APPROVAL = 0.5  # and rise with this power of the share of its raters who liked it
_APPROVAL_PRIOR = 10  # pseudo-ratings that shrink that share to the mean

_NEVER_LIKED = 0.2  # on tiny data, where shrinking hides dislikes, this keeps them down the list
_REACH = 2 * 5 * _SPAN  # in half positions; closeness beyond it is under 1%, and is left out
_ITEMS_A_TASK = 32


def fit_sequence(blocks: Blocks[Histories], counts: Longs, scale: Scale, keep: int) -> Table:
    """The table among the first items, of which there are as many as `counts`."""
    size = len(counts)
    targets = blocks.sum(partial(_following, size=size))
    gram = Symmetric(size, lambda rows: targets[rows, : rows.stop] + targets[: rows.stop, rows].T)

    def lean_forwards(rows: slice) -> None:
        targets[rows] += gram.rows(rows) / 2  # 1.5 F + 0.5 F'

    def own_weights(rows: slice) -> Floats:
        return np.asarray(np.einsum("ij,ji->i", inverse.rows(rows), targets[:, rows]))

    for_bands(size, lean_forwards)
    inverse = gram.invert(_RIDGE + _RIDGE_SLOPE * counts)
    own = np.concatenate(for_bands(size, own_weights)) / inverse.diagonal()
    targets[np.diag_indices(size)] -= own  # so that no item predicts itself

    likes = blocks.sum(
        lambda block: item_sums(block, block.values >= scale.liking.liked, size)[:size]
    )
    approval = (likes + _APPROVAL_PRIOR * likes.sum() / counts.sum()) / (counts + _APPROVAL_PRIOR)
    factors = counts**-_DAMPING * approval**_APPROVAL * np.where(likes, 1, _NEVER_LIKED)
    return strongest(lambda rows: inverse.rows(rows) @ targets, factors, keep)


def _following(block: Histories, size: int) -> Floats:
    """F for one block."""
    kept = block.items < size
    items = block.items[kept]
    positions = np.append(_positions(block)[kept], np.iinfo(np.int64).max)
    entries = np.arange(len(items) + 1)
    by_item = csr_array((kept[kept], items, entries), shape=(len(items), size)).tocsc()
    starts, places = by_item.indptr.astype(np.int64), by_item.indices.astype(np.int64)
    closeness = np.exp(-np.arange(_REACH + 1) / (2 * _SPAN)).astype(np.float32)
    closeness[0] = 0.5  # ratings of one second each half follow the other
    sums = np.zeros((size, size), np.float32)

    def work(first: int) -> None:
        rows = sums[first : first + _ITEMS_A_TASK]
        _add_following(starts[first:], places, items, positions, closeness, rows)

    in_parallel(work, range(0, size, _ITEMS_A_TASK))
    return sums


@kernel(nogil=True)
def _positions(block: Histories) -> Longs:
    """Each rating's position in halves, on a line that keeps users out of each other's reach."""
    positions = np.empty(len(block.items), np.int64)
    for user in range(len(block.starts) - 1):
        first = block.starts[user]
        times, end = block.times[first : block.starts[user + 1]], 0
        while end < len(times):
            start, end = tied_run(times, end)
            for place in range(first + start, first + end):
                positions[place] = user * _REACH + 2 * first + start + end
    return positions


@kernel(nogil=True)
def _add_following(
    starts: Longs, places: Longs, items: Ints, positions: Longs, closeness: Floats, rows: Floats
) -> None:
    for row in range(len(rows)):
        sums = rows[row]
        for place in places[starts[row] : starts[row + 1]]:
            position, first = positions[place], place
            while first > 0 and positions[first - 1] == position:
                first -= 1
            other = np.uint64(first)
            while positions[other] - position <= _REACH:
                sums[np.uint32(items[other])] += closeness[np.uint64(positions[other] - position)]
                other += np.uint64(1)
