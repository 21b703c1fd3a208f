"""The guided space: a scaled space, with one more axis for each class.

On those axes stands what boosted trees, the guide, make of a row. Neighbours are then rows that
look like the query and that the guide judges alike. The guide itself casts no vote.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin_classifier.data.hashes import Hashes, hashes
from nearkin_classifier.spaces.space import Space
from nearkin_classifier.spaces.trees import ALL_FOLDS, Trees
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.kernels import in_parallel, kernel

GUIDED = "guided"  # its value of the option `scale`

_PART = 1_024  # rows that one thread places at a time


@dataclass(frozen=True)
class GuidedSpace:
    base: Space
    guide: Trees  # reads the points of `base`
    strength: float  # the length of a point on the guide's axes
    seen: Hashes  # of the distinct training rows, sorted
    seen_folds: Longs

    def transform(self, rows: Doubles, folds: Longs | None = None) -> tuple[Doubles, int]:
        """The points, and the first invalid cell or -1.

        A new row is placed by all the guide's models. A training row has a fold, and is placed by
        those that did not see it: the others know its label, and would put it too surely among
        its own class. A query that repeats one is placed likewise, and so lands on its point.
        """
        points, invalid = self.base.transform(rows)
        folds = _folds(self.seen, self.seen_folds, rows) if folds is None else folds
        if len(rows) <= _PART:
            probabilities = self.guide.probabilities(points, folds)
        else:
            parts = (slice(first, first + _PART) for first in range(0, len(rows), _PART))
            found = in_parallel(lambda p: self.guide.probabilities(points[p], folds[p]), parts)
            probabilities = np.concatenate(found)
        # The root spreads out small probabilities, among which rare classes are told apart.
        return np.concatenate([points, self.strength * np.sqrt(probabilities)], axis=1), invalid

    def points(self, rows: Doubles) -> Doubles:
        """The points of new rows that are known to be valid."""
        return self.transform(rows)[0]

    def warm_up(self, rows: Doubles) -> None:
        self.base.warm_up(rows)
        self.guide.warm_up(self.base.points(rows))

    def stored(self) -> dict[str, Any]:
        seen = {"guide-seen": self.seen, "guide-seen-folds": self.seen_folds}
        return self.base.stored() | self.guide.stored() | seen | {"guide-strength": self.strength}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        seen = stored["guide-seen"], stored["guide-seen-folds"]
        return cls(Space.load(stored), Trees.load(stored), stored["guide-strength"], *seen)


AnySpace = Space | GuidedSpace


def without_guide(space: AnySpace) -> Space:
    return space.base if isinstance(space, GuidedSpace) else space


def training_points(space: AnySpace, rows: Doubles, folds: Longs) -> Doubles:
    """The points of rows that the space was fitted to."""
    return space.transform(rows, folds)[0] if isinstance(space, GuidedSpace) else space.points(rows)


@kernel()
def _folds(seen: Hashes, seen_folds: Longs, rows: Doubles) -> Longs:
    """The fold of each row that repeats a training row, and ALL_FOLDS for the others."""
    folds = np.full(len(rows), ALL_FOLDS)
    for row, own in enumerate(hashes(rows)):
        at = np.searchsorted(seen, own)
        if at < len(seen) and seen[at] == own:
            folds[row] = seen_folds[at]
    return folds
