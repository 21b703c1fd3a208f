"""Recent popularity, and the trend: which items are rising.

A rating's age is the share of all ratings that came after it, not a span of time. So an old data
set has recent ratings too, a quiet one looks back further than a busy one, and a few live ratings
long after the rest change little.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from nearkin_common.arrays import Doubles, Floats, frozen
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import HOUR, NO_TIME, Histories
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.scorers.base import Settings
from nearkin_recommender.scorers.trend import events_by_hour

_MIN_HALF_LIFE = 200  # ratings


class Popularity(NamedTuple):
    """The same for every user. Personal scores are multiplied by `boost`, and `share` times
    `scores` is added to them."""

    scores: Floats  # recent likes, from 0 to 1
    boost: Floats
    share: float = 0.0
    since: int = NO_TIME  # the start of the trend window; earlier requests get no boost or share

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings | None) -> Self:
        """Without `settings`, it counts likes of any age and leaves personal scores alone."""
        half_life = settings.half_life if settings and data.timed else None
        scores, rise, since = data.once(_trend, half_life)
        trend, share = (settings.trend, settings.popular_share) if settings else (0, 0)
        boost = frozen(rise**trend, np.float32)
        return cls(scores, boost, float(share), since if trend or share else NO_TIME)

    def share_at(self, at: int) -> float:
        return self.share if at >= self.since else 0.0

    def as_tie_break(self) -> Self:
        """It only orders the items that have no personal score."""
        return self._replace(
            boost=frozen(np.ones(len(self.boost)), np.float32), share=0.0, since=NO_TIME
        )

    def stored(self) -> dict[str, Any]:
        return {
            "scores": self.scores,
            "boost": self.boost,
            "share": self.share,
            "since": self.since,
        }

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(part["scores"], part["boost"], part["share"], part["since"])


def _trend(data: TrainingSet, half_life: float | None) -> tuple[Floats, Doubles, int]:
    """Each item's recent likes; its recent over its expected ratings; and when "recent" begins.

    A rating counts half once the share `half_life` of all ratings has followed it.
    """
    counts, size, liked = data.counts, len(data.counts), data.scale.confidence.liked
    hours, weights, since = np.array([NO_TIME // HOUR]), np.ones(1), NO_TIME
    if half_life is not None:
        hours, ratings = np.array(sorted(data.blocks.sum(events_by_hour).items())).T
        later = counts.sum() - np.cumsum(ratings)
        ages = later / max(half_life * counts.sum(), _MIN_HALF_LIFE)
        weights, since = 0.5**ages, int(hours[np.argmax(ages <= 1)]) * HOUR

    def sums(block: Histories) -> tuple[Doubles, Doubles]:
        recency = weights[np.searchsorted(hours, block.times // HOUR, side="right") - 1]
        likes = recency * (block.values >= liked)
        return block.item_sums(recency, size), block.item_sums(likes, size)

    recent, likes = data.blocks.sum(sums)
    scores = likes + 0.01 * counts / counts.max()  # orders the items without recent likes
    expected = counts * recent.sum() / counts.sum()
    return frozen(scores / scores.max(), np.float32), (recent + 1) / (expected + 1), since
