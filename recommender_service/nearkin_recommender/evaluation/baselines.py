"""The simple rules that a recommender has to beat."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, diags_array

from nearkin_common.arrays import Floats, Ints
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import DAY
from nearkin_recommender.data.orders import baskets, is_purchase
from nearkin_recommender.data.training_set import Habits
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.linalg.csr import CSR, ScipyCSR
from nearkin_recommender.linalg.topk import largest
from nearkin_recommender.pipeline.fallback import popular_lists
from nearkin_recommender.scorers.item_knn import Cosines
from nearkin_recommender.training.holdout import CALENDAR_WINDOW, TOP

_OWN_HALF_LIFE = 90 * DAY
_NEIGHBORS = 200


class Baselines:
    def __init__(self, dataset: Dataset, train: Events, habits: Habits) -> None:
        self._aggregation, self._habits = dataset.description.aggregation, habits
        self._train, self._size = train, len(dataset.catalog)
        self._end = train.times.max()
        counts = np.bincount(train.items, minlength=self._size)
        self._popularities: dict[str, Floats] = {"popularity": counts.astype(np.float32)}
        if dataset.timed:
            recent = np.bincount(
                train.items[train.times > self._end - CALENDAR_WINDOW], minlength=self._size
            )
            ties = counts / (counts.max() + 1)
            self._popularities["recent popularity"] = (recent + ties).astype(np.float32)

    def lists(self, known: Events, are_carts: bool) -> dict[str, Ints]:
        """Each rule's lists, from what is `known` of some users or carts."""
        histories = self._aggregation.histories(known, self._habits.tallied)
        repeats = self._habits.repeats and not are_carts
        lists = {
            name: popular_lists(popularity, histories, repeats, TOP)
            for name, popularity in self._popularities.items()
        }
        *_, popular = lists.values()
        if repeats:
            lines = known.where(is_purchase(known))
            weights = 0.5 ** ((self._end - lines.times) / _OWN_HALF_LIFE)
            own = coo_array((weights, (lines.users, lines.items)), (lines.user_count, self._size))
            *_, popularity = self._popularities.values()
            ties = diags_array(1 + 1e-3 * popularity / popularity.max())
            lists["bought before"] = _best(own.tocsr() @ ties, popular)
        if are_carts:
            carts = histories.matrix(np.ones(len(histories.items))).scipy(self._size)
            scores = carts @ self._together
            lists["cosine over orders"] = _best(scores - scores.multiply(carts), popular)
        return lists

    @cached_property
    def _together(self) -> ScipyCSR:
        orders = baskets(self._train)
        rows = LocalBlocks([orders.matrix(np.ones(len(orders.items)))])
        return Cosines(rows, np.zeros(self._size, np.int64)).nearest(_NEIGHBORS).scipy(self._size)


def _best(scores: ScipyCSR, popular: Ints) -> Ints:
    """Each row's best items, filled up from its `popular` list."""
    best, lists = largest(CSR.of_scipy(scores), TOP), np.full_like(popular, -1)
    for user, others in enumerate(popular.tolist()):
        items = [*dict.fromkeys([*best.row(user)[0].tolist(), *others])][:TOP]
        lists[user, : len(items)] = items
    return lists
