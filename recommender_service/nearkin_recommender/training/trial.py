"""A validation split of the training data, on which settings and rankers are tried."""

from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from nearkin.recommender.options import Method
from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.pipeline.fallback import popular_lists
from nearkin_recommender.pipeline.rank import Ranking
from nearkin_recommender.pipeline.retrieve import Retriever
from nearkin_recommender.scorers.base import Settings
from nearkin_recommender.scorers.popularity import Popularity
from nearkin_recommender.scorers.rating import RatingPredictor
from nearkin_recommender.training import holdout
from nearkin_recommender.training.holdout import TOP, Evaluator, Split

MIN_USERS, _MAX_USERS = 30, 3_000  # whose lists are scored

_SAMPLE_EVENTS = 1_500_000
_MAX_HEAD = 6_000
_PREDICTED = 700  # users at most, whose ratings are predicted
_CALENDAR_USERS = 150  # the last days are stretched until they hold this many users
_LAST_ORDERS = 0.15  # the share of a shop's events that is held out


class Trial:
    """It scores settings for each user, and higher is better."""

    def __init__(self, whole: TrainingSet, split: Split, method: Method = "blend") -> None:
        self._method = method
        self.data = replace(whole.with_events(LocalBlocks([split.train])), max_head=_MAX_HEAD)
        test = split.test.renumbered(np.argsort(self.data.order).astype(np.int32))
        self.split = split = Split(self.data.events.collect()[0], test)
        self.evaluator = Evaluator(split, whole.scale, most=_MAX_USERS)
        self.histories = self.data.histories(split.train.take(self.evaluator.users))
        self._scores: dict[Settings, Doubles] = {}

    @classmethod
    def by_user(cls, data: TrainingSet, sample: Events, method: Method = "blend") -> Self:
        """Users who ever came back are cut there, and the others within their visit. A shop's are
        all cut at one date, which keeps orders whole."""
        if not data.timed:
            return cls(data, holdout.at_random(sample), method)
        if data.habits.orders:
            date = int(np.quantile(sample.times, 1 - _LAST_ORDERS, method="higher"))
            return cls(data, Split.holding_out(sample, sample.times >= date), method)
        cuts = holdout.returns(sample)
        in_visit = np.minimum(holdout.last_fifths(sample), holdout.last_items(sample))
        cuts = np.where(cuts < sample.lengths, cuts, in_visit)
        return cls(data, holdout.cut_at(sample, cuts), method)

    @classmethod
    def last_days(cls, data: TrainingSet, sample: Events) -> Self:
        """The last 14 days, or as many more as hold enough users; at most a fifth of the events."""
        last_times = np.sort(sample.times[sample.starts[1:] - 1])
        end = int(last_times[-1]) + 1
        date = min(end - holdout.CALENDAR_WINDOW, int(last_times[-_CALENDAR_USERS:][0]))
        date = max(date, int(np.quantile(sample.times, 0.8)))
        return cls(data, holdout.calendar(sample, date, end - date))

    @property
    def is_large_enough(self) -> bool:
        return len(self.evaluator.users) >= MIN_USERS and bool(self.data.counts.any())

    def ndcg(self, settings: Settings) -> Doubles:
        """Of the first stage."""
        if not self.is_large_enough:
            return np.empty(0)  # spares the fit
        if settings not in self._scores:
            ranking = Ranking(Retriever.fit(self._method, self.data, settings))
            lists = top_lists(
                ranking, self.histories, self.evaluator.times, self.data.habits.repeats
            )
            self._scores[settings] = self.evaluator.ndcg(lists)
        return self._scores[settings]

    def fallback_ndcg(self, settings: Settings) -> Doubles:
        """How well the popular items alone serve everyone, newcomers too."""
        if not self.data.counts.any():
            return np.empty(0)
        evaluator = Evaluator(self.split, self.data.scale, newcomers=True)
        popularity = Popularity.fit(self.data, settings).scores
        top = np.append(np.argsort(-popularity, kind="stable"), [-1] * TOP)[:TOP]
        return evaluator.ndcg(np.tile(top, (len(evaluator.users), 1)))

    def rating_accuracy(self, settings: Settings) -> Doubles:
        """The mean squared error of predicted ratings, negated."""
        (train,), test, times = (
            self.data.blocks.collect(),
            self.split.test,
            self.split.request_times,
        )
        users = np.flatnonzero(test.lengths)
        if len(users) < MIN_USERS:
            return np.empty(0)
        predictor = RatingPredictor.fit(self.data, settings)

        def accuracy(user: int) -> float:
            history, (_, items, values, *_) = train.user(user), test.user(user)
            ratings, _ = predictor.predict(history, history, items.copy(), int(times[user]), False)
            return -float(np.square(ratings - values).mean())

        return np.array([accuracy(user) for user in users[:: len(users) // _PREDICTED + 1]])


def top_lists(ranking: Ranking, histories: Histories, times: Longs, allow_seen: bool) -> Ints:
    """[users, TOP]: the items that users would be served, with no filters."""
    retriever = ranking.retriever
    lists = ranking.lists(histories, times, retriever.everything, allow_seen, TOP).items
    if len(empty := np.flatnonzero(lists[:, 0] < 0)):
        lists[empty] = popular_lists(
            retriever.popularity.scores, histories.take(empty), allow_seen, TOP
        )
    return lists


def sample_of(data: TrainingSet) -> Events:
    """The events of so many users that a trial stays quick."""
    share = _SAMPLE_EVENTS / data.events.sum(lambda block: len(block.items))
    return Events.stacked(data.events.map(partial(_sampled, share=share)).collect())


def _sampled(block: Events, share: float) -> Events:
    """About that share of the users, drawn by a hash of their events: the same in any blocks."""
    marks = np.bincount(block.users, block.items + block.times % 1009, block.user_count)
    drawn = (marks * (np.sqrt(5) - 1) / 2 % 1 < share) & (block.lengths > 0)
    return block.take(np.flatnonzero(drawn))
