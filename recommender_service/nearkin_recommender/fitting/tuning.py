"""Chooses the blend's settings on validation data cut from the training ratings.

Two cuts are made. Users' last ratings judge the tables and their shares; the last days of the whole
data judge the trend, because only there is nobody's future known. Lists come from the ranker that
serves. A setting moves from its default only for a gain that stands out from the noise.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from nearkin.progress import progress
from nearkin_common.arrays import Doubles, Longs
from nearkin_recommender.fitting.blend import Blend, Settings
from nearkin_recommender.fitting.blocks import Blocks, LocalBlocks
from nearkin_recommender.fitting.predictor import fit_predictor
from nearkin_recommender.fitting.statistics import by_popularity
from nearkin_recommender.holdout import splits
from nearkin_recommender.holdout.metrics import TOP, Judge
from nearkin_recommender.holdout.splits import Split
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.predictor import Predictor
from nearkin_recommender.model.ranker import rank_unseen
from nearkin_recommender.model.scale import Scale

_SAMPLE_RATINGS = 1_500_000
_MAX_HEAD = 6_000
_MIN_JUDGED, _MAX_JUDGED = 30, 3_000  # users
_PREDICTED = 700  # users at most, whose ratings are predicted
_CALENDAR_USERS = 150  # the last days are stretched until they hold this many users
_STANDARD_ERRORS = 1.0  # by which a gain must exceed 0

Change = dict[str, float]

_RIDGES = [{"ridge": r, "ridge_slope": s} for r, s in [(30.0, 2.0), (400.0, 0.5), (100.0, 5.0)]]
_DAMPINGS = [{"damping": damping} for damping in (0.0, 0.1, 0.2, 0.35)]
_SHARES = (0.0, 0.15, 0.3, 0.5, 0.75, 0.9)
_HALF_LIVES = [{"half_life": share} for share in (0.003, 0.01, 0.03, 0.1, 0.3)]
_POPULAR_SHARES = (0.0, 0.25, 0.5, 1.0, 2.0)
_AGREEMENTS = [{"agreement": factor} for factor in (0.3, 3.0, 10.0, 40.0)]
_TRENDS = [{"trend": t, "popular_share": p} for t in (0.0, 0.5, 1.0) for p in _POPULAR_SHARES]


def tune(
    blocks: Blocks[Histories],
    counts: Longs,
    scale: Scale,
    timed: bool,
    keep: int,
    pinned: Mapping[str, float],
) -> tuple[Settings, dict[str, float]]:
    """The settings, with those `pinned` left as they are, and the figures that chose them."""
    share = _SAMPLE_RATINGS / counts.sum()
    sample = Histories.stacked(blocks.map(partial(_sampled, share=share)).collect())
    trial = partial(_Trial, size=len(counts), scale=scale, timed=timed, keep=keep)
    choose = partial(_choose, pinned=pinned)
    settings = Settings(**pinned)

    with progress("Choosing settings"):
        users = trial(_by_user(sample) if timed else splits.at_random(sample))
        shares = [[{name: share} for share in _SHARES] for name in ("visit_share", "return_share")]
        popular = [[{"popular_share": share} for share in _POPULAR_SHARES]]
        for changes in [*shares, _RIDGES, _DAMPINGS] if timed else [_DAMPINGS, _RIDGES, *popular]:
            settings = choose(settings, changes, users.ndcg)
        figures = users.figure("validation nDCG@10", settings)
        if scale.is_rated:
            settings = choose(settings, _AGREEMENTS, users.rating_accuracy)
        del users

        if timed:
            days = trial(_last_days(sample))
            settings = choose(settings, _HALF_LIVES, days.fallback_ndcg)
            settings = choose(settings, _TRENDS, days.ndcg)
            figures |= days.figure("validation nDCG@10, last days", settings)
    return settings, figures


def _choose(
    settings: Settings,
    changes: Iterable[Change],
    score: Callable[[Settings], Doubles],
    pinned: Mapping[str, float],
) -> Settings:
    """`settings` with the change whose gain, user by user, is highest less its standard errors."""
    candidates = dict.fromkeys(replace(settings, **{**change, **pinned}) for change in changes)
    candidates.pop(settings, None)
    if not candidates or len(before := score(settings)) < _MIN_JUDGED:
        return settings
    best, surest = settings, 0.0
    for candidate in candidates:
        gains = score(candidate) - before
        sure = gains.mean() - _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        if sure > surest:
            best, surest = candidate, sure
    return best


class _Trial:
    """One validation cut. It scores settings for each user, and higher is better."""

    def __init__(self, split: Split, size: int, scale: Scale, timed: bool, keep: int) -> None:
        _, order, self._counts = by_popularity(LocalBlocks([split.train]), size)
        new_numbers = np.argsort(order).astype(np.int32)
        split = Split(split.train.renumbered(new_numbers), split.test.renumbered(new_numbers))
        self._split, self._scale, self._blocks = split, scale, LocalBlocks([split.train])
        self._judge, self._judge_of_all = Judge(split, scale), Judge(split, scale, newcomers=True)
        self._judge.keep(_MAX_JUDGED)
        self._blend = Blend(self._blocks, self._counts, scale, timed, keep, _MAX_HEAD)
        self._scores: dict[Settings, Doubles] = {}

    def figure(self, name: str, settings: Settings) -> dict[str, float]:
        return {name: float(self.ndcg(settings).mean())} if self._scores else {}

    def ndcg(self, settings: Settings) -> Doubles:
        judge = self._judge
        if len(judge.users) < _MIN_JUDGED:
            return np.empty(0)  # spares the fit
        if settings not in self._scores:
            ranker = self._blend.ranker(settings)
            lists = rank_unseen(ranker, self._split.train, judge.users, judge.times, TOP)
            self._scores[settings] = judge.ndcg(lists.items)
        return self._scores[settings]

    def fallback_ndcg(self, settings: Settings) -> Doubles:
        """How well the popular items alone serve everyone, newcomers too."""
        judge = self._judge_of_all
        if not len(self._split.train.items):
            return np.empty(0)
        popularity = self._blend.trend(settings.half_life).popularity
        top = np.append(np.argsort(-popularity, kind="stable"), [-1] * TOP)[:TOP]
        return judge.ndcg(np.tile(top, (len(judge.users), 1)))

    def rating_accuracy(self, settings: Settings) -> Doubles:
        """The mean squared error of predicted ratings, negated."""
        (train, test), times = self._split, self._split.request_times
        users = np.flatnonzero(test.lengths)
        if len(users) < _MIN_JUDGED:
            return np.empty(0)
        predictor = self._predictor._replace(agreement=settings.agreement)

        def accuracy(user: int) -> float:
            history, (_, items, values, _) = train.user(user), test.user(user)
            asked = self._scale, history, history, items.copy(), int(times[user])
            return -float(np.square(predictor.predict(*asked, explain=False)[0] - values).mean())

        return np.array([accuracy(user) for user in users[:: len(users) // _PREDICTED + 1]])

    @cached_property
    def _predictor(self) -> Predictor:
        return fit_predictor(self._blocks, self._counts, self._scale)


def _by_user(sample: Histories) -> Split:
    """Users who ever came back are cut there, and the others within their visit."""
    cuts = splits.returns(sample)
    return splits.cut_at(sample, np.where(cuts < sample.lengths, cuts, splits.last_fifths(sample)))


def _last_days(sample: Histories) -> Split:
    """The last 14 days, or as many more as hold enough users; never over a fifth of the ratings."""
    last_times = np.sort(sample.times[sample.starts[1:] - 1])
    end = int(last_times[-1]) + 1
    date = min(end - splits.CALENDAR_WINDOW, int(last_times[-_CALENDAR_USERS:][0]))
    date = max(date, int(np.quantile(sample.times, 0.8)))
    return splits.calendar(sample, date, end - date)


def _sampled(block: Histories, share: float) -> Histories:
    """About that share of the users, drawn by a hash of their ratings: the same in any blocks."""
    users = block.users
    marks = np.bincount(users, block.items + block.times % 1009, block.user_count)
    drawn = (marks * (np.sqrt(5) - 1) / 2 % 1 < share) & (block.lengths > 0)
    sample = block.where(drawn[users])
    return Histories.of(np.append(sample.starts[:-1][drawn], len(sample.items)), *sample[1:])
