"""Retrieval: adds up the scorers and popularity, and takes the best of the allowed items.

One kernel does it all for a user, so that the scores stay in the processor's cache.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.recommender.options import Method
from nearkin_common.arrays import Doubles, Flags, Floats, Integer, Ints, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_recommender.data.histories import VISIT, Histories, seen_items
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.csr import CSR, add_product, padded_tuple
from nearkin_recommender.linalg.topk import top_k
from nearkin_recommender.ranker.nominees import NO_NOMINEES, Nominees, nominate
from nearkin_recommender.scorers import METHODS
from nearkin_recommender.scorers.base import Scorer, Settings
from nearkin_recommender.scorers.popularity import Popularity

LATER = 2**40  # a request time after every rating

_SLOTS = 4  # for scorers
_LEVEL_ITEMS = 10  # a normalized scorer's best unseen scores, so many of them, average 1
_TIE_BREAK = 1e-20  # so little popularity orders the items without a score, and moves no other


class Lists(NamedTuple):
    """A ranked list for each of some users: [users, n], filled up with the item -1."""

    items: Ints
    scores: Floats
    personal: Flags  # whether the history adds anything to the score

    @classmethod
    def blank(cls, users: int, n: int) -> Self:
        shape = users, n
        return cls(
            np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.bool_)
        )


class _Mix(NamedTuple):
    """The scorers as the kernels take them."""

    tables: tuple[CSR, ...]
    shares: Doubles  # [2, scorers]: within a visit, and for a user who returns
    normalized: bool
    own_items: Flags  # for each scorer, whether it scores the history's own items
    popularity: Popularity
    items: Ints  # 0, 1, 2, ...


class Retriever:
    """A user whose history gives no scorer anything to go by gets an empty list."""

    def __init__(self, scorers: Sequence[Scorer], popularity: Popularity) -> None:
        self.scorers, self.popularity = scorers, popularity
        self.everything = np.ones(len(popularity.scores), np.bool_)  # allows every item
        shares = frozen(np.transpose([scorer.shares for scorer in scorers]), np.float64)
        self._ignores_visits = bool((shares[0] == shares[1]).all())
        self._mix = _Mix(
            padded_tuple([scorer.table for scorer in scorers], _SLOTS),
            shares,
            any(scorer.normalized for scorer in scorers),
            frozen([scorer.scores_own_items for scorer in scorers], np.bool_),
            popularity,
            frozen(np.arange(len(popularity.scores)), np.int32),
        )

    @classmethod
    def fit(cls, method: Method, data: TrainingSet, settings: Settings) -> Self:
        scorers = [scorer for kind in METHODS[method] if (scorer := kind.fit(data, settings))]
        return cls(scorers, Popularity.fit(data, settings if method == "blend" else None))

    def retrieve(
        self,
        histories: Histories,
        times: Longs,
        allowed: Flags,
        allow_seen: bool,
        n: int,
        sums: Floats | None = None,
        nominees: Nominees = NO_NOMINEES,
    ) -> Lists:
        """The best `n` of the `allowed` items for each user, who asks at their own time.

        The last user's `scores` are left in `sums`. The `nominees` come first.
        """
        lists = Lists.blank(len(times), n)
        retrieve = _retrieve if len(times) == 1 else _retrieve_without_gil
        retrieve(
            self._mix,
            self._profiles(histories),
            histories,
            times,
            allowed,
            allow_seen,
            nominees,
            np.empty(len(self.everything), np.float32) if sums is None else sums,
            *lists,
        )
        return lists

    def scores(self, history: Histories, at: int) -> Floats:
        """Every item's personal score."""
        sums, scratch = np.empty((2, len(self._mix.items)), np.float32)
        _score(self._mix, self._profiles(history), history, 0, at, sums, scratch)
        return np.asarray(sums)

    def contributions(self, history: Histories, at: int, targets: Ints) -> Floats:
        """[history, targets]: what each history item adds to the score of each target."""
        scratch = np.empty((2, len(self._mix.items)), np.float32)
        factors = _score(self._mix, self._profiles(history), history, 0, at, *scratch)
        parts = np.zeros((len(history.items), len(targets)), np.float32)
        for scorer, factor in zip(self.scorers, factors, strict=True):
            if factor:
                parts += factor * scorer.explain(history, targets)
        return parts * self.popularity.boost[targets] if at >= self.popularity.since else parts

    def is_as_later(self, last_rated: int, at: int) -> bool:
        """Whether a user who last rated then gets the same list at `at` as at LATER."""
        return (self._ignores_visits or at - last_rated >= VISIT) and at >= self.popularity.since

    def _profiles(self, histories: Histories) -> tuple[CSR, ...]:
        return padded_tuple([scorer.profiles(histories) for scorer in self.scorers], _SLOTS)


