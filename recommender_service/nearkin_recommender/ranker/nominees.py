"""Candidates that a ranker gets whatever their scores in the first stage."""

from typing import NamedTuple

import numpy as np

from nearkin_common.arrays import Floats, Integer, Ints, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.linalg.topk import top_k
from nearkin_recommender.ranker.weightings import DOZEN, FEW, latest_weights, neighbors_read

_RELATED = 100  # items


class Nominees(NamedTuple):
    """The items that were trending at the time, and those most related to the user's latest."""

    ends: Longs  # as in Trend
    trending: Ints
    related: CSR
    disliked: float
    timed: bool


NO_NOMINEES = Nominees(frozen([], np.int64), frozen([[]], np.int32), CSR.empty(0), 0.0, False)


@kernel()
def nominate(
    nominees: Nominees,
    histories: Histories,
    user: Integer,
    at: Integer,
    items: Ints,
    totals: Floats,
) -> None:
    """Raise their `totals` to infinity, but for those that a filter has set to minus infinity.

    `items` is 0, 1, 2, ...
    """
    ends, trending, related, disliked, timed = nominees
    if len(related.starts) == 1:
        return
    weights = latest_weights(histories, user, histories.values, disliked, timed)
    sums = np.empty(len(totals), np.float32)
    for item in range(len(totals)):
        sums[item] = np.float32(0 if totals[item] > -np.inf else -np.inf)
    start = histories.starts[user + 1] - len(weights)
    for entry in range(len(weights)):
        dozen = weights[entry, DOZEN]
        first, stop = neighbors_read(related.starts, histories.items[start + entry], dozen)
        weight = weights[entry, FEW] + dozen / np.float32(2)
        for cell in range(np.uint64(first), np.uint64(stop)):
            sums[np.uint32(related.columns[cell])] += weight * related.weights[cell]
    for item in top_k(sums, items, np.int64(_RELATED), 0.0)[0]:
        totals[item] = np.inf
    for item in trending[np.searchsorted(ends, at, side="right")]:
        if item >= 0 and totals[item] > -np.inf:
            totals[item] = np.inf
