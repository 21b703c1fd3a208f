"""How good lists of ten are, user by user."""

import numpy as np

from nearkin_common.arrays import Doubles, Flags, Ints
from nearkin_recommender.holdout.splits import Split
from nearkin_recommender.model.scale import Scale

TOP = 10

_DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)


class Judge:
    """Scores lists against the liked items of a split's test part.

    `users` are those with a history to go by and something to find. Lists are [users, TOP], filled
    up with -1. A liked item that training never saw is a miss, even if a list has it by luck.
    """

    def __init__(self, split: Split, scale: Scale, newcomers: bool = False) -> None:
        liked = split.test.where(split.test.values >= scale.liking.liked)
        self.users = np.flatnonzero((liked.lengths > 0) & (newcomers | (split.train.lengths > 0)))
        self.times = split.request_times[self.users]
        self._liked_counts = liked.lengths[self.users]
        findable = liked.where(np.isin(liked.items, split.train.items))
        pairs = findable.users.astype(np.int64) << 32 | findable.items
        self._pairs = np.append(np.sort(pairs), np.iinfo(np.int64).max)

    def keep(self, most: int) -> None:
        """Judge only so many of the users, drawn with a fixed seed."""
        if len(self.users) > most:
            kept = np.sort(np.random.default_rng(0).choice(len(self.users), most, replace=False))
            self.users, self.times = self.users[kept], self.times[kept]
            self._liked_counts = self._liked_counts[kept]

    def ndcg(self, lists: Ints) -> Doubles:
        ideal = np.cumsum(_DISCOUNTS)[np.minimum(self._liked_counts, TOP) - 1]
        return np.asarray((self._hits(lists) * _DISCOUNTS).sum(axis=1) / ideal)

    def recall(self, lists: Ints) -> Doubles:
        return np.asarray(self._hits(lists).sum(axis=1) / self._liked_counts)

    def _hits(self, lists: Ints) -> Flags:
        pairs = self.users[:, None] << 32 | lists  # -1 stays -1, which matches nothing
        return np.asarray(self._pairs[np.searchsorted(self._pairs, pairs)] == pairs)