@kernel()
def _retrieve(
    mix: _Mix,
    profiles: tuple[CSR, ...],
    histories: Histories,
    times: Longs,
    allowed: Flags,
    allow_seen: bool,
    nominees: Nominees,
    sums: Floats,
    items: Ints,
    scores: Floats,
    personal: Flags,
) -> None:
    """Fill in the last three arrays, which are those of `Lists`."""
    size, n, popularity = len(mix.items), items.shape[1], mix.popularity
    totals = np.empty(size, np.float32)
    items[:], scores[:], personal[:] = -1, 0, False
    for user in range(len(times)):
        if not _score(mix, profiles, histories, user, times[user], sums, totals).any():
            continue
        share = popularity.share if times[user] >= popularity.since else 0.0
        added = np.float32(max(share, _TIE_BREAK))
        for item in range(size):
            total = sums[item] + added * popularity.scores[item]
            totals[item] = total if allowed[item] else np.float32(-np.inf)
        if not allow_seen:
            for item in seen_items(histories, user):
                totals[item] = -np.inf
        nominate(nominees, histories, user, times[user], mix.items, totals)
        winners, _ = top_k(totals, mix.items, n, -np.inf)
        for place, item in enumerate(winners):
            items[user, place], personal[user, place] = item, sums[item] != 0
            scores[user, place] = sums[item] + np.float32(share) * popularity.scores[item]


@kernel(nogil=True)
def _retrieve_without_gil(*arguments: Any) -> None:
    _retrieve(*arguments)


@kernel()
def _score(
    mix: _Mix,
    profiles: tuple[CSR, ...],
    histories: Histories,
    user: Integer,
    at: int,
    sums: Floats,
    scratch: Floats,
) -> Floats:
    """Fill `sums` with the user's personal scores, and return each scorer's factor in them."""
    start, end = histories.starts[user], histories.starts[user + 1]
    shares = mix.shares[0 if end > start and at - histories.times[end - 1] < VISIT else 1]
    factors = np.zeros(len(shares), np.float32)
    sums.fill(0)
    for number in range(len(shares)):
        profile, table = profiles[number], mix.tables[number]
        if not profile.weights[profile.starts[user] : profile.starts[user + 1]].any():
            continue
        if not mix.normalized:
            factors[number] = 1
            add_product(profile, user, table, sums)
        elif shares[number] > 0:
            scratch.fill(0)
            add_product(profile, user, table, scratch)
            skipped = histories.items[start : start if mix.own_items[number] else end]
            factors[number] = shares[number] / _level(scratch, mix.items, skipped)
            factor = factors[number]
            for item in range(len(sums)):
                sums[item] += factor * scratch[item]
    if mix.normalized and at >= mix.popularity.since:
        for item in range(len(sums)):
            sums[item] *= mix.popularity.boost[item]
    return factors


@kernel()
def _level(scores: Floats, items: Ints, seen: Ints) -> float:
    """The mean of the best scores above 0 of unseen items, or 1 if there are none."""
    kept = np.empty(len(seen), np.float32)
    for place, item in enumerate(seen):
        kept[place], scores[item] = scores[item], 0
    _, best = top_k(scores, items, np.int64(_LEVEL_ITEMS), 1e-9)
    for place, item in enumerate(seen):
        scores[item] = kept[place]
    level = 0.0
    for score in best:
        level += score / len(best)
    return level if len(best) else 1.0
