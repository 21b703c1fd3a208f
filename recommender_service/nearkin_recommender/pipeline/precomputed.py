"""Each user's top N, computed in training. It answers wherever it equals what scoring would."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin_common.arrays import Flags
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.pipeline.query import Picks, Query
from nearkin_recommender.pipeline.rank import Ranking
from nearkin_recommender.pipeline.retrieve import LATER, Lists

_N = 50


def precompute(ranking: Ranking, allow_seen: bool, block: Histories) -> Lists:
    """The lists of a block of users, for a later visit."""
    times = np.full(block.user_count, LATER)
    return ranking.lists(block, times, ranking.retriever.everything, allow_seen, _N)


def is_plain(query: Query, allow_seen: bool) -> bool:
    """Whether it asks for no more than a filtered list of the kind that was computed."""
    return query.allow_seen == allow_seen and not (
        query.just_rated
        or query.diversity
        or query.explain
        or query.predict
        or query.cart
        or query.viewing is not None
    )


def look_up(top_n: Lists, user: int, n: int, allowed: Flags | None) -> Picks | None:
    """The user's first `n` allowed items, if so many were computed."""
    places = slice(n) if allowed is None else allowed.take(top_n.items[user]).nonzero()[0][:n]
    picks = picks_of(top_n, user, places)
    return picks if len(picks.items) == n and picks.items[-1] >= 0 else None


def picks_of(lists: Lists, row: int, places: slice | NDArray[Any]) -> Picks:
    items, scores, personal = lists
    return Picks(
        items[row][places].tolist(), scores[row][places].tolist(), personal[row][places].tolist()
    )
