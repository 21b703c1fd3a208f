"""The k highest of many scores, by loops that compile to vector instructions."""

from typing import Any

import numpy as np

from nearkin_common.arrays import Floats, Integer, Ints, Longs
from nearkin_common.kernels import kernel

_LOW_BITS = 0xFFFFFFFF


@kernel()
def best(scores: Floats, items: Ints, k: Integer, floor: float) -> tuple[Ints, Floats]:
    """The `k` highest `scores` above `floor` with their `items`, best first; ties go to the lower.

    Scores are dealt into lanes. The k-th highest of the lanes' peaks is a bar that all winners
    reach, so only a few lanes are read again, and few more than k scores are ever sorted.
    """
    size = len(scores)
    lanes = min(size, max(128, 64 * ((int(k) + 15) // 16)))
    peaks = np.full(lanes, floor, np.float32)
    for start in range(0, size, max(lanes, 1)):
        dealt = scores[start : start + lanes]
        for lane in range(len(dealt)):
            peaks[lane] = dealt[lane] if dealt[lane] > peaks[lane] else peaks[lane]

    peak_keys = np.empty(lanes, np.int64)
    for lane in range(lanes):
        peak_keys[lane] = _ordered(np.float32(peaks[lane]).view(np.int32))
    bar = max(_bar(peak_keys, k), _ordered(np.float32(floor).view(np.int32)) + 1)

    keys = np.empty(size + 1, np.int64)  # the score above the item, so that no two are equal
    count = 0
    for lane in range(lanes):
        if peak_keys[lane] >= bar:
            for place in range(lane, size, lanes):
                key = _ordered(np.float32(scores[np.uint64(place)]).view(np.int32))
                keys[np.uint64(count)] = key << 32 | (_LOW_BITS - items[np.uint64(place)])
                count += key >= bar
    if count > k + k // 2:
        bar, found, count = _bar(keys[:count], k), count, 0
        for place in range(found):
            keys[count] = keys[place]
            count += keys[place] >= bar

    keys = keys[:count]
    best_items, best_scores = (
        np.empty(min(count, int(k)), np.int32),
        np.empty(min(count, int(k)), np.float32),
    )
    for key in keys:
        rank = _count_from(keys, key) - 1
        if rank < k:
            best_items[rank] = _LOW_BITS - (key & _LOW_BITS)
            best_scores[rank] = np.int32(_ordered(key >> 32)).view(np.float32)
    return best_items, best_scores


@kernel()
def _ordered(bits: Any) -> Any:
    """A float32's bits as an integer that sorts as the float does; also the way back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@kernel()
def _count_from(keys: Longs, bar: Any) -> int:
    count = 0
    for place in range(len(keys)):
        count += keys[place] >= bar
    return count


@kernel()
def _bar(keys: Longs, k: Integer) -> int:
    """A value that the `k` highest keys reach, and as few others as can be; by bisection."""
    low, high = 2**63 - 1, -(2**63) + 1
    for place in range(len(keys)):
        low, high = min(low, keys[place]), max(high, keys[place])
    while low < high and len(keys) > k:
        middle = (low | high) - ((low ^ high) >> 1)  # the mean, rounded up, without overflow
        count = _count_from(keys, middle)
        if count == k:
            return middle
        low, high = (middle, high) if count > k else (low, middle - 1)
    return low
