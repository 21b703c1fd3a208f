"""What is popular lately, and what is rising.

A rating's age is the share of all ratings that came after it, not a span of time. So an old data
set has a "lately" too, a quiet one looks back further than a busy one, and a few live ratings long
after the rest change little.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from nearkin_common.arrays import Doubles, Floats, Longs
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.fitting.statistics import item_sums
from nearkin_recommender.model.histories import HOUR, NO_TIME, Histories
from nearkin_recommender.model.scale import Scale

_MIN_HALF_LIFE = 200  # ratings


class Trend(NamedTuple):
    popularity: Floats  # recent likes, from 0 to 1
    rise: Doubles  # recent ratings, over what an item's count leads one to expect
    since: int  # when "lately" begins


def fit_trend(
    blocks: Blocks[Histories], counts: Longs, scale: Scale, half_life: float | None
) -> Trend:
    """A rating counts half once the share `half_life` of all ratings has followed; None: never."""
    size = len(counts)
    hours, weights, since = np.array([NO_TIME // HOUR]), np.ones(1), NO_TIME
    if half_life is not None:
        hours, ratings = np.array(sorted(blocks.sum(_ratings_by_hour).items())).T
        later = counts.sum() - np.cumsum(ratings)
        ages = later / max(half_life * counts.sum(), _MIN_HALF_LIFE)
        weights, since = 0.5**ages, int(hours[np.argmax(ages <= 1)]) * HOUR

    def sums(block: Histories) -> tuple[Doubles, Doubles]:
        recency = weights[np.searchsorted(hours, block.times // HOUR, side="right") - 1]
        liked = block.values >= scale.liking.liked
        return item_sums(block, recency, size), item_sums(block, recency * liked, size)

    recent, likes = blocks.sum(sums)
    popularity = likes + 0.01 * counts / counts.max()  # orders the items without recent likes
    expected = counts * recent.sum() / counts.sum()
    return Trend(
        (popularity / popularity.max()).astype(np.float32), (recent + 1) / (expected + 1), since
    )


def _ratings_by_hour(block: Histories) -> Counter[int]:
    hours, ratings = np.unique(block.times // HOUR, return_counts=True)
    return Counter(dict(zip(hours.tolist(), ratings.tolist(), strict=True)))
