"""What is bought together: EASE over orders, in which recent and small orders weigh most."""

from functools import partial
from typing import Self

import numpy as np

from nearkin.progress import progress
from nearkin_common.arrays import Floats
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import DAY, NO_TIME, Histories
from nearkin_recommender.data.orders import baskets
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.scorers.base import Scorer, Settings
from nearkin_recommender.scorers.ease import Regression

# Fitted on validation dates of the Online Retail data.
_HALF_LIFE = 45 * DAY
_RIDGE = 5.0
_MIN_BUYERS, _MAX_HEAD, _KEPT = 2, 8_000, 200


class Basket(Scorer):
    name = "basket"

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self | None:
        return cls(data.once(_table), data.scale) if data.habits.orders else None

    def weigh(self, histories: Histories) -> Floats:
        return np.ones(len(histories.items), np.float32)


@progress("Learning what is bought together")
def _table(data: TrainingSet) -> CSR:
    counts = data.head(_MIN_BUYERS, _MAX_HEAD)
    end = max(data.events.sum(lambda block: [int(block.times.max(initial=NO_TIME))]))
    orders = data.events.map(partial(_weighted_orders, size=len(counts), end=end))
    return Regression(orders, counts).solve(_RIDGE, 0, _KEPT).padded(len(data.counts))


def _weighted_orders(block: Events, size: int, end: int) -> CSR:
    """Orders x items. A row's weight is squared in the regression."""
    orders = baskets(block)
    ages, lengths = end - orders.times, np.repeat(orders.lengths, orders.lengths)
    return orders.matrix(np.sqrt(0.5 ** (ages / _HALF_LIFE) / np.sqrt(lengths))).between(0, size)
