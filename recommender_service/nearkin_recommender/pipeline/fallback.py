"""The fallback: a user whose history says nothing gets the popular items."""

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints
from nearkin_recommender.data.histories import Histories, without_seen
from nearkin_recommender.linalg.topk import best
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.diversify import candidate_count
from nearkin_recommender.pipeline.query import Context, Picks


def fall_back(model: Model, context: Context, picks: Picks) -> Picks:
    if picks.items:
        return picks
    query, allowed, history, *_ = context
    items, scores = _most_popular(
        model.popularity.scores, allowed, history, query.allow_seen, candidate_count(query)
    )
    return Picks(items.tolist(), scores.tolist(), [False] * len(items))


def popular_lists(popularity: Floats, histories: Histories, allow_seen: bool, n: int) -> Ints:
    """[users, n]: each user's most popular items, filled up with -1."""
    lists = np.full((histories.user_count, n), -1, np.int32)
    everything = np.ones(len(popularity), np.bool_)
    for user in range(histories.user_count):
        items, _ = _most_popular(popularity, everything, histories.user(user), allow_seen, n)
        lists[user, : len(items)] = items
    return lists


def _most_popular(
    popularity: Floats, allowed: Flags, history: Histories, allow_seen: bool, n: int
) -> tuple[Ints, Floats]:
    return best(popularity, allowed if allow_seen else without_seen(allowed, history), n)
