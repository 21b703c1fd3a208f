"""Runs the protocol, and sums it up with bootstrap intervals over users."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.progress import progress
from nearkin.recommender.options import FitOptions
from nearkin_common.verdict import Estimate, Verdict, estimate, mean_of
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.evaluation.protocol import (
    Outcome,
    Round,
    compare,
    rounds,
    selected,
    training_mse,
)
from nearkin_recommender.training.fit import fit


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
    verdict: Verdict  # in nDCG, against the baseline that did best
    users: int  # who were scored; on the calendar split, once for each date
    settings: Sequence[Mapping[str, Any]]  # that training chose, for each date
    methods: Mapping[str, Figures]


@dataclass(frozen=True)
class Evaluation:
    source: str
    method: str
    splits: Mapping[str, SplitFigures]
    skipped: Sequence[str]  # splits that leave nobody to score
    others: Sequence[str]  # splits that the data allows, and that were not asked for
    training_mse: float | None  # the cosine method's, on the ratings it was trained on


def evaluate(dataset: Dataset, options: FitOptions, split: str = "auto") -> Evaluation:
    scale, possible = dataset.scale(options.liked), rounds(dataset)
    planned = selected(possible, split, scale)
    outcomes, settings = defaultdict(list), defaultdict(list)
    with progress("Evaluating", len(planned)) as advance:
        for each in planned:
            compared, model = compare(dataset, each, options)
            for name, by_method in compared.items():
                assert model
                outcomes[name].append(by_method)
                settings[name].append(model.parameters)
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
        skipped=[name for name in _names(planned) if name not in outcomes],
        others=[name for name in _names(possible) if name not in _names(planned)],
        training_mse=training_mse(fit(dataset, options)) if textbook else None,
    )


def _names(some: Sequence[Round]) -> list[str]:
    return [*dict.fromkeys(name for each in some for name in each.splits)]


def _pooled(
    dates: Sequence[Mapping[str, Outcome]], settings: Sequence[Mapping[str, Any]]
) -> SplitFigures:
    ndcg = {
        name: np.concatenate([date[name].ndcg for date in dates])
        for name in dates[0]
        if all(name in date for date in dates)
    }
    method, *baselines = ndcg
    users = np.concatenate([date[method].users for date in dates])
    verdicts = {name: Verdict.of(name, ndcg[method] - ndcg[name], users) for name in baselines}
    methods = {}
    for name in ndcg:
        outcomes = [date[name] for date in dates]
        parts = [outcome.errors for outcome in outcomes if outcome.errors is not None]
        errors = np.concatenate(parts) if parts else None
        methods[name] = Figures(
            ndcg=mean_of(ndcg[name], users),
            lead=None if name == method else verdicts[name].lead,
            recall=mean_of(np.concatenate([outcome.recall for outcome in outcomes]), users),
            coverage=float(np.mean([outcome.coverage for outcome in outcomes])),
            rmse=None if errors is None else estimate(errors, lambda e: (e[1] / e[0]) ** 0.5),
            mae=None if errors is None else estimate(errors, lambda e: e[2] / e[0]),
        )
    closest = min(verdicts.values(), key=lambda verdict: verdict.lead.value)
    return SplitFigures(closest, len(users), settings, methods)
