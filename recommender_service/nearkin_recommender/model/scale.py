"""What the values of a data set mean, and how strongly each one speaks of a user's taste."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.recommender.options import Feedback
from nearkin_common.arrays import Floats
from nearkin_common.kernels import kernel

MAX_COUNT = 1e15

AS_GIVEN, BY_RATING, BY_COUNT = range(3)


class Liking(NamedTuple):
    """The rule that turns a user's values into weights."""

    rule: int  # AS_GIVEN, BY_RATING or BY_COUNT
    liked: float  # the least value that counts as liked
    headroom: float = 0.0  # from there to the top of the scale


@dataclass(frozen=True)
class Scale:
    feedback: Feedback
    low: float
    high: float
    liked: float  # the least value that counts as liked
    mean: float
    spread: float  # the standard deviation; never 0

    @property
    def is_rated(self) -> bool:
        return self.feedback == "ratings"

    @property
    def liking(self) -> Liking:
        liked = float(np.float32(self.liked))
        if self.is_rated:
            return Liking(BY_RATING, liked, float(np.float32(self.high)) - liked)
        return Liking(BY_COUNT, liked)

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


def as_written(value: float) -> float:
    """A stored float32 as the decimal that it came from: 3.3, not 3.299999952."""
    return value if value * 4 % 1 == 0 else float(str(np.float32(value)))


@kernel()
def weigh_likes(liking: Liking, values: Floats, weights: Floats) -> None:
    """Fill `weights` for the `values` of one user.

    A rating that is just liked weighs 2/3 and the top one 4/3, on a line that goes on down to 0. A
    count weighs from 0.5 to 1.5, by about its percentile among the user's own counts.
    """
    if liking.rule == BY_COUNT:
        _weigh_counts(liking.liked, values, weights)
        return
    for place, value in enumerate(values):
        if liking.rule == AS_GIVEN:
            weights[place] = value
        elif liking.headroom > 0:
            weights[place] = max(0.0, (1 + (value - liking.liked) / liking.headroom) * 2 / 3)
        else:
            weights[place] = value >= liking.liked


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
