"""Runs the protocol, and sums it up with bootstrap intervals over users."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import bootstrap

from nearkin.errors import InvalidInput
from nearkin.progress import progress
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import Doubles, Longs
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.evaluation.protocol import CALENDAR, Outcome, compare, rounds, training_mse
from nearkin_recommender.training.fit import fit

_RESAMPLES = 1_000


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Figures:
    ndcg: Estimate
    lead: Estimate | None  # for a baseline: the evaluated method's nDCG less its own, user by user
    recall: Estimate
    coverage: float
    rmse: Estimate | None
    mae: Estimate | None


@dataclass(frozen=True)
class SplitFigures:
    users: int  # who were scored; on the calendar split, once for each date
    settings: Sequence[Mapping[str, Any]]  # that training chose, for each date
    methods: Mapping[str, Figures]


@dataclass(frozen=True)
class Evaluation:
    source: str
    method: str
    splits: Mapping[str, SplitFigures]
    skipped: Sequence[str]  # splits that leave nobody to score
    training_mse: float | None  # the cosine method's, on the ratings it was trained on


def evaluate(dataset: Dataset, options: FitOptions) -> Evaluation:
    scale = dataset.scale(options.liked)
    outcomes, settings, planned = defaultdict(list), defaultdict(list), rounds(dataset)
    names = [name for each in planned for name in each.splits]
    earlier = None  # a later date's data holds this model's, so it may take over the tuning
    with progress("Evaluating", len(planned)) as advance:
        for each in planned:
            compared, model = compare(dataset, each, options, earlier)
            for name, by_method in compared.items():
                assert model
                outcomes[name].append(by_method)
                settings[name].append(model.parameters)
            earlier = (model or earlier) if CALENDAR in each.splits else None
            del model
            advance(1)
    textbook = options.method == "cosine" and scale.is_rated
    if not outcomes and not textbook:
        raise InvalidInput(
            f"{dataset.description.source} is too small to evaluate: it needs users with five or "
            "more ratings, and a liked one among those held out",
            reason="TOO_FEW_RATINGS",
        )
    return Evaluation(
        source=dataset.description.source,
        method=str(options.method),
        splits={name: _pooled(outcomes[name], settings[name]) for name in outcomes},
        skipped=[name for name in dict.fromkeys(names) if name not in outcomes],
        training_mse=training_mse(fit(dataset, options)) if textbook else None,
    )


def estimate(rows: Doubles, figure: Callable[[Doubles], float] = float) -> Estimate:
    """`figure` of the mean of `rows`, which are one a user."""

    def statistic(users: Longs) -> float:
        return float(figure(rows[users].mean(axis=0)))

    users = np.arange(len(rows))
    value = statistic(users)
    if len(rows) < 2:
        return Estimate(value, value, value)
    low, high = bootstrap(
        (users,), statistic, n_resamples=_RESAMPLES, batch=10, method="percentile", rng=0
    ).confidence_interval
    return Estimate(value, float(low), float(high))


def _pooled(
    dates: Sequence[Mapping[str, Outcome]], settings: Sequence[Mapping[str, Any]]
) -> SplitFigures:
    ndcg = {
        name: np.concatenate([date[name].ndcg for date in dates])
        for name in dates[0]
        if all(name in date for date in dates)
    }
    own, *_ = ndcg.values()
    methods = {}
    for name in ndcg:
        outcomes = [date[name] for date in dates]
        parts = [outcome.errors for outcome in outcomes if outcome.errors is not None]
        errors = np.concatenate(parts) if parts else None
        methods[name] = Figures(
            ndcg=estimate(ndcg[name]),
            lead=None if ndcg[name] is own else estimate(own - ndcg[name]),
            recall=estimate(np.concatenate([outcome.recall for outcome in outcomes])),
            coverage=float(np.mean([outcome.coverage for outcome in outcomes])),
            rmse=None if errors is None else estimate(errors, lambda e: (e[1] / e[0]) ** 0.5),
            mae=None if errors is None else estimate(errors, lambda e: e[2] / e[0]),
        )
    return SplitFigures(len(own), settings, methods)
