"""Repeats: an item that the user has bought, viewed or put in the cart recommends itself."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin_common.arrays import Doubles, Floats
from nearkin_common.registry import Part
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import (
    CARTS,
    ORDERS,
    SEASON,
    TALLIES,
    VIEWS,
    YEAR,
    Histories,
)
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.scorers.base import Scorer, Settings

_PRIOR = 10  # buyers that shrink an item's repurchase rate to the mean
_INTEREST = {VIEWS: 0.3, CARTS: 0.6}  # beside a recent purchase's 1


@dataclass(frozen=True)
class Repeat(Scorer):
    """The table is diagonal: the root of each item's repurchase rate, where people buy again."""

    name = "repeat"
    scores_own_items = True

    buys_again: bool = False

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self | None:
        if not data.habits.tallied:
            return None
        size = len(data.counts)
        rates = np.sqrt(data.once(_repurchase_rates)) if data.habits.repeats else np.ones(size)
        table = CSR.of(np.arange(size + 1), np.arange(size), rates)
        return cls(table, data.scale, (settings.repeat_share,) * 2, data.habits.repeats)

    def weigh(self, histories: Histories) -> Floats:
        weights = np.zeros(TALLIES, np.float32)
        weights[[*_INTEREST]], weights[[SEASON, YEAR]] = [*_INTEREST.values()], self.buys_again / 2
        return np.asarray(np.einsum("et,t", histories.tallies, weights))

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"buys-again": self.buys_again}

    @classmethod
    def load(cls, part: Part, scale: Scale) -> Self:
        return cls(CSR.load(part, "table"), scale, tuple(part["shares"]), part["buys-again"])


def _repurchase_rates(data: TrainingSet) -> Doubles:
    """The share of each item's buyers who bought it again."""
    aggregation, size = data.aggregation, len(data.counts)

    def sums(block: Events) -> tuple[Doubles, Doubles]:
        histories = aggregation.histories(block)
        orders = histories.tallies[:, ORDERS]
        return histories.item_sums(orders > 1, size), histories.item_sums(orders > 0, size)

    again, buyers = data.events.sum(sums)
    return np.asarray((again + _PRIOR * again.sum() / max(buyers.sum(), 1)) / (buyers + _PRIOR))
