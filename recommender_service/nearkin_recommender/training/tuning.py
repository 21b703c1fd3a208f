"""Chooses the blend's settings on validation data cut from the training ratings.

Two splits are made. Users' last ratings validate the scorers and their shares. The last days of the
whole data validate the trend, because only there is nobody's future known. A setting moves from its
default only for a gain that stands out from the noise.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.progress import progress
from nearkin.recommender.options import Method
from nearkin_common.arrays import Doubles
from nearkin_recommender.data.dataset import by_popularity
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.pipeline.fallback import popular_lists
from nearkin_recommender.pipeline.retrieve import Retriever
from nearkin_recommender.scorers.base import Settings, TrainingSet
from nearkin_recommender.scorers.popularity import Popularity
from nearkin_recommender.scorers.rating import RatingPredictor
from nearkin_recommender.training import holdout
from nearkin_recommender.training.holdout import TOP, Evaluator, Split

_SAMPLE_RATINGS = 1_500_000
_MAX_HEAD = 6_000
_MIN_USERS, _MAX_USERS = 30, 3_000  # whose lists are scored
_PREDICTED = 700  # users at most, whose ratings are predicted
_CALENDAR_USERS = 150  # the last days are stretched until they hold this many users
_STANDARD_ERRORS = 1.0  # by which a gain must exceed 0

Change = dict[str, Any]  # some settings' new values

_RIDGES = [{"ridge": r, "ridge_slope": s} for r, s in [(30.0, 2.0), (400.0, 0.5), (100.0, 5.0)]]
_DAMPINGS = [{"damping": damping} for damping in (0.0, 0.1, 0.2, 0.35)]
_SHARES = (0.0, 0.15, 0.3, 0.5, 0.75, 0.9)
_HALF_LIVES = [{"half_life": share} for share in (0.003, 0.01, 0.03, 0.1, 0.3)]
_POPULAR_SHARES = (0.0, 0.25, 0.5, 1.0, 2.0)
_AGREEMENTS = [{"agreement": factor} for factor in (0.3, 3.0, 10.0, 40.0)]
_TRENDS = [{"trend": t, "popular_share": p} for t in (0.0, 0.5, 1.0) for p in _POPULAR_SHARES]


def tune(
    data: TrainingSet, settings: Settings, fixed: Mapping[str, float]
) -> tuple[Settings, dict[str, float]]:
    """Better `settings`, with those `fixed` left as they are, and the figures that chose them."""
    sample, timed = _sample(data), data.timed
    trial, choose = partial(_Trial, data), partial(_choose, fixed=fixed)

    with progress("Choosing settings"):
        users = trial(_by_user(sample, timed))
        shares = [[{name: share} for share in _SHARES] for name in ("visit_share", "return_share")]
        popular = [[{"popular_share": share} for share in _POPULAR_SHARES]]
        for changes in [*shares, _RIDGES, _DAMPINGS] if timed else [_DAMPINGS, _RIDGES, *popular]:
            settings = choose(settings, changes, users.ndcg)
        figures = users.figure("validation nDCG@10", settings)
        if data.scale.is_rated:
            settings = choose(settings, _AGREEMENTS, users.rating_accuracy)
        del users

        if timed:
            days = trial(_last_days(sample))
            settings = choose(settings, _HALF_LIVES, days.fallback_ndcg)
            settings = choose(settings, _TRENDS, days.ndcg)
            figures |= days.figure("validation nDCG@10, last days", settings)
    return settings, figures


def validate(data: TrainingSet, method: Method, settings: Settings) -> Doubles:
    """Each validation user's nDCG@10, or nothing if there are too few of them."""
    with progress("Validating"):
        return _Trial(data, _by_user(_sample(data), data.timed), method).ndcg(settings)


def _choose(
    settings: Settings,
    changes: Iterable[Change],
    score: Callable[[Settings], Doubles],
    fixed: Mapping[str, float],
) -> Settings:
    """`settings` with the change whose gain, user by user, is highest less its standard errors."""
    candidates = dict.fromkeys(replace(settings, **{**change, **fixed}) for change in changes)
    candidates.pop(settings, None)
    if not candidates or len(before := score(settings)) < _MIN_USERS:
        return settings
    best, best_gain = settings, 0.0
    for candidate in candidates:
        gains = score(candidate) - before
        gain = gains.mean() - _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        if gain > best_gain:
            best, best_gain = candidate, gain
    return best


