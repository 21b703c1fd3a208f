"""Training a recommender into a model folder."""

from functools import partial
from pathlib import Path

from nearkin.extras import needing
from nearkin.plugins import Data
from nearkin.recommender.options import RecommenderOptions
from nearkin_common.changelog.record import log_for_training
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.registry.gate import release
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.readers.survey import read_dataset
from nearkin_recommender.live.changes import Included
from nearkin_recommender.live.items import with_item_changes
from nearkin_recommender.live.merging import LiveChanges, check_scale
from nearkin_recommender.model import Model
from nearkin_recommender.release import trainer
from nearkin_recommender.spelling import keeping_spelling
from nearkin_recommender.training.fit import fit


def train(data: Data, out: Path, options: RecommenderOptions) -> Version:
    """Fit a model to `data`, and add it to the model folder `out` through the release gate."""
    folder = ModelFolder(out, "recommender")
    folder.check_writable()
    options = keeping_spelling(folder, data, options)
    recipe = trainer.recipe(data, options)
    is_new = not folder.exists()
    live = _live_changes(folder, options)
    rows, forgotten, included, items = live or (None, None, Included(), ())

    def fitted(dataset: Dataset) -> Model:
        check_scale(dataset)
        return fit(with_item_changes(dataset, items), options, included)

    if options.scheduler is None:
        model = fitted(read_dataset(data, options, rows, forgotten))
    else:
        with needing("dask"):
            from nearkin_recommender.distributed.dataset import on_cluster
        with on_cluster(options.scheduler, data, options, rows, forgotten) as dataset:
            model = fitted(dataset)
    facts = partial(trainer.facts, forgotten=forgotten)
    version = release(folder, model.contents(), recipe, facts, force=options.force)
    if is_new:
        _live_changes(folder, options)  # sets up the store, for servers that cannot write here
    return version


def _live_changes(folder: ModelFolder, options: RecommenderOptions) -> LiveChanges | None:
    with log_for_training(folder, options.store) as log:
        live = LiveChanges.read(log, options.live) if log else None
    if live:
        live.describe()
    return live
