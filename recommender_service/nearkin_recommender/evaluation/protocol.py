"""The evaluation protocol: cut the data, train as `train` would, and ask the code that serves."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import Habits
from nearkin_recommender.evaluation.baselines import Baselines
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.predict import predict
from nearkin_recommender.pipeline.query import Query
from nearkin_recommender.pipeline.recommender import Recommender
from nearkin_recommender.pipeline.retrieve import LATER
from nearkin_recommender.training import holdout
from nearkin_recommender.training.fit import fit
from nearkin_recommender.training.holdout import TOP, Evaluator, Split

SAME_VISIT, RETURNING, CALENDAR, RANDOM = "same visit", "returning", "calendar", "random"
NEXT_ITEM, NEXT_ORDER, CART = "next item", "next order", "cart"

_CALENDAR_SHARES = (0.7, 0.8, 0.9)  # of the events that lie before each date
_CALENDAR_LISTS = 200  # with fewer, its interval is wider than most leads


class Round(NamedTuple):
    """One training, and the tasks that test it."""

    train: Events
    splits: Mapping[str, Split]

    @classmethod
    def of(cls, name: str, split: Split) -> Self:
        return cls(split.train, {name: split})

    @classmethod
    def at_date(cls, events: Events, date: int, has_orders: bool) -> Self:
        days = holdout.calendar(events, date)
        shop = (
            {NEXT_ORDER: holdout.next_order(days), CART: holdout.carts(days.test)}
            if has_orders
            else {}
        )
        return cls(days.train, {**shop, CALENDAR: days})


class Outcome(NamedTuple):
    """How one method did on one split."""

    users: Longs  # who were scored
    ndcg: Doubles
    recall: Doubles
    coverage: float  # the share of training's items that are in some list
    errors: Doubles | None  # [users with test ratings, 3]: see `rating_errors`


def rounds(dataset: Dataset) -> list[Round]:
    """The calendar's come last, by date. Only they are fit for orders, as they part none."""
    timelines = dataset.timelines()
    events = Events.stacked(timelines.collect())
    if not dataset.timed:
        return [Round.of(RANDOM, holdout.at_random(events))]
    has_orders = Habits.of(timelines, dataset.description.aggregation).orders
    cuts = {
        SAME_VISIT: holdout.same_visit,
        RETURNING: holdout.returning,
        NEXT_ITEM: holdout.next_item,
    }
    dates = np.unique(np.quantile(events.times, _CALENDAR_SHARES, method="higher"))
    return [
        *(Round.of(name, cut(events)) for name, cut in cuts.items() if not has_orders),
        *(Round.at_date(events, date, has_orders) for date in dates),
    ]


def selected(possible: list[Round], split: str, scale: Scale) -> list[Round]:
    """The rounds that the option `split` asks for. Each costs a whole training.

    "auto" takes the calendar, which is nearest to production, unless it has too few users to score.
    """
    names = {split.replace("-", " ")}
    if split == "auto":
        dates = [each.splits[CALENDAR] for each in possible if CALENDAR in each.splits]
        lists = sum(len(Evaluator(date, scale).users) for date in dates)
        is_enough = lists >= _CALENDAR_LISTS or len(dates) == len(possible)
        names = {CALENDAR, RANDOM} if is_enough else {SAME_VISIT, RETURNING, RANDOM}
    chosen = [each for each in possible if split == "all" or names & each.splits.keys()]
    if not chosen:
        why = "it has no times" if RANDOM in possible[0].splits else "that would part its orders"
        raise InvalidInput(f"this data cannot have --split {split}, as {why}")
    return chosen


def compare(
    dataset: Dataset, each: Round, options: FitOptions
) -> tuple[dict[str, dict[str, Outcome]], Model | None]:
    """For each task that has users to score, the outcomes of the method and then of the baselines;
    and the model that `train` would make of the training part."""
    scale, train = dataset.scale(options.liked), each.train
    evaluators = {
        name: Evaluator(split, scale, trained=train) for name, split in each.splits.items()
    }
    evaluators = {name: evaluator for name, evaluator in evaluators.items() if len(evaluator.users)}
    if not evaluators:
        return {}, None
    dataset = dataset.with_events(train)
    model = fit(dataset, options)
    models = {str(options.method): model}
    if options.method != "cosine":
        models["cosine"] = fit(dataset, FitOptions(method="cosine", liked=options.liked))
    baselines, trained = Baselines(dataset, train, model.habits), np.unique(train.items)

    def outcomes(name: str, evaluator: Evaluator) -> Iterator[tuple[str, Outcome]]:
        def outcome(lists: Ints, errors: Doubles | None = None) -> Outcome:
            coverage = float(np.isin(trained, lists).mean())
            scores = evaluator.ndcg(lists), evaluator.recall(lists)
            return Outcome(evaluator.users, *scores, coverage, errors)

        split = each.splits[name]
        for method, fitted in models.items():
            recommender, numbers = (
                Recommender(fitted),
                fitted.catalog.ids.encode(dataset.catalog.ids),
            )
            carts = split.train.renumbered(numbers) if name == CART else None
            lists = served_lists(recommender, evaluator, model.habits.repeats, carts)
            errors = None
            if scale.is_rated:
                errors = rating_errors(
                    recommender, split.test.renumbered(numbers), split.request_times
                )
            yield method, outcome(np.append(np.argsort(numbers), -1)[lists], errors)
        known = split.train.take(evaluator.users)
        for method, lists in baselines.lists(known, name == CART).items():
            yield method, outcome(lists)

    return {name: dict(outcomes(name, evaluator)) for name, evaluator in evaluators.items()}, model


def served_lists(
    recommender: Recommender,
    evaluator: Evaluator,
    allow_seen: bool = False,
    carts: Events | None = None,
) -> Ints:
    """Each scored user's list, or each cart's, asked for at the time of the first test event."""
    lists = np.full((len(evaluator.users), TOP), -1, np.int32)
    for row, (user, at) in enumerate(
        zip(evaluator.users.tolist(), evaluator.times.tolist(), strict=True)
    ):
        query = Query(
            TOP, at, allow_seen=allow_seen, cart=carts.user(user).items.tolist() if carts else ()
        )
        (picks,) = recommender.recommend(
            ["" if carts else recommender.model.users.ids[user]], query
        )
        lists[row, : len(picks.items)] = picks.items
    return lists


def rating_errors(recommender: Recommender, truth: Histories | Events, times: Longs) -> Doubles:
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
