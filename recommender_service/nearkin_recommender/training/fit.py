"""From a data set to a model."""

from dataclasses import asdict
from functools import partial

from nearkin.progress import progress
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import starts_of
from nearkin_recommender.data.dataset import Dataset, by_popularity
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.precomputed import precompute
from nearkin_recommender.pipeline.retrieve import Lists, Retriever
from nearkin_recommender.scorers.base import Settings, TrainingSet
from nearkin_recommender.scorers.item_knn import plain_similar_items, similar_items
from nearkin_recommender.scorers.rating import RatingPredictor
from nearkin_recommender.training.tuning import tune

_NEED_TIMES = {"visit_share", "return_share", "half_life", "trend"}


def fit(dataset: Dataset, options: FitOptions) -> Model:
    scale = Scale.fit(dataset.blocks, dataset.feedback, options.liked)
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
    lengths, *columns = blocks.map(lambda block: (block.lengths, *block[1:])).joined()

    parameters = {"method": options.method, "neighbors": settings.neighbors or "all"}
    if is_blend:
        idle = (set() if data.timed else _NEED_TIMES) | (set() if predictor else {"agreement"})
        parameters |= {name: value for name, value in asdict(settings).items() if name not in idle}
    return Model(
        source=dataset.source,
        parameters=parameters,
        scale=scale,
        catalog=dataset.catalog.reordered(order, counts),
        user_ids=dataset.user_ids,
        histories=Histories.of(starts_of(lengths), *columns),
        scorers=retriever.scorers,
        popularity=retriever.popularity,
        similar=similar,
        top_n=top_n,
        predictor=predictor,
        evaluation=figures,
    )
