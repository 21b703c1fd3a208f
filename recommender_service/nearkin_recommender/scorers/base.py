"""What a scorer is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nearkin_common.arrays import Floats, Ints, frozen
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.csr import CSR, sampled_product


@dataclass(frozen=True)
class Settings:
    """The options of the same names say what each means. Tuning starts from these defaults."""

    neighbors: int | None  # None for all
    ridge: float = 100.0
    ridge_slope: float = 0.5
    damping: float = 0.0
    visit_share: float = 0.75
    return_share: float = 0.3
    repeat_share: float = 1.0
    half_life: float = 0.1
    trend: float = 0.0
    popular_share: float = 0.0
    agreement: float = 1.0


@dataclass(frozen=True)
class Scorer(ABC):
    """Scores items as a weighted sum of the rows of `table` that a user's history picks.

    The score is linear in the history, so each history item's contribution to it is exact.
    """

    name: ClassVar[str]  # of its part of a stored model
    normalized: ClassVar[bool] = True  # whether its scores are brought to a common level
    scores_own_items: ClassVar[bool] = False  # whether that level is of the history's own items

    table: CSR  # from each item to the items that it recommends
    scale: Scale
    shares: tuple[float, float] = (1.0, 1.0)  # of the score: within a visit, and on a return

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
        return cls(CSR.load(part, "table"), scale, tuple(part["shares"]))