class _Trial:
    """One validation split. It scores settings for each user, and higher is better."""

    def __init__(self, whole: TrainingSet, split: Split, method: Method = "blend") -> None:
        self._method = method
        blocks, order, counts = by_popularity(LocalBlocks([split.train]), len(whole.counts))
        self._data = TrainingSet(blocks, counts, whole.scale, whole.timed, _MAX_HEAD)
        test = split.test.renumbered(np.argsort(order).astype(np.int32))
        self._split = split = Split(blocks.collect()[0], test)
        self._evaluator = Evaluator(split, whole.scale)
        self._evaluator.keep(_MAX_USERS)
        self._histories = split.train.take(self._evaluator.users)
        self._scores: dict[Settings, Doubles] = {}

    def figure(self, name: str, settings: Settings) -> dict[str, float]:
        return {name: float(self.ndcg(settings).mean())} if self._scores else {}

    def ndcg(self, settings: Settings) -> Doubles:
        if len(self._evaluator.users) < _MIN_USERS:
            return np.empty(0)  # spares the fit
        if settings not in self._scores:
            retriever = Retriever.fit(self._method, self._data, settings)
            lists = retriever.unseen(self._histories, self._evaluator.times, TOP).items
            if len(empty := np.flatnonzero(lists[:, 0] < 0)):
                histories = self._histories.take(empty)
                lists[empty] = popular_lists(retriever.popularity.scores, histories, TOP)
            self._scores[settings] = self._evaluator.ndcg(lists)
        return self._scores[settings]

    def fallback_ndcg(self, settings: Settings) -> Doubles:
        """How well the popular items alone serve everyone, newcomers too."""
        if not len(self._split.train.items):
            return np.empty(0)
        evaluator = Evaluator(self._split, self._data.scale, newcomers=True)
        popularity = Popularity.fit(self._data, settings).scores
        top = np.append(np.argsort(-popularity, kind="stable"), [-1] * TOP)[:TOP]
        return evaluator.ndcg(np.tile(top, (len(evaluator.users), 1)))

    def rating_accuracy(self, settings: Settings) -> Doubles:
        """The mean squared error of predicted ratings, negated."""
        (train, test), times = self._split, self._split.request_times
        users = np.flatnonzero(test.lengths)
        if len(users) < _MIN_USERS:
            return np.empty(0)
        predictor = RatingPredictor.fit(self._data, settings)

        def accuracy(user: int) -> float:
            history, (_, items, values, *_) = train.user(user), test.user(user)
            ratings, _ = predictor.predict(history, history, items.copy(), int(times[user]), False)
            return -float(np.square(ratings - values).mean())

        return np.array([accuracy(user) for user in users[:: len(users) // _PREDICTED + 1]])


def _by_user(sample: Histories, timed: bool) -> Split:
    """Users who ever came back are cut there, and the others within their visit."""
    if not timed:
        return holdout.at_random(sample)
    cuts = holdout.returns(sample)
    return holdout.cut_at(
        sample, np.where(cuts < sample.lengths, cuts, holdout.last_fifths(sample))
    )


def _last_days(sample: Histories) -> Split:
    """The last 14 days, or as many more as hold enough users; never over a fifth of the ratings."""
    last_times = np.sort(sample.times[sample.starts[1:] - 1])
    end = int(last_times[-1]) + 1
    date = min(end - holdout.CALENDAR_WINDOW, int(last_times[-_CALENDAR_USERS:][0]))
    date = max(date, int(np.quantile(sample.times, 0.8)))
    return holdout.calendar(sample, date, end - date)


def _sample(data: TrainingSet) -> Histories:
    share = _SAMPLE_RATINGS / data.counts.sum()
    return Histories.stacked(data.blocks.map(partial(_sampled, share=share)).collect())


def _sampled(block: Histories, share: float) -> Histories:
    """About that share of the users, drawn by a hash of their ratings: the same in any blocks."""
    marks = np.bincount(block.users, block.items + block.times % 1009, block.user_count)
    drawn = (marks * (np.sqrt(5) - 1) / 2 % 1 < share) & (block.lengths > 0)
    return block.take(np.flatnonzero(drawn))
