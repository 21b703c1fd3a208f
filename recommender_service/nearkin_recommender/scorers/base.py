"""What a scorer is, and what it is fitted on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from nearkin_common.arrays import Floats, Ints, Longs, frozen
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.linalg.blocks import Blocks
from nearkin_recommender.linalg.csr import CSR, sampled_product

Result = TypeVar("Result")

_MIN_HEAD = 2_000  # items that a regression covers however few ratings they have


@dataclass(frozen=True)
class Settings:
    """The options of the same names say what each means. Tuning starts from these defaults."""

    neighbors: int | None  # None for all
    ridge: float = 100.0
    ridge_slope: float = 0.5
    damping: float = 0.0
    visit_share: float = 0.75
    return_share: float = 0.3
    half_life: float = 0.1
    trend: float = 0.0
    popular_share: float = 0.0
    agreement: float = 1.0


@dataclass
class TrainingSet:
    """Histories whose items are numbered from the most rated down."""

    blocks: Blocks[Histories]
    counts: Longs  # each item's ratings
    scale: Scale
    timed: bool
    max_head: int | None = None  # makes every regression smaller, for tuning
    _results: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """`function(self, *arguments)`, kept so that trying other settings does not repeat it."""
        key = function, *arguments
        if key not in self._results:
            self._results[key] = function(self, *arguments)
        result: Result = self._results[key]
        return result

    def head(self, min_ratings: int, limit: int) -> Longs:
        """The counts of the most rated items. A regression's cost is cubic, so it covers these."""
        counts = self.counts[:limit][: self.max_head]
        among_first = np.arange(len(counts)) < _MIN_HEAD
        return counts[(counts >= min_ratings) | ((counts > 0) & among_first)]


@dataclass(frozen=True)
class Scorer(ABC):
    """Scores items as a weighted sum of the rows of `table` that a user's history picks.

    The score is linear in the history, so each history item's contribution to it is exact.
    """

    name: ClassVar[str]  # of its part of a stored model
    normalized: ClassVar[bool] = True  # whether its scores are brought to a common level

    table: CSR  # from each item to the items that it recommends
    scale: Scale
    # Its share of the score within a visit, and for a user who returns. None takes what is left.
    shares: tuple[float, float] | None = None

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self | None:
        """None where the data lacks what this scorer needs."""

    @abstractmethod
    def weigh(self, histories: Histories) -> Floats:
        """The weight of each rating."""

    def profiles(self, histories: Histories) -> CSR:
        """Users x rows of `table`: multiplied by it, they give the scores."""
        weights = frozen(self.weigh(histories), np.float32)
        return self._onto_rows(CSR(histories.starts, histories.items, weights))

    def score(self, history: Histories, targets: Ints) -> Floats:
        """One user's scores of `targets`."""
        return sampled_product(self.profiles(history), self.table, self._items, targets).ravel()

    def explain(self, history: Histories, targets: Ints) -> Floats:
        """[history, targets]: what each history item adds to each score."""
        singly = CSR.of(np.arange(len(history.items) + 1), history.items, self.weigh(history))
        return sampled_product(self._onto_rows(singly), self.table, self._items, targets)

    def _onto_rows(self, weights: CSR) -> CSR:
        """Weights of items as weights of the rows of `table`, where those are not items."""
        return weights

    @property
    def _items(self) -> int:
        return self.table.rows

    def stored(self) -> dict[str, Any]:
        return {**self.table.stored("table"), "shares": self.shares}

    @classmethod
    def load(cls, part: Part, scale: Scale) -> Self:
        return cls(CSR.load(part, "table"), scale, part["shares"] and tuple(part["shares"]))
