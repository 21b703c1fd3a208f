"""The first pass over the ratings: how popular each item is, and what the values mean."""

import math

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.recommender.options import Feedback
from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.scale import Scale, as_written

_USUAL_TOPS = (1.0, 5.0, 10.0, 100.0)
_FEW_RATINGS = 1000  # too few to be sure that they reach the ends of their scale


def item_sums(block: Histories, weights: np.ndarray, size: int) -> Doubles:
    """For each item, the sum of the `weights` of its ratings."""
    return np.bincount(block.items, weights, size).astype(np.float64)


def by_popularity(blocks: Blocks[Histories], size: int) -> tuple[Blocks[Histories], Ints, Longs]:
    """Number the items from the most rated down: the blocks, each item's old number, its count."""
    counts = blocks.sum(lambda block: np.bincount(block.items, minlength=size))
    order = np.argsort(-counts, kind="stable").astype(np.int32)
    new_numbers = np.argsort(order).astype(np.int32)
    return blocks.map(lambda block: block.renumbered(new_numbers)), order, counts[order]


def fit_scale(blocks: Blocks[Histories], feedback: Feedback, liked: float | None) -> Scale:
    """`liked` is by default 4 of 5 stars, or the like on another scale; and any count or click."""
    count, total, ends = blocks.sum(_summary)
    mean = total / count
    squares = blocks.sum(lambda block: float(np.square(block.values - np.float64(mean)).sum()))
    low, high = as_written(min(ends)), as_written(max(ends))
    if feedback == "ratings" and count < _FEW_RATINGS and low >= 0:
        high = next((top for top in _USUAL_TOPS if 0.8 * top <= high <= top), high)
        low = min(low, 1.0 if high > 1 else 0.0)

    if liked is None and feedback == "ratings":
        from_zero = 0 <= low <= high / 5
        liked = round(0.8 * high if from_zero else low + 0.75 * (high - low), 9)
    elif liked is None:
        liked = min(low, 0.0)
    elif not (math.isfinite(liked) and liked <= high):
        raise InvalidInput(
            f"nothing would count as liked from {liked:g} up: the highest value is {high:g}",
            reason="OUT_OF_RANGE",
        )
    return Scale(
        feedback,
        low,
        high,
        max(float(liked), min(low, 0.0)),
        mean,
        math.sqrt(squares / count) or 1.0,
    )


def _summary(block: Histories) -> tuple[int, float, list[float]]:
    values = block.values
    ends = [float(values.min()), float(values.max())] if len(values) else []
    return len(values), float(values.sum(dtype=np.float64)), ends
