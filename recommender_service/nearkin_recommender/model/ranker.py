"""Scoring, ranking and explaining: one path for both methods.

A score is a weighted sum, over the user's history, of rows of item-to-item tables. So each history
item's part in it can be named. The cosine method has one table and the blend has two.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin_common.arrays import Flags, Floats, Integer, Ints, Longs, frozen
from nearkin_common.kernels import in_parallel, kernel
from nearkin_recommender.model.histories import HOUR, NO_TIME, Histories, tied_run
from nearkin_recommender.model.scale import Liking, weigh_likes
from nearkin_recommender.model.selection import best
from nearkin_recommender.model.table import Table, add_rows

VISIT = HOUR  # a request this soon after the user's last rating belongs to the same visit
LATER = 2**40  # a request time after every rating

# How a history item weighs in the sequence table; fitted on MovieLens validation data.
_MEMORY = 5.0  # positions over which its weight falls by e
_OLD_WEIGHT = 0.05  # what remains of it for good
_ENTHUSIASM = 0.3  # the log of its gain for each standard deviation above the user's mean

_LEADERS = 10  # the blend's tables are scaled so that this many best unseen scores average 1
_TIE_BREAK = (
    1e-20  # a share of popularity that orders the items without a score, and moves no other
)
_USERS_A_TASK = 64


class Ranker(NamedTuple):
    taste: Table  # from each item to others; or to its raters, where there is a `relay`
    relay: Table  # from each rater on to items, for a table too full to store; else no rows
    sequence: Table  # from each item to those rated around and after it
    items: Ints  # 0, 1, 2, ...
    popularity: Floats  # lately, from 0 to 1
    boost: Floats  # each item's factor for rising or falling
    liking: Liking
    blended: bool = False  # whether tables are scaled and mixed, or `taste` is the score
    per_star: float = 0.0  # one over the ratings' standard deviation; 0 for other feedback
    visit_share: float = 0.0  # the sequence table's share within a visit
    return_share: float = 0.0  # and for a user who comes back
    popular_share: float = 0.0  # how much popularity is added
    lately: int = NO_TIME  # for a request before this, `boost` and `popular_share` lie ahead

    @classmethod
    def of(cls, taste: Table, liking: Liking, popularity: Floats) -> Self:
        """The ranker whose scores are the sums of the rows of `taste`."""
        size = len(popularity)
        return cls(
            taste=taste,
            relay=Table.empty(),
            sequence=Table.empty(size),
            items=frozen(np.arange(size), np.int32),
            popularity=frozen(popularity, np.float32),
            boost=frozen(np.ones(size), np.float32),
            liking=liking,
        )

    def ranks_as_later(self, last_rated: int, at: int) -> bool:
        """Whether a user who last rated then gets the same list at `at` as at LATER."""
        return not self.blended or (at - last_rated >= VISIT and at >= self.lately)


class Lists(NamedTuple):
    """A ranked list for each of some users: [users, n], filled up with the item -1."""

    items: Ints
    scores: Floats
    personal: Flags  # whether the history says anything of the item

    @classmethod
    def blank(cls, users: int, n: int) -> Self:
        shape = (users, n)
        return cls(
            np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.bool_)
        )


def rank(
    ranker: Ranker,
    histories: Histories,
    users: Longs,
    times: Longs,
    allowed: Flags,
    allow_seen: bool,
    n: int,
) -> Lists:
    """The best `n` of the `allowed` items for each of `users`, each asking at its own time."""
    lists = Lists.blank(len(users), n)
    if len(users) == 1:
        _rank(ranker, histories, users, times, allowed, allow_seen, *lists)
        return lists

    def task(start: int) -> None:
        part = slice(start, start + step)
        out = lists.items[part], lists.scores[part], lists.personal[part]
        _rank_without_gil(ranker, histories, users[part], times[part], allowed, allow_seen, *out)

    step = max(_USERS_A_TASK, len(users) // 64)
    in_parallel(task, range(0, len(users), step))
    return lists


def rank_unseen(ranker: Ranker, histories: Histories, users: Longs, times: Longs, n: int) -> Lists:
    """`rank` without rules."""
    return rank(ranker, histories, users, times, np.ones(len(ranker.items), np.bool_), False, n)


@kernel()
def all_scores(ranker: Ranker, history: Histories, at: int) -> Floats:
    """What one user's history says of every item."""
    sums, spare = np.empty(len(ranker.items), np.float32), np.empty(len(ranker.items), np.float32)
    _score(ranker, history, np.int64(0), at, sums, spare)
    return sums


@kernel()
def contributions(ranker: Ranker, history: Histories, at: int, targets: Ints) -> Floats:
    """[history, targets]: what each history item adds to the score of each target."""
    sums, spare = np.empty(len(ranker.items), np.float32), np.empty(len(ranker.items), np.float32)
    weights = _score(ranker, history, np.int64(0), at, sums, spare)
    parts = np.empty((len(history.items), len(targets)), np.float32)
    for place in range(len(history.items)):
        for target in targets:
            sums[target] = 0
        item = history.items[place : place + 1]
        _add_taste(ranker, item, weights[0][place : place + 1], sums)
        add_rows(ranker.sequence, item, weights[1][place : place + 1], sums)
        for column, target in enumerate(targets):
            parts[place, column] = sums[target] * (
                ranker.boost[target] if at >= ranker.lately else 1
            )
    return parts


