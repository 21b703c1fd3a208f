"""The fallback: a user whose history says nothing gets the popular items."""

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints, frozen
from nearkin_recommender.data.histories import Histories, seen_items
from nearkin_recommender.linalg.topk import top_k
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.diversify import candidate_count
from nearkin_recommender.pipeline.query import Context, Picks


def fall_back(model: Model, context: Context, picks: Picks) -> Picks:
    if picks.items:
        return picks
    query, allowed, history, *_ = context
    seen = seen_items(history, 0)[: 0 if query.allow_seen else None]
    items, scores = _most_popular(model.popularity.scores, allowed, seen, candidate_count(query))
    return Picks(items.tolist(), scores.tolist(), [False] * len(items))


def popular_lists(popularity: Floats, histories: Histories, allow_seen: bool, n: int) -> Ints:
    """[users, n]: each user's most popular items, filled up with -1."""
    lists, everything = (
        np.full((histories.user_count, n), -1, np.int32),
        np.ones(len(popularity), np.bool_),
    )
    for user in range(histories.user_count):
        seen = seen_items(histories, user)[: 0 if allow_seen else None]
        items, _ = _most_popular(popularity, everything, seen, n)
        lists[user, : len(items)] = items
    return lists


def _most_popular(popularity: Floats, allowed: Flags, seen: Ints, n: int) -> tuple[Ints, Floats]:
    scores = np.where(allowed, popularity, np.float32(-np.inf))
    scores[seen] = -np.inf
    return top_k(scores, frozen(np.arange(len(scores), dtype=np.int32), np.int32), n, -np.inf)
