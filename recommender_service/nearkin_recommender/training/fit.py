"""From a data set to a model."""

from dataclasses import asdict
from functools import partial

import numpy as np

from nearkin.progress import progress
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import Ints, starts_of
from nearkin_recommender.data.catalog import Catalog
from nearkin_recommender.data.dataset import Dataset, by_popularity
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.users import Users
from nearkin_recommender.live.changes import Included
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.precomputed import precompute
from nearkin_recommender.pipeline.retrieve import Lists, Retriever
from nearkin_recommender.scorers.base import Settings, TrainingSet
from nearkin_recommender.scorers.item_knn import plain_similar_items, similar_items
from nearkin_recommender.scorers.rating import RatingPredictor
from nearkin_recommender.training.tuning import tune

_NEED_TIMES = {"visit_share", "return_share", "half_life", "trend"}


def fit(dataset: Dataset, options: FitOptions, included: Included | None = None) -> Model:
    scale = dataset.scale(options.liked)
    blocks, order, counts = by_popularity(dataset.blocks, len(dataset.catalog))
    training_set = partial(TrainingSet, blocks, counts, scale, dataset.timed)
    is_blend = options.method == "blend"
    settings = Settings(options.neighbor_count(), **options.fixed_settings())
    figures: dict[str, float] = {}
    if is_blend and options.tune:
        settings, figures = tune(training_set(), settings, options.fixed_settings())

    data = training_set()
    retriever = Retriever.fit(options.method, data, settings)
    similar = (
        data.once(similar_items) if is_blend else data.once(plain_similar_items, settings.neighbors)
    )
    data = training_set()  # frees the Gram matrices
    predictor = RatingPredictor.fit(data, settings) if is_blend and scale.is_rated else None
    with progress("Ranking for every user"):
        top_n = Lists(*blocks.map(partial(precompute, retriever)).joined())

    parameters = {"method": options.method, "neighbors": settings.neighbors or "all"}
    if is_blend:
        idle = (set() if data.timed else _NEED_TIMES) | (set() if predictor else {"agreement"})
        parameters |= {name: value for name, value in asdict(settings).items() if name not in idle}
    return Model(
        source=dataset.description.source,
        parameters=parameters,
        scale=scale,
        aggregation=dataset.description.aggregation,
        catalog=Catalog.of(
            [dataset.catalog.ids[i] for i in order], dataset.description.items, counts
        ),
        users=_users(dataset, order),
        included=included or Included(),
        scorers=retriever.scorers,
        popularity=retriever.popularity,
        similar=similar,
        top_n=top_n,
        predictor=predictor,
        evaluation=figures,
    )


def _users(dataset: Dataset, order: Ints) -> Users:
    """With the catalog's items numbered as in `order`."""
    others = len(order) + np.arange(len(dataset.other_item_ids))
    numbers = np.append(np.argsort(order), others).astype(np.int32)
    sizes, *columns = dataset.events.map(
        lambda block: (np.diff(block.starts), *block.renumbered(numbers)[1:])
    ).joined()
    (lengths,) = dataset.blocks.map(lambda block: (block.lengths,)).joined()
    events = Events.of(starts_of(sizes), *columns)
    return Users(dataset.user_ids, events, lengths, dataset.other_item_ids)
