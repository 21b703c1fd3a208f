"""From a data set to a model."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from nearkin.progress import progress
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import Ints, starts_of
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.training_set import Habits, TrainingSet
from nearkin_recommender.data.users import Users
from nearkin_recommender.live.changes import Included
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.precomputed import precompute
from nearkin_recommender.pipeline.retrieve import Lists, Retriever
from nearkin_recommender.ranker.tables import RankerTables
from nearkin_recommender.scorers.base import Settings
from nearkin_recommender.scorers.basket import Basket
from nearkin_recommender.scorers.content import item_features
from nearkin_recommender.scorers.item_knn import plain_similar_items, similar_items
from nearkin_recommender.scorers.rating import RatingPredictor
from nearkin_recommender.training.tuning import Tuned, tune

_NEED_TIMES = {"visit_share", "return_share", "half_life", "trend"}


def fit(
    dataset: Dataset,
    options: FitOptions,
    included: Included | None = None,
    like: Model | None = None,
) -> Model:
    """With `like`, a model of much the same data, what that has learned by tuning is kept."""
    is_blend = options.method == "blend"
    data = _training_set(dataset, options)
    settings = Settings(options.neighbor_count(), **options.fixed_settings())
    tuned = Tuned(settings, data.aggregation.weights)
    if like and _suits(like, data):
        tuned = Tuned(like.settings, like.aggregation.weights, like.networks, like.evaluation)
    elif is_blend and options.tune:
        tuned = tune(data, settings, options)
    if tuned.weights != data.aggregation.weights:
        dataset = dataset.with_weights(tuned.weights)
        data = _training_set(dataset, options)

    settings, scale = tuned.settings, data.scale
    retriever = Retriever.fit(options.method, data, settings)
    similar = (
        data.once(similar_items) if is_blend else data.once(plain_similar_items, settings.neighbors)
    )
    basket = Basket.fit(data, settings)
    ranker_tables = RankerTables.fit(data, data.events) if tuned.networks else None
    data.forget_fits()
    model = Model(
        source=dataset.description.source,
        parameters=_parameters(options, data, tuned),
        settings=settings,
        scale=scale,
        aggregation=data.aggregation,
        catalog=dataset.catalog.reordered(data.order, data.counts),
        users=_users(dataset, data.order),
        included=included or Included(),
        scorers=retriever.scorers,
        basket=basket,
        popularity=retriever.popularity,
        habits=data.habits,
        similar=similar,
        ranker_tables=ranker_tables,
        networks=tuned.networks,
        top_n=Lists.blank(0, 0),
        predictor=RatingPredictor.fit(data, settings) if is_blend and scale.is_rated else None,
        evaluation=tuned.figures,
    )
    with progress("Ranking for every user"):
        histories = data.events.map(
            partial(data.aggregation.histories, tallied=data.habits.tallied)
        )
        top_n = Lists(
            *histories.map(partial(precompute, model.placements.home, data.habits.repeats)).joined()
        )
    return replace(model, top_n=top_n)


def _training_set(dataset: Dataset, options: FitOptions) -> TrainingSet:
    events, aggregation = dataset.timelines(), dataset.description.aggregation
    basics = events, len(dataset.catalog), dataset.scale(options.liked), aggregation
    if options.method != "blend":
        return TrainingSet.of(*basics)
    content = item_features(dataset.catalog)
    habits = Habits.of(events, aggregation)
    return TrainingSet.of(*basics, habits, content if len(content.columns) else None)


def _suits(model: Model, data: TrainingSet) -> bool:
    """Whether `data` gives the features that the networks of `model` take, if it has any."""
    if not model.ranker_tables:
        return True
    tables = model.ranker_tables.tables
    tuned_for = model.habits, "next" in tables, "content" in tables
    return tuned_for == (data.habits, data.timed, bool(data.content))


def _parameters(options: FitOptions, data: TrainingSet, tuned: Tuned) -> dict[str, object]:
    """The settings that have a say."""
    shown: dict[str, object] = {
        "method": options.method,
        "neighbors": tuned.settings.neighbors or "all",
    }
    if options.method == "blend":
        idle = set() if data.timed else set(_NEED_TIMES)
        idle |= {"agreement"} if not data.scale.is_rated else set()
        idle |= {"repeat_share"} if not data.habits.tallied else set()
        shown |= {name: value for name, value in asdict(tuned.settings).items() if name not in idle}
        shown["ranker"] = " and ".join(tuned.networks) or "none"
    if data.habits.repeats:
        shown["repeats"] = "included"
    if data.habits.views:
        shown |= {f"{name} weight": weight for name, weight in tuned.weights.items()}
    return shown


def _users(dataset: Dataset, order: Ints) -> Users:
    """With the catalog's items numbered as in `order`."""
    others = len(order) + np.arange(len(dataset.other_item_ids))
    numbers = np.append(np.argsort(order), others).astype(np.int32)
    sizes, *columns = dataset.events.map(
        lambda block: (block.lengths, *block.renumbered(numbers)[1:])
    ).joined()
    (lengths,) = dataset.blocks.map(lambda block: (block.lengths,)).joined()
    events = Events.of(starts_of(sizes), *columns)
    return Users(dataset.user_ids, events, lengths, dataset.other_item_ids)
