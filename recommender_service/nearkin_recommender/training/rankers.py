"""Trains the rankers on a trial's held-out events, which its tables have not seen."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin_common.arrays import Doubles, Flags, Floats, Ints, Longs
from nearkin_common.kernels import in_parallel, kernel, one_blas_thread
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.orders import step_starts
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.pipeline.rank import CANDIDATES, Ranking
from nearkin_recommender.ranker.network import Examples, Network
from nearkin_recommender.training.holdout import TOP, Evaluator, Split, is_wanted
from nearkin_recommender.training.trial import top_lists

_MIN_USERS = 150  # with fewer to learn from, the first stage stands alone
_MAX_REQUESTS, _MAX_A_USER = 40_000, 20
_MAX_LISTS = 12_000  # that have a wanted item among their candidates
_KEPT, _HARDEST = 72, 24  # of a list's candidates: the wanted ones, the best, and a sample
_HORIZON = 60  # steps after a request, in which what the user did counts as wanted
_FOLDS = 3
_FIRST_SHARES = (0.0, 1.0, 3.0, 8.0)  # how much of the first stage is added, against overfitting
_VALIDATED = 3_000  # users
_CHUNK = 256  # requests


class Learned(NamedTuple):
    network: Network
    ndcg: Doubles  # of each validated user, from a network that did not learn from them
    first_ndcg: Doubles  # of the first stage


def learn(
    ranking: Ranking, data: TrainingSet, split: Split, allow_seen: bool, group: int = 1
) -> Learned | None:
    """A network for the features of `ranking`: the mean of one for each fold of the users.

    Each `group` users in a row are draws from one, and stay in one fold.
    """
    evaluator = Evaluator(split, data.scale, most=_VALIDATED)
    if len(evaluator.users) < _MIN_USERS * group:
        return None
    *arrays, users = _examples(ranking, data, split, allow_seen)
    if len(np.unique(users)) < _MIN_USERS / 2:
        return None
    examples = Examples(*arrays)
    folds = [np.flatnonzero(users // group % _FOLDS != fold) for fold in range(_FOLDS)]
    with one_blas_thread():
        networks = in_parallel(lambda fold: examples.fit(folds[fold], fold), range(_FOLDS))

    histories, times = data.histories(split.train.take(evaluator.users)), evaluator.times

    def validated(share: float) -> Doubles:
        lists = np.empty((len(times), TOP), np.int32)
        for fold, network in enumerate(networks):
            own = np.flatnonzero(evaluator.users // group % _FOLDS == fold)
            trained = replace(ranking, network=network.with_first_stage(share))
            lists[own] = top_lists(trained, histories.take(own), times[own], allow_seen)
        return evaluator.ndcg(lists)

    ndcg = {share: validated(share) for share in _FIRST_SHARES}
    share = max(ndcg, key=lambda share: float(ndcg[share].mean()))
    best = replace(ranking, network=Network.mean(networks).with_first_stage(share))
    first = evaluator.ndcg(top_lists(ranking, histories, times, allow_seen))
    return Learned(_on_usual_scale(best, histories, times, allow_seen), ndcg[share], first)


def _examples(
    ranking: Ranking, data: TrainingSet, split: Split, allow_seen: bool
) -> list[NDArray[Any]]:
    """Lists as they would have been asked for at moments in the test part, as `Examples`
    takes them; and the user of each."""
    assert ranking.sources
    sources, events, random = ranking.sources, _rejoined(split), np.random.default_rng(0)
    wanted, steps = is_wanted(events, data.scale), np.cumsum(step_starts(events), dtype=np.int64)
    requests = random.permutation(_requests(events, split.train.lengths, wanted))
    users, places = events.users, events.places
    everything = ranking.retriever.everything

    def lists_of(start: int) -> tuple[Floats, Floats, Floats, Longs]:
        asked = requests[start : start + _CHUNK]
        histories, times = (
            data.histories(events.take(users[asked], places[asked])),
            events.times[asked],
        )
        items, scores, _ = ranking.candidates(histories, times, everything, allow_seen)
        targets = _targets(events, wanted, steps, asked, users[asked], items, len(everything))
        useful = np.flatnonzero(targets.any(axis=1))
        kept, priors = _thinned(items[useful], scores[useful], targets[useful], start)
        kept_at = useful[:, None], kept
        items, scores, targets = items[kept_at], scores[kept_at], targets[kept_at]
        features = sources.features(histories.take(useful), times[useful], items, scores)
        return features, targets, priors, users[asked][useful].astype(np.int64)

    size = min(len(requests), _MAX_LISTS)
    arrays: list[NDArray[Any]] = [
        np.empty((size, *shape), np.float32)
        for shape in [(sources.width, _KEPT), (_KEPT,), (_KEPT,)]
    ]
    arrays.append(np.empty(size, np.int64))
    count = 0
    for first in range(0, len(requests), 8 * _CHUNK):
        for part in in_parallel(
            lists_of, range(first, min(first + 8 * _CHUNK, len(requests)), _CHUNK)
        ):
            added = min(len(part[0]), size - count)
            for whole, some in zip(arrays, part, strict=True):
                whole[count : count + added] = np.asarray(some)[:added]
            count += added
        if count == size:
            break
    return [array[:count] for array in arrays]


def _rejoined(split: Split) -> Events:
    """Each user's training events, and then their test events."""
    both, count = Events.stacked(split), split.train.user_count
    paired = both.take(np.arange(2 * count).reshape(2, count).T.ravel())
    return Events.of(paired.starts[::2], *paired[1:])


