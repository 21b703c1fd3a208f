"""How much each of a history's latest items counts, under each of several weightings."""

import math

import numpy as np

from nearkin_common.arrays import Floats, Integer, Longs
from nearkin_common.kernels import kernel
from nearkin_recommender.data.histories import Histories

_LATEST = 300  # items
_MIN_DEPTH, MAX_DEPTH = 24, 512  # neighbours that are read of any item, and of one that weighs 1

# The last item, the last few, the last dozen and all; the last two also by their confidence.
LAST, FEW, DOZEN, ALL, SURE_DOZEN, SURE_ALL = range(WEIGHTINGS := 6)
DISLIKE = WEIGHTINGS
LANES = 8  # columns, which fill a vector register


@kernel(fastmath=True)
def latest_weights(
    histories: Histories, user: Integer, confidences: Floats, disliked: float, timed: bool
) -> Floats:
    """[the user's latest items, LANES]: their weights under each weighting, then as a dislike.

    Each weighting is divided by the root of its sum. Items of one second share their mean age. A
    disliked item has no other weight, so it cannot promote its neighbours.
    """
    end, times = histories.starts[user + 1], histories.times
    first = max(histories.starts[user], end - _LATEST)
    weights = np.zeros((end - first, LANES), np.float32)
    newest, start = -1.0, end
    while start > first:
        run_end, start = start, start - 1
        while start > first and (times[start - 1] == times[start] or not timed):
            start -= 1
        newest = max(newest, (start + run_end) / 2)
        age = newest - (start + run_end) / 2
        few, dozen = math.exp(-min(age / 2, 30.0)), math.exp(-age / 10)
        for entry in range(start, run_end):
            row, sure = weights[entry - first], confidences[entry]
            if histories.values[entry] < disliked:
                row[DISLIKE] = 1
            else:
                row[LAST], row[FEW], row[DOZEN], row[ALL] = age == 0, few, dozen, 1
                row[SURE_DOZEN], row[SURE_ALL] = dozen * sure, sure
    for weighting in range(DISLIKE + 1):
        weights[:, weighting] /= np.float32(math.sqrt(max(weights[:, weighting].sum(), 1.0)))
    return weights


@kernel(inline="always")
def neighbors_read(starts: Longs, item: Integer, weight: float) -> tuple[int, int]:
    """Where an item's row of a table starts and stops counting, by its weight among the last dozen.

    Rows are best first. An old item's weak neighbours say little, and would take most of the time.
    """
    depth = _MIN_DEPTH + int((MAX_DEPTH - _MIN_DEPTH) * weight)
    return starts[item], min(starts[item + 1], starts[item] + depth)
