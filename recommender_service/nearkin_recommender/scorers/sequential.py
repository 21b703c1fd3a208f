"""A sequential model: what users rate around an item, and rather after it than before.

It is a ridge regression like EASE, in which two ratings count as a pair by how close they stand in
the user's history. F[i, j] sums that closeness where j follows i. In scoring, the latest and best
rated items of a history weigh most.
"""

import math
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from nearkin.progress import progress
from nearkin_common.arrays import Floats, Ints, Longs
from nearkin_common.kernels import in_parallel, kernel
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.scale import Confidence, confidence_weights
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.linalg.inverse import Symmetric, for_bands
from nearkin_recommender.linalg.topk import pruned
from nearkin_recommender.scorers.base import Scorer, Settings

# Fitted on MovieLens validation data.
_SPAN = 40  # positions over which closeness falls by e
_RIDGE, _RIDGE_SLOPE = 200.0, 3.0
_DAMPING = 0.1  # the weights to an item fall with this power of its count,
_LIKE_RATE = 0.5  # and rise with this power of the share of its raters who liked it
_LIKE_RATE_PRIOR = 10  # pseudo-ratings that shrink that share to the mean
_RECENCY = 5.0  # positions over which a history item's weight falls by e
_OLD_WEIGHT = 0.05  # the weight that it keeps however old it is
_RATING_GAIN = 0.3  # the log of its factor for each standard deviation above the user's mean

_MIN_RATINGS, _MAX_HEAD = 5, 8_000  # of the items that the regression covers
_NEVER_LIKED = 0.2  # the factor for an item that nobody liked, which shrinking hides on tiny data
_WINDOW = 2 * 5 * _SPAN  # in half positions; closeness beyond it is under 1%, and is left out
_ITEMS_A_TASK = 32


class Sequential(Scorer):
    name = "sequential"

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self | None:
        if not data.timed:
            return None
        shares = settings.visit_share, settings.return_share
        return cls(data.once(_table, settings.neighbors), data.scale, shares)

    def weigh(self, histories: Histories) -> Floats:
        scale = self.scale
        gain = _RATING_GAIN / scale.spread if scale.is_rated else 0.0
        return _recency_weights(histories, scale.confidence, gain)


@kernel()
def _recency_weights(histories: Histories, confidence: Confidence, gain: float) -> Floats:
    """Ratings of one second share their mean position. A dislike weighs nothing, and nor
    does any rating of a user who likes nothing."""
    weights = confidence_weights(histories, confidence)
    for user in range(len(histories.starts) - 1):
        own = slice(histories.starts[user], histories.starts[user + 1])
        values, times, own_weights = histories.values[own], histories.times[own], weights[own]
        if not own_weights.any():
            continue
        mean = 0.0
        for value in values:
            mean += value / len(values)
        newest = (_tied_run(times, len(times) - 1)[0] + len(times) - 1) / 2
        end = 0
        while end < len(times):
            start, end = _tied_run(times, end)
            age = newest - (start + end - 1) / 2
            weight = _OLD_WEIGHT + (math.exp(-age / _RECENCY) if age < 20 * _RECENCY else 0.0)
            for place in range(start, end):
                exponent = min(max((values[place] - mean) * gain, -3.0), 3.0)
                own_weights[place] = (
                    weight * math.exp(exponent) * (values[place] >= confidence.disliked)
                )
    return weights


@progress("Fitting the sequential model")
def _table(data: TrainingSet, keep: int) -> CSR:
    counts, liked = data.head(_MIN_RATINGS, _MAX_HEAD), data.scale.confidence.liked
    size = len(counts)
    targets = data.blocks.sum(partial(_following, size=size))
    gram = Symmetric(size, lambda rows: targets[rows, : rows.stop] + targets[: rows.stop, rows].T)

    def favour_followers(rows: slice) -> None:
        targets[rows] += gram.rows(rows) / 2  # 1.5 F + 0.5 F'

    def own_weights(rows: slice) -> Floats:
        return np.asarray(np.einsum("ij,ji->i", inverse.rows(rows), targets[:, rows]))

    for_bands(size, favour_followers)
    inverse = gram.invert(_RIDGE + _RIDGE_SLOPE * counts)
    own = np.concatenate(for_bands(size, own_weights)) / inverse.diagonal()
    targets[np.diag_indices(size)] -= own  # so that no item predicts itself

    likes = data.blocks.sum(lambda block: block.item_sums(block.values >= liked, size)[:size])
    rates = (likes + _LIKE_RATE_PRIOR * likes.sum() / counts.sum()) / (counts + _LIKE_RATE_PRIOR)
    factors = counts**-_DAMPING * rates**_LIKE_RATE * np.where(likes, 1, _NEVER_LIKED)
    return pruned(lambda rows: inverse.rows(rows) @ targets, factors, keep).padded(len(data.counts))


def _following(block: Histories, size: int) -> Floats:
    """F for one block, among the first `size` items."""
    kept = block.items < size
    items = block.items[kept]
    positions = np.append(_positions(block)[kept], np.iinfo(np.int64).max)
    entries = np.arange(len(items) + 1)
    by_item = csr_array((kept[kept], items, entries), shape=(len(items), size)).tocsc()
    starts, places = by_item.indptr.astype(np.int64), by_item.indices.astype(np.int64)
    closeness = np.exp(-np.arange(_WINDOW + 1) / (2 * _SPAN)).astype(np.float32)
    closeness[0] = 0.5  # of two ratings in one second, either may be the later
    sums = np.zeros((size, size), np.float32)

    def work(first: int) -> None:
        rows = sums[first : first + _ITEMS_A_TASK]
        _add_following(starts[first:], places, items, positions, closeness, rows)

    in_parallel(work, range(0, size, _ITEMS_A_TASK))
    return sums


@kernel(nogil=True)
def _positions(block: Histories) -> Longs:
    """Twice each rating's position, with a gap wider than the window between two users."""
    positions = np.empty(len(block.items), np.int64)
    for user in range(len(block.starts) - 1):
        first = block.starts[user]
        times, end = block.times[first : block.starts[user + 1]], 0
        while end < len(times):
            start, end = _tied_run(times, end)
            for place in range(first + start, first + end):
                positions[place] = user * _WINDOW + 2 * first + start + end
    return positions


@kernel(nogil=True)
def _add_following(
    starts: Longs, places: Longs, items: Ints, positions: Longs, closeness: Floats, rows: Floats
) -> None:
    """Fill some rows of F. The ratings of row r's item are at `places[starts[r]:starts[r + 1]]`."""
    for row in range(len(rows)):
        sums = rows[row]
        for place in places[starts[row] : starts[row + 1]]:
            position, first = positions[place], place
            while first > 0 and positions[first - 1] == position:
                first -= 1
            other = np.uint64(first)
            while positions[other] - position <= _WINDOW:
                sums[np.uint32(items[other])] += closeness[np.uint64(positions[other] - position)]
                other += np.uint64(1)


@kernel()
def _tied_run(times: Longs, place: int) -> tuple[int, int]:
    """The start and end of the run of ratings around `place` that share its second."""
    start, end = place, place + 1
    while start > 0 and times[start - 1] == times[place]:
        start -= 1
    while end < len(times) and times[end] == times[place]:
        end += 1
    return start, end
