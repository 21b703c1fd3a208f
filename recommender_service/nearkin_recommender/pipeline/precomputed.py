"""Each user's top N, computed in training. It answers wherever it equals what scoring would."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin_common.arrays import Flags
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.pipeline.query import Picks, Query
from nearkin_recommender.pipeline.retrieve import LATER, Lists, Retriever

_N = 50


def precompute(retriever: Retriever, block: Histories) -> Lists:
    """The best unseen items of a block of users, for a later visit."""
    return retriever.unseen(block, np.full(block.user_count, LATER), _N)


def is_plain(query: Query) -> bool:
    """Whether it asks for no more than a filtered list."""
    return not (
        query.just_rated or query.allow_seen or query.diversity or query.explain or query.predict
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