def _requests(events: Events, cuts: Longs, wanted: Flags) -> Longs:
    """Some test events, before each of which a list is asked for: a user's first, and others."""
    users, places = events.users, events.places
    later_wanted = np.cumsum(wanted)[events.starts[1:][users] - 1] - np.cumsum(wanted) + wanted
    starts_step = step_starts(events) | (places == cuts[users])
    possible = np.flatnonzero(
        starts_step & (places >= np.maximum(cuts[users], 1)) & (later_wanted > 0)
    )
    users = users[possible]
    each = np.clip(_MAX_REQUESTS // max(len(np.unique(users)), 1), 1, _MAX_A_USER)
    ranks = np.arange(len(users)) - np.searchsorted(users, users)
    return np.asarray(
        possible[ranks % -(-np.bincount(users)[users] // each) == 0][: _MAX_REQUESTS * 2]
    )


@kernel(nogil=True)
def _targets(
    events: Events,
    wanted: Flags,
    steps: Longs,
    asked: Longs,
    users: Ints,
    candidates: Ints,
    size: int,
) -> Floats:
    """How much each candidate was wanted: most if at once, and less with each later step."""
    targets, gains = np.zeros(candidates.shape, np.float32), np.zeros(size + 1, np.float32)
    for row, first in enumerate(asked):
        end = first
        while end < events.starts[users[row] + 1] and steps[end] - steps[first] < _HORIZON:
            gain = wanted[end] / np.sqrt(1 + steps[end] - steps[first])
            gains[events.items[end]] = max(gains[events.items[end]], gain)
            end += 1
        targets[row] = gains[candidates[row]]
        gains[events.items[first:end]] = 0
    return targets


def _thinned(items: Ints, scores: Floats, targets: Floats, seed: int) -> tuple[Longs, Floats]:
    """Which of each list's candidates to learn from, and the log of how many each stands for."""
    listed = items >= 0
    ranks = np.argsort(np.argsort(np.where(listed, -scores, np.inf), axis=1), axis=1)
    certain = listed & ((targets > 0) | (ranks < _HARDEST))
    draws = np.random.default_rng(seed).random(items.shape) - certain - (targets > 0) + ~listed
    kept = np.argsort(draws, axis=1)[:, :_KEPT]
    sampled = np.take_along_axis(listed & ~certain, kept, 1)
    stands_for = (listed & ~certain).sum(axis=1) / np.maximum(sampled.sum(axis=1), 1)
    priors = np.where(sampled, np.log(np.maximum(stands_for, 1))[:, None], 0)
    return kept, np.where(np.take_along_axis(listed, kept, 1), priors, -np.inf).astype(np.float32)


def _on_usual_scale(
    ranking: Ranking, histories: Histories, times: Longs, allow_seen: bool
) -> Network:
    """With the top ten's scores about 1 and the last candidates' about 0, as the first stage's."""
    assert ranking.network
    users = np.arange(min(len(times), 200))
    everything = ranking.retriever.everything
    items, scores, _ = ranking.lists(
        histories.take(users), times[users], everything, allow_seen, CANDIDATES
    )
    low, top = np.quantile(scores[items >= 0], 0.05), scores[:, :TOP][items[:, :TOP] >= 0].mean()
    return ranking.network.rescaled(float(low), float(top))