@kernel()
def _rank(
    ranker: Ranker,
    histories: Histories,
    users: Longs,
    times: Longs,
    allowed: Flags,
    allow_seen: bool,
    items: Ints,
    scores: Floats,
    personal: Flags,
) -> None:
    size, n, popularity = len(ranker.items), items.shape[1], ranker.popularity
    sums, totals = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(len(users)):
        seen = histories.items[histories.starts[users[row]] : histories.starts[users[row] + 1]]
        likes, recency = _score(ranker, histories, users[row], times[row], sums, totals)
        share = ranker.popular_share if times[row] >= ranker.lately else 0.0
        share = share if likes.any() or recency.any() else 1.0
        added = np.float32(max(share, _TIE_BREAK))
        for item in range(size):
            total = sums[item] + added * popularity[item]
            totals[item] = total if allowed[item] else np.float32(-np.inf)
        if not allow_seen:
            for item in seen:
                totals[item] = -np.inf
        winners, winning = best(totals, ranker.items, n, -np.inf)
        for place in range(n):
            listed = place < len(winners)
            items[row, place] = winners[place] if listed else -1
            personal[row, place] = listed and sums[winners[place]] != 0
            scored = listed and (share > 0 or personal[row, place])
            scores[row, place] = winning[place] if scored else 0


@kernel(nogil=True)
def _rank_without_gil(*arguments: Any) -> None:
    _rank(*arguments)


@kernel()
def _score(
    ranker: Ranker, histories: Histories, user: Integer, at: int, sums: Floats, spare: Floats
) -> tuple[Floats, Floats]:
    """Fill `sums` with what the history says of each item; return its weights in the two tables."""
    own = slice(histories.starts[user], histories.starts[user + 1])
    items, values, times = histories.items[own], histories.values[own], histories.times[own]
    likes, recency = np.empty(len(items), np.float32), np.zeros(len(items), np.float32)
    weigh_likes(ranker.liking, values, likes)
    sums.fill(0)
    _add_taste(ranker, items, likes, sums)
    if not ranker.blended or not likes.any():  # dislikes alone say nothing of what is liked
        return likes, recency

    share = ranker.visit_share if at - times[-1] < VISIT else ranker.return_share
    spare.fill(0)
    taste_factor = np.float32((1 - share) / _level(ranker, sums, items))
    sequence_factor = np.float32(0)
    if share > 0:
        _weigh_recency(values, times, ranker.per_star, recency)
        add_rows(ranker.sequence, items, recency, spare)
        sequence_factor = np.float32(share / _level(ranker, spare, items))
    boost, boosted = ranker.boost, at >= ranker.lately
    for item in range(len(sums)):
        mixed = taste_factor * sums[item] + sequence_factor * spare[item]
        sums[item] = mixed * boost[item] if boosted else mixed
    for place in range(len(items)):
        likes[place] *= taste_factor
        recency[place] *= sequence_factor
    return likes, recency


@kernel()
def _add_taste(ranker: Ranker, items: Ints, weights: Floats, sums: Floats) -> None:
    starts, columns, shares = ranker.relay
    if len(starts) == 1:
        add_rows(ranker.taste, items, weights, sums)
        return
    raters = np.zeros(len(starts) - 1, np.float32)
    add_rows(ranker.taste, items, weights, raters)
    for rater in range(len(raters)):
        if raters[rater] != 0:
            for entry in range(starts[rater], starts[rater + 1]):
                sums[columns[entry]] += raters[rater] * shares[entry]


@kernel()
def _weigh_recency(values: Floats, times: Longs, per_star: float, weights: Floats) -> None:
    """Late and well-rated items weigh most. Ratings of one second share their mean position."""
    mean = 0.0
    for value in values:
        mean += value / len(values)
    newest = (tied_run(times, len(times) - 1)[0] + len(times) - 1) / 2
    end = 0
    while end < len(times):
        start, end = tied_run(times, end)
        age = newest - (start + end - 1) / 2
        weight = _OLD_WEIGHT + (math.exp(-age / _MEMORY) if age < 20 * _MEMORY else 0.0)
        for place in range(start, end):
            stars = min(max((values[place] - mean) * per_star, -10.0), 10.0)
            weights[place] = weight * math.exp(_ENTHUSIASM * stars)


@kernel()
def _level(ranker: Ranker, sums: Floats, seen: Ints) -> float:
    """The mean of the best scores above 0 of unseen items, or 1 if there are none."""
    kept = np.empty(len(seen), np.float32)
    for place, item in enumerate(seen):
        kept[place], sums[item] = sums[item], 0
    _, leaders = best(sums, ranker.items, np.int64(_LEADERS), 1e-9)
    for place, item in enumerate(seen):
        sums[item] = kept[place]
    level = 0.0
    for score in leaders:
        level += score / len(leaders)
    return level if len(leaders) else 1.0
