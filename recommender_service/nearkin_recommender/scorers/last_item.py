"""The neighbours of the last item of a history, such as the product whose page is open."""

from typing import Self

import numpy as np

from nearkin_common.arrays import Floats
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.scorers.base import Scorer, Settings
from nearkin_recommender.scorers.item_knn import similar_items


class LastItem(Scorer):
    name = "last-item"

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self:
        return cls(data.once(similar_items), data.scale)

    def weigh(self, histories: Histories) -> Floats:
        weights = np.zeros(len(histories.items), np.float32)
        weights[histories.starts[1:][histories.lengths > 0] - 1] = 1
        return weights
