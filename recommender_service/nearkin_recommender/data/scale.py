"""What the values of a data set mean, and how much confidence each gives that an item is liked."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.recommender.options import Feedback
from nearkin_common.arrays import Floats
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.linalg.blocks import Blocks

MAX_COUNT = 1e15

_USUAL_TOPS = (1.0, 5.0, 10.0, 100.0)
_FEW_RATINGS = 1000  # too few to be sure that they reach the ends of their scale


class Confidence(NamedTuple):
    """What `confidence_weights` needs of a scale."""

    is_rated: bool
    is_summed: bool  # of weighted events
    liked: float
    headroom: float  # from `liked` to the top of a rating scale
    disliked: float


@dataclass(frozen=True)
class Scale:
    feedback: Feedback
    low: float
    high: float
    liked: float  # the least value that counts as liked
    mean: float
    spread: float  # the standard deviation; never 0
    disliked: float = -MAX_COUNT  # a rating below this is a dislike

    @classmethod
    def fit(
        cls,
        blocks: Blocks[Histories],
        feedback: Feedback,
        liked: float | None,
        known_ends: tuple[float, float] | None = None,
    ) -> Self:
        """`liked` is by default 4 of 5 stars, or the like; and any count or click.

        With `known_ends`, the scale stays as wide where its few extreme ratings have been removed.
        """
        count, total, ends = blocks.sum(_summary)
        mean = total / count
        squares = blocks.sum(lambda block: float(np.square(block.values - np.float64(mean)).sum()))
        ends += known_ends or ()
        low, high = as_written(min(ends)), as_written(max(ends))
        if feedback == "ratings":
            low, high = likely_ends(low, high, count)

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
        liked = max(float(liked), min(low, 0.0))
        scale = cls(feedback, low, high, liked, mean, math.sqrt(squares / count) or 1.0)
        return replace(scale, disliked=min(liked, (low + high) / 2)) if scale.is_rated else scale

    @property
    def is_rated(self) -> bool:
        return self.feedback == "ratings"

    @cached_property
    def confidence(self) -> Confidence:
        # Rounded as the values are.
        liked, high, disliked = np.array(
            [self.liked, self.high, self.disliked], np.float32
        ).tolist()
        return Confidence(self.is_rated, self.feedback == "events", liked, high - liked, disliked)

    def checked(self, value: float | None) -> float:
        """`value`, if it is one that this data could hold. None stands for "liked"."""
        if value is None:
            return self.high if self.is_rated else max(1.0, self.liked)
        if self.is_rated and not self.low <= value <= self.high:
            raise InvalidInput(
                f"a rating must be from {self.low:g} to {self.high:g}, not {value:g}",
                reason="OUT_OF_RANGE",
            )
        if not self.is_rated and not 0 < value <= MAX_COUNT:
            raise InvalidInput(
                f"a count must be above 0 and at most {MAX_COUNT:g}, not {value:g}",
                reason="OUT_OF_RANGE",
            )
        return 1.0 if self.feedback == "clicks" else value

    def stored(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STORED}

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(**{name: part[name] for name in _STORED})


_STORED = ("feedback", "low", "high", "liked", "mean", "spread", "disliked")


def likely_ends(low: float, high: float, count: int) -> tuple[float, float]:
    """The ends of the scale of `count` ratings that run from `low` to `high`."""
    if count < _FEW_RATINGS and low >= 0:
        high = next((top for top in _USUAL_TOPS if 0.8 * top <= high <= top), high)
        low = min(low, 1.0 if high > 1 else 0.0)
    return low, high


def as_written(value: float) -> float:
    """A stored float32 as the decimal that it came from: 3.3, not 3.299999952."""
    return value if value * 4 % 1 == 0 else float(str(np.float32(value)))


def _summary(block: Histories) -> tuple[int, float, list[float]]:
    values = block.values
    ends = [float(values.min()), float(values.max())] if len(values) else []
    return len(values), float(values.sum(dtype=np.float64)), ends


@kernel()
def confidence_weights(histories: Histories, confidence: Confidence) -> Floats:
    """A weight for each rating.

    A rating that is just liked weighs 2/3 and the top one 4/3, on a line that goes on down to 0. A
    count weighs from 0.5 to 1.5, by about its percentile among the user's own counts. A sum of
    events weighs its root, up to 2.
    """
    is_rated, is_summed, liked, headroom, disliked = confidence
    values, weights = histories.values, np.empty(len(histories.values), np.float32)
    if is_rated:
        for place, value in enumerate(values):
            if headroom > 0 and value >= disliked:
                weights[place] = max(0.0, (1 + (value - liked) / headroom) * 2 / 3)
            else:
                weights[place] = value >= liked
    elif is_summed:
        for place, value in enumerate(values):
            weights[place] = min(math.sqrt(value), 2.0) if value >= liked else 0.0
    else:
        for user in range(len(histories.starts) - 1):
            own = slice(histories.starts[user], histories.starts[user + 1])
            _weigh_counts(liked, values[own], weights[own])
    return weights


@kernel()
def _weigh_counts(liked: float, values: Floats, weights: Floats) -> None:
    total = squares = 0.0
    for place in range(len(values)):
        weights[place] = math.log1p(max(values[place], 0.0))
        total += weights[place]
        squares += np.float64(weights[place]) ** 2
    mean = total / max(len(values), 1)
    spread = math.sqrt(max(squares / max(len(values), 1) - mean**2, 1e-4))
    for place in range(len(values)):
        percentile = 0.5 + 0.5 * math.erf((weights[place] - mean) / spread / math.sqrt(2))
        weights[place] = 0.5 + percentile if values[place] >= liked else 0.0
