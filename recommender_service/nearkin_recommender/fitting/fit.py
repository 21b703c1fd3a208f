"""From a data set to a model."""

from functools import partial

import numpy as np

from nearkin.progress import progress
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import starts_of
from nearkin_recommender.fitting.blend import Blend, Settings
from nearkin_recommender.fitting.blocks import Dataset
from nearkin_recommender.fitting.cosine import fit_cosine
from nearkin_recommender.fitting.predictor import fit_predictor
from nearkin_recommender.fitting.statistics import by_popularity, fit_scale
from nearkin_recommender.fitting.trend import fit_trend
from nearkin_recommender.fitting.tuning import tune
from nearkin_recommender.model.catalog import Catalog
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.model import Model
from nearkin_recommender.model.ranker import LATER, Lists, Ranker, rank_unseen

MATRIX_WIDTH = 50  # items for each user in the prediction matrix


def fit(dataset: Dataset, options: FitOptions) -> Model:
    scale = fit_scale(dataset.blocks, dataset.feedback, options.liked)
    blocks, order, counts = by_popularity(dataset.blocks, len(dataset.item_ids))
    neighbors = options.neighbor_count()
    parameters: dict[str, object] = {"method": str(options.method), "neighbors": neighbors or "all"}
    predictor, figures = None, dict[str, float]()
    if options.method == "cosine" or neighbors is None:
        popularity = fit_trend(blocks, counts, scale, None).popularity
        ranker, similar = fit_cosine(blocks, counts, popularity, neighbors)
    else:
        settings = Settings(**options.fixed_settings())
        if options.tune:
            settings, figures = tune(
                blocks, counts, scale, dataset.timed, neighbors, options.fixed_settings()
            )
        parameters |= settings.described(dataset.timed, scale.is_rated)
        blend = Blend(blocks, counts, scale, dataset.timed, neighbors)
        ranker, similar = blend.ranker(settings), blend.similar
        del blend
        if scale.is_rated:
            with progress("Learning to predict ratings"):
                predictor = fit_predictor(blocks, counts, scale)._replace(
                    agreement=settings.agreement
                )

    with progress("Ranking for every user"):
        matrix = Lists(*blocks.map(partial(matrix_rows, ranker)).joined())
    lengths, *columns = blocks.map(lambda block: (block.lengths, *block[1:])).joined()
    return Model(
        source=dataset.source,
        parameters=parameters,
        scale=scale,
        catalog=Catalog(
            [dataset.item_ids[item] for item in order],
            [dataset.titles[item] for item in order],
            [tuple(dataset.genres[item]) for item in order],
            counts,
        ),
        user_ids=dataset.user_ids,
        histories=Histories.of(starts_of(lengths), *columns),
        ranker=ranker,
        similar=similar,
        matrix=matrix,
        predictor=predictor,
        evaluation=figures,
    )


def matrix_rows(ranker: Ranker, block: Histories, n: int = MATRIX_WIDTH) -> Lists:
    """The prediction matrix of one block of users."""
    users = np.arange(block.user_count)
    return rank_unseen(ranker, block, users, np.full(len(users), LATER), n)
