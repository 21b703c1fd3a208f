"""The fallback: a user whose history says nothing gets the popular items."""

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints, frozen
from nearkin_recommender.linalg.topk import top_k
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.diversify import candidate_count
from nearkin_recommender.pipeline.query import Context, Picks


def fall_back(model: Model, context: Context, picks: Picks) -> Picks:
    if picks.items:
        return picks
    query, allowed, history, _ = context
    seen = history.items[: 0 if query.allow_seen else None]
    items, scores = most_popular(model.popularity.scores, allowed, seen, candidate_count(query))
    return Picks(items.tolist(), scores.tolist(), [False] * len(items))


def most_popular(popularity: Floats, allowed: Flags, seen: Ints, n: int) -> tuple[Ints, Floats]:
    scores = np.where(allowed, popularity, np.float32(-np.inf))
    scores[seen] = -np.inf
    return top_k(scores, frozen(np.arange(len(scores), dtype=np.int32), np.int32), n, -np.inf)
