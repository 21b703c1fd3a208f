"""The k highest of many scores, by loops that compile to vector instructions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearkin_common.arrays import Doubles, Flags, Floats, Integer, Ints, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.linalg.inverse import for_bands

_LOW_BITS = 0xFFFFFFFF
_MAX_RANKED = 1_000
_NOISE = 1e-7  # a weight this small is a rounding error


@kernel()
def top_k(scores: Floats, items: Ints, k: Integer, floor: float) -> tuple[Ints, Floats]:
    """The `k` highest `scores` above `floor` with their `items`, best first; ties go to the lower.

    Score i belongs to lane i % lanes. Every winner reaches the k-th highest of the lanes' maxima,
    so only a few lanes are read again, and few more than k scores are ever sorted.
    """
    size = len(scores)
    lanes = min(size, max(128, 64 * ((int(k) + 15) // 16)))
    maxima = np.full(lanes, floor, np.float32)
    for start in range(0, size, max(lanes, 1)):
        chunk = scores[start : start + lanes]
        for lane in range(len(chunk)):
            maxima[lane] = chunk[lane] if chunk[lane] > maxima[lane] else maxima[lane]

    max_keys = np.empty(lanes, np.int64)
    for lane in range(lanes):
        max_keys[lane] = _ordered(np.float32(maxima[lane]).view(np.int32))
    threshold = max(_threshold(max_keys, k), _ordered(np.float32(floor).view(np.int32)) + 1)

    keys = np.empty(size + 1, np.int64)  # the score in the high bits, and the item in the low
    count = 0
    for lane in range(lanes):
        if max_keys[lane] >= threshold:
            for place in range(lane, size, lanes):
                key = _ordered(np.float32(scores[np.uint64(place)]).view(np.int32))
                keys[np.uint64(count)] = key << 32 | (_LOW_BITS - items[np.uint64(place)])
                count += key >= threshold
    if count > k + k // 2:
        threshold, found, count = _threshold(keys[:count], k), count, 0
        for place in range(found):
            keys[count] = keys[place]
            count += keys[place] >= threshold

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


def best(scores: ArrayLike, allowed: Flags, n: int, floor: float = -np.inf) -> tuple[Ints, Floats]:
    """`top_k` of the items that are `allowed`, where each score's place is its item."""
    return _best(frozen(scores, np.float32), allowed, n, floor)


@kernel()
def _best(scores: Floats, allowed: Flags, n: int, floor: float) -> tuple[Ints, Floats]:
    kept, items = np.empty(len(scores), np.float32), np.empty(len(scores), np.int32)
    for item in range(len(scores)):
        kept[item], items[item] = scores[item] if allowed[item] else np.float32(-np.inf), item
    return top_k(kept, items, n, floor)


def pruned(rows_of: Callable[[slice], Floats], factors: Doubles, keep: int) -> CSR:
    """The `keep` largest weights by size in each row of a square matrix, without its diagonal.

    They come best first, unless over a thousand are all kept.
    `rows_of` gives a band of its rows, and `factors` scales its columns.
    """
    size = len(factors)
    keep = min(keep, size)
    columns, weights = np.empty((size, keep), np.int32), np.empty((size, keep), np.float32)
    lengths = np.empty(size, np.int64)
    scales = factors.astype(np.float32)

    for_bands(
        size, lambda rows: _prune(rows_of(rows), rows.start, scales, columns, weights, lengths)
    )
    return CSR.of_padded(columns, weights, lengths)


def largest(matrix: CSR, keep: int) -> CSR:
    """The `keep` highest weights above 0 of each row, best first."""
    return CSR.of(*_largest(matrix, keep))


def best_first(matrix: CSR) -> CSR:
    """With each row's weights in falling order of size."""
    return CSR.of(matrix.starts, *_best_first(matrix))


@kernel(nogil=True)
def _best_first(matrix: CSR) -> tuple[Ints, Floats]:
    columns, weights = matrix.columns.copy(), matrix.weights.copy()
    for row in range(len(matrix.starts) - 1):
        own = slice(matrix.starts[row], matrix.starts[row + 1])
        order = np.argsort(-np.abs(weights[own]), kind="mergesort")
        columns[own], weights[own] = columns[own][order], weights[own][order]
    return columns, weights


@kernel(nogil=True)
def _largest(matrix: CSR, keep: int) -> tuple[Longs, Ints, Floats]:
    starts = np.zeros(len(matrix.starts), np.int64)
    size = np.minimum(np.diff(matrix.starts), keep).sum()
    columns, weights = np.empty(size, np.int32), np.empty(size, np.float32)
    for row in range(len(starts) - 1):
        own = slice(matrix.starts[row], matrix.starts[row + 1])
        winners, scores = top_k(matrix.weights[own], matrix.columns[own], keep, 0.0)
        first, starts[row + 1] = starts[row], starts[row] + len(winners)
        columns[first : starts[row + 1]], weights[first : starts[row + 1]] = winners, scores
    return starts, columns[: starts[-1]], weights[: starts[-1]]


@kernel(nogil=True)
def _prune(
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
        if columns.shape[1] < max(len(row), _MAX_RANKED):
            winners, _ = top_k(sizes, items, columns.shape[1], _NOISE)
        else:  # all are kept, and ranking so many would take longer than the fit
            winners = items[sizes > _NOISE]
        lengths[item] = len(winners)
        for place, column in enumerate(winners):
            columns[item, place], weights[item, place] = column, row[column] * factors[column]


@kernel()
def _ordered(bits: Any) -> Any:
    """A float32's bits as an integer that sorts as the float does; also the way back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@kernel()
def _count_from(keys: Longs, threshold: Any) -> int:
    count = 0
    for place in range(len(keys)):
        count += keys[place] >= threshold
    return count


@kernel()
def _threshold(keys: Longs, k: Integer) -> int:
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
