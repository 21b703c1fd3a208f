"""The evaluation protocol: cut the data, train as `train` would, and ask the code that serves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import Doubles, Ints
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.fallback import popular_lists
from nearkin_recommender.pipeline.predict import predict
from nearkin_recommender.pipeline.query import Query
from nearkin_recommender.pipeline.recommender import Recommender
from nearkin_recommender.pipeline.retrieve import LATER
from nearkin_recommender.training import holdout
from nearkin_recommender.training.fit import fit
from nearkin_recommender.training.holdout import TOP, Evaluator, Split

SAME_VISIT, RETURNING, CALENDAR, RANDOM = "same visit", "returning", "calendar", "random"
POPULARITY, RECENT_POPULARITY = "popularity", "recent popularity"

_CALENDAR_SHARES = (0.7, 0.8, 0.9)  # of the ratings that lie before each date


class Outcome(NamedTuple):
    """How one method did on one split."""

    ndcg: Doubles  # of each scored user
    recall: Doubles
    coverage: float  # the share of training's items that are in some list
    errors: Doubles | None  # [users with test ratings, 3]: see `rating_errors`


def named_splits(dataset: Dataset) -> Iterator[tuple[str, Split]]:
    """The calendar split comes once for each of its dates."""
    histories = Histories.stacked(dataset.blocks.collect())
    if not dataset.timed:
        yield RANDOM, holdout.at_random(histories)
        return
    yield SAME_VISIT, holdout.same_visit(histories)
    yield RETURNING, holdout.returning(histories)
    for date in np.unique(np.quantile(histories.times, _CALENDAR_SHARES, method="higher")):
        yield CALENDAR, holdout.calendar(histories, date)


def fit_on(dataset: Dataset, split: Split, options: FitOptions) -> Model:
    """The model that `train` would make of the training part, choice of settings included."""
    return fit(dataset.with_histories(split.train), options)


def compare(
    dataset: Dataset, split: Split, evaluator: Evaluator, options: FitOptions
) -> tuple[dict[str, Outcome], Model]:
    """The outcomes of the method and then of the baselines, by name; and the method's model."""
    known = np.count_nonzero(np.bincount(split.train.items))

    def outcome(lists: Ints, errors: Doubles | None = None) -> Outcome:
        covered = np.count_nonzero(np.isin(np.unique(lists), split.train.items))
        return Outcome(
            evaluator.ndcg(lists), evaluator.recall(lists), float(covered / known), errors
        )

    def served(model: Model) -> Outcome:
        recommender = Recommender(model)
        numbers = model.catalog.ids.encode(dataset.catalog.ids)
        lists = np.append(np.argsort(numbers), -1)[served_lists(recommender, evaluator)]
        if not model.scale.is_rated:
            return outcome(lists)
        test = split.test.renumbered(numbers)
        return outcome(lists, rating_errors(recommender, test, split.request_times))

    model = fit_on(dataset, split, options)
    outcomes = {str(options.method): served(model)}
    if options.method != "cosine":
        textbook = FitOptions(method="cosine", liked=options.liked)
        outcomes["cosine"] = served(fit_on(dataset, split, textbook))

    train, size = split.train, len(dataset.catalog.ids)
    counts = np.bincount(train.items, minlength=size)
    popularities = {POPULARITY: counts.astype(np.float64)}
    if dataset.timed:
        recent = train.items[train.times > train.times.max() - holdout.CALENDAR_WINDOW]
        ties = counts / (counts.max() + 1)
        popularities[RECENT_POPULARITY] = np.bincount(recent, minlength=size) + ties
    for name, popularity in popularities.items():
        scores, histories = popularity.astype(np.float32), train.take(evaluator.users)
        outcomes[name] = outcome(popular_lists(scores, histories, TOP))
    return outcomes, model


def served_lists(recommender: Recommender, evaluator: Evaluator) -> Ints:
    """Each scored user's list, asked for at the time of their first test rating."""
    lists = np.full((len(evaluator.users), TOP), -1, np.int32)
    for row, (user, at) in enumerate(
        zip(evaluator.users.tolist(), evaluator.times.tolist(), strict=True)
    ):
        (picks,) = recommender.recommend([recommender.model.users.ids[user]], Query(TOP, at))
        lists[row, : len(picks.items)] = picks.items
    return lists


def rating_errors(recommender: Recommender, truth: Histories, times: np.ndarray) -> Doubles:
    """For each user with ratings in `truth`: their number, and the squared and absolute errors."""
    users = np.flatnonzero(truth.lengths)
    sums = np.empty((len(users), 3))
    for row, user in enumerate(users.tolist()):
        user_id, at, rated = recommender.model.users.ids[user], int(times[user]), truth.user(user)
        context = recommender.context(user_id, Query(0, at))
        errors = predict(recommender.model, context, rated.items.tolist())[0] - rated.values
        sums[row] = len(errors), np.square(errors).sum(), np.abs(errors).sum()
    return sums


def training_mse(model: Model) -> float:
    """The textbook's figure: the mean squared error on the very ratings that it was trained on."""
    histories = model.aggregation.histories(model.users.events)
    times = np.full(histories.user_count, LATER)
    count, squares, _ = rating_errors(Recommender(model), histories, times).sum(axis=0)
    return float(squares / count)
