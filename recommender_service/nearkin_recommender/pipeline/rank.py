"""Ranking: the retriever's best candidates, scored again by the learned ranker if there is one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints, Longs
from nearkin_common.kernels import in_parallel, kernel
from nearkin_recommender.data.histories import VISIT, Histories
from nearkin_recommender.data.scale import confidence_weights
from nearkin_recommender.linalg.topk import top_k
from nearkin_recommender.pipeline.retrieve import Lists, Retriever
from nearkin_recommender.ranker.features import FIRST_STAGE, HISTORY, Sources, fill
from nearkin_recommender.ranker.network import Network, forward

CANDIDATES = 200

_USERS_A_TASK = 64


@dataclass(frozen=True)
class Ranking:
    """The two stages for one placement, such as the home page. Without a `network`, the first."""

    retriever: Retriever
    sources: Sources | None = None
    network: Network | None = None

    def lists(
        self,
        histories: Histories,
        times: Longs,
        allowed: Flags,
        allow_seen: bool,
        n: int,
        sums: Floats | None = None,
    ) -> Lists:
        """The best `n` of the `allowed` items for each user, who asks at their own time.

        For a lone user, the retriever's scores of all items are left in `sums`.
        """
        if len(times) > _USERS_A_TASK:
            return self._in_tasks(histories, times, allowed, allow_seen, n)
        return self._lists(histories, times, allowed, allow_seen, n, sums)

    def _in_tasks(
        self, histories: Histories, times: Longs, allowed: Flags, allow_seen: bool, n: int
    ) -> Lists:
        lists = Lists.blank(len(times), n)

        def task(start: int) -> None:
            users = slice(start, start + step)
            own = self._lists(histories.users_in(users), times[users], allowed, allow_seen, n)
            for whole, part in zip(lists, own, strict=True):
                whole[users] = part

        step = min(max(len(times) // 64, _USERS_A_TASK), 4 * _USERS_A_TASK)
        in_parallel(task, range(0, len(times), step))
        return lists

    def _lists(
        self,
        histories: Histories,
        times: Longs,
        allowed: Flags,
        allow_seen: bool,
        n: int,
        sums: Floats | None = None,
    ) -> Lists:
        if not (self.sources and self.network):
            return self.retriever.retrieve(histories, times, allowed, allow_seen, n, sums)
        items, scores, _ = self.candidates(histories, times, allowed, allow_seen, n, sums)
        lists, rank = Lists.blank(len(times), n), _rank if len(times) == 1 else _rank_without_gil
        rank(self.sources, self.network, histories, times, items, scores, *lists)
        return lists

    def candidates(
        self,
        histories: Histories,
        times: Longs,
        allowed: Flags,
        allow_seen: bool,
        n: int = 0,
        sums: Floats | None = None,
    ) -> Lists:
        """The nominees, and the retriever's best."""
        assert self.sources
        count, nominees = max(n, CANDIDATES), self.sources.nominees
        return self.retriever.retrieve(histories, times, allowed, allow_seen, count, sums, nominees)

    def contributions(self, history: Histories, at: int, targets: Ints) -> Floats:
        """[history, targets]: what each history item adds to the score of each target."""
        parts = self.retriever.contributions(history, at, targets)
        if not (self.sources and self.network and parts.size):
            return parts
        popularity = self.retriever.popularity
        impersonal = popularity.scores[targets] * popularity.share_at(at)
        first = (impersonal + parts.sum(axis=0)).astype(np.float32)
        (features,) = self.sources.features(history, np.array([at]), targets[None], first[None])
        bare = self.sources.without_history(features)
        bare[FIRST_STAGE] = impersonal
        slopes = self.network.slopes(features, bare)
        parts *= slopes[FIRST_STAGE]
        parts += self.sources.shared_out(history, at, targets, slopes)
        return parts

    def is_as_later(self, last_rated: int, at: int) -> bool:
        """Whether a user who last rated then gets the same list at `at` as at LATER."""
        if (
            self.sources
            and self.network
            and at < max(last_rated + VISIT, self.sources.trend.ends[-1])
        ):
            return False
        return self.retriever.is_as_later(last_rated, at)


@kernel()
def _rank(
    sources: Sources,
    network: Network,
    histories: Histories,
    times: Longs,
    candidates: Ints,
    first_scores: Floats,
    items: Ints,
    scores: Floats,
    personal: Flags,
) -> None:
    """Fill in the last three arrays, which are those of `Lists`."""
    confidences = confidence_weights(histories, sources.confidence)
    places = np.zeros(len(sources.items), np.int32)
    features = np.empty((len(network.gains), candidates.shape[1]), np.float32)
    ranked = np.empty(candidates.shape[1], np.float32)
    numbers = np.arange(candidates.shape[1]).astype(np.int32)
    items[:], scores[:], personal[:] = -1, 0, False
    for user in range(len(times)):
        count = (candidates[user] >= 0).sum()
        if count:
            fill(
                sources,
                histories,
                confidences,
                user,
                times[user],
                candidates[user],
                places,
                features,
            )
            features[FIRST_STAGE] = first_scores[user]
            forward(network, features, ranked)
            best, best_scores = top_k(ranked[:count], numbers, items.shape[1], -np.inf)
            for place, candidate in enumerate(best):
                items[user, place], scores[user, place] = (
                    candidates[user, candidate],
                    best_scores[place],
                )
                personal[user, place] = features[HISTORY:, candidate].any()


@kernel(nogil=True)
def _rank_without_gil(*arguments: Any) -> None:
    _rank(*arguments)
