"""Learns what cannot be fitted directly, on validation data: the settings, the weights of event
types, and the rankers' networks.

Users' last events validate most of it. The last days of the whole data validate the trend, because
only there is nobody's future known. A setting moves from its default, and a ranker is used, only
for a gain that stands out from the noise.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.progress import note, progress
from nearkin.recommender.options import FitOptions, Method
from nearkin_common.arrays import Doubles
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.pipeline.placements import Placements
from nearkin_recommender.pipeline.retrieve import Retriever
from nearkin_recommender.ranker.network import Network
from nearkin_recommender.ranker.tables import RankerTables
from nearkin_recommender.scorers.base import Settings
from nearkin_recommender.scorers.basket import Basket
from nearkin_recommender.scorers.item_knn import similar_items
from nearkin_recommender.training import holdout
from nearkin_recommender.training.rankers import Learned, learn
from nearkin_recommender.training.trial import MIN_USERS, Trial, sample_of

_STANDARD_ERRORS = 1.0  # by which a gain must exceed 0
_CART_DRAWS = 5  # examples from each order

Change = dict[str, Any]  # some settings' new values

_RIDGES = [{"ridge": r, "ridge_slope": s} for r, s in [(30.0, 2.0), (400.0, 0.5), (100.0, 5.0)]]
_DAMPINGS = [{"damping": damping} for damping in (0.0, 0.1, 0.2, 0.35)]
_SHARES = (0.0, 0.15, 0.3, 0.5, 0.75, 0.9)
_REPEAT_SHARES = [{"repeat_share": share} for share in (0.25, 1.0, 4.0, 16.0)]
_HALF_LIVES = [{"half_life": share} for share in (0.003, 0.01, 0.03, 0.1, 0.3)]
_POPULAR_SHARES = (0.0, 0.25, 0.5, 1.0, 2.0)
_AGREEMENTS = [{"agreement": factor} for factor in (0.3, 3.0, 10.0, 40.0)]
_TRENDS = [{"trend": t, "popular_share": p} for t in (0.0, 0.5, 1.0) for p in _POPULAR_SHARES]
_WEIGHT_FACTORS = (0.25, 4.0)  # for the types of event that fall short of a purchase


@dataclass(frozen=True)
class Tuned:
    settings: Settings
    weights: Mapping[str, float]  # of the types of event
    networks: Mapping[str, Network] = field(default_factory=dict)  # for "home" and "cart"
    figures: Mapping[str, float] = field(default_factory=dict)


@progress("Choosing settings")
def tune(data: TrainingSet, settings: Settings, options: FitOptions) -> Tuned:
    """What `options` fix is left as it is."""
    sample, choose = sample_of(data), partial(_choose, fixed=options.fixed_settings())
    trial = Trial.by_user(data, sample)
    if not trial.is_large_enough:
        return Tuned(settings, data.aggregation.weights)
    if data.habits.tallied:
        settings = choose(settings, _REPEAT_SHARES, trial.ndcg)
    if data.habits.views:
        trial = _with_best_weights(data, sample, trial, settings, options.event_weights())
        data = data.with_weights(trial.data.aggregation.weights)
    shares = [[{name: share} for share in _SHARES] for name in ("visit_share", "return_share")]
    popular = [[{"popular_share": share} for share in _POPULAR_SHARES]]
    for changes in [*shares, _RIDGES, _DAMPINGS] if data.timed else [_DAMPINGS, _RIDGES, *popular]:
        settings = choose(settings, changes, trial.ndcg)
    figures = {"validation nDCG@10": float(trial.ndcg(settings).mean())}
    if data.scale.is_rated:
        settings = choose(settings, _AGREEMENTS, trial.rating_accuracy)

    networks = {}
    for placement, learned in _rankers(trial, settings).items() if options.ranker else ():
        if learned and _is_better(placement, learned):
            networks[placement] = learned.network
    del trial

    if data.timed:
        days = Trial.last_days(data, sample)
        settings = choose(settings, _HALF_LIVES, days.fallback_ndcg)
        if "home" not in networks:  # a ranker has learned how much the trend counts
            settings = choose(settings, _TRENDS, days.ndcg)
    return Tuned(settings, data.aggregation.weights, networks, figures)


def validate(data: TrainingSet, method: Method, settings: Settings) -> Doubles:
    """Each validation user's nDCG@10 of the first stage, or nothing if there are too few."""
    with progress("Validating"):
        return Trial.by_user(data, sample_of(data), method).ndcg(settings)


@progress("Training the ranker")
def _rankers(trial: Trial, settings: Settings) -> dict[str, Learned | None]:
    data, split = trial.data, trial.split
    retriever, basket = Retriever.fit("blend", data, settings), Basket.fit(data, settings)
    similar, tables = data.once(similar_items), RankerTables.fit(data, LocalBlocks(split))
    home, _, cart = Placements.of(
        retriever.scorers, basket, retriever.popularity, similar, tables, {}
    )
    learned = {"home": learn(home, data, split, data.habits.repeats)}
    if basket:
        carts = holdout.carts(split.test, draws=_CART_DRAWS)
        learned["cart"] = learn(cart, data, carts, False, _CART_DRAWS)
    return learned


def _is_better(placement: str, learned: Learned) -> bool:
    better = _sure_gain(learned.ndcg - learned.first_ndcg) > 0
    note(
        f"the learned ranker is {'used' if better else 'not used'} for "
        f"{'carts' if placement == 'cart' else 'the home page'}: its validation nDCG@10 is "
        f"{learned.ndcg.mean():.3f}, and the first stage's {learned.first_ndcg.mean():.3f}"
    )
    return better


def _with_best_weights(
    data: TrainingSet, sample: Events, trial: Trial, settings: Settings, fixed: Mapping[str, float]
) -> Trial:
    """The trial whose weights of views and the like predict purchases best."""
    weights = data.aggregation.weights
    free = [name for name, weight in weights.items() if abs(weight) < 1 and name not in fixed]
    best, best_gain = trial, 0.0
    for factor in _WEIGHT_FACTORS if free else ():
        changed = {name: float(np.clip(weights[name] * factor, -1, 1)) for name in free}
        other = Trial.by_user(data.with_weights({**weights, **changed}), sample)
        if (gain := _sure_gain(other.ndcg(settings) - trial.ndcg(settings))) > best_gain:
            best, best_gain = other, gain
    return best


def _choose(
    settings: Settings,
    changes: Iterable[Change],
    score: Callable[[Settings], Doubles],
    fixed: Mapping[str, float],
) -> Settings:
    """`settings` with the change whose sure gain is highest, if any has one."""
    candidates = dict.fromkeys(replace(settings, **{**change, **fixed}) for change in changes)
    candidates.pop(settings, None)
    if not candidates or len(before := score(settings)) < MIN_USERS:
        return settings
    gains = {settings: 0.0} | {each: _sure_gain(score(each) - before) for each in candidates}
    return max(gains, key=gains.__getitem__)


def _sure_gain(gains: Doubles) -> float:
    """The mean of users' gains, less its standard errors."""
    return float(gains.mean() - _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
