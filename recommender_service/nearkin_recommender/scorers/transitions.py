"""Transitions: which items come right after an item in a history, and right before it."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import coo_array, diags_array

from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.linalg.topk import largest

_LAG_WEIGHTS = (1.0, 0.5, 0.25, 0.12)  # of the next item, the one after it, and so on
_SHRINKAGE = 5.0  # added to each item's count
_KEPT = 100


def transitions(data: TrainingSet) -> tuple[CSR, CSR]:
    """The tables of next and of previous items, scaled as cosines are."""
    size = len(data.counts)
    factors = diags_array((data.counts + _SHRINKAGE) ** -0.5, dtype=np.float32)
    following = factors @ data.blocks.sum(partial(_following, size=size)) @ factors
    return largest(CSR.of_scipy(following), _KEPT), largest(CSR.of_scipy(following.T), _KEPT)


def _following(block: Histories, size: int) -> Any:
    users, items, times = block.users, block.items, block.times
    sums: Any = coo_array((size, size), dtype=np.float32).tocsr()
    for lag, weight in enumerate(_LAG_WEIGHTS, 1):
        # Within one second the order is that of the ids, which means nothing.
        follows = (users[lag:] == users[:-lag]) & (times[lag:] > times[:-lag])
        pairs = items[:-lag][follows], items[lag:][follows]
        sums += coo_array((np.full(len(pairs[0]), weight, np.float32), pairs), (size, size)).tocsr()
    return sums
