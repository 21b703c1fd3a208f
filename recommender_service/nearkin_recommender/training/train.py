"""Training a recommender into a model folder."""

from pathlib import Path

from nearkin.extras import needing
from nearkin.plugins import Data
from nearkin.progress import note, progress
from nearkin.recommender.options import FitOptions, RecommenderOptions
from nearkin_common.registry import ModelFolder, Version
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.ratings import Ratings
from nearkin_recommender.data.readers import load_ratings
from nearkin_recommender.live import folding
from nearkin_recommender.training.fit import fit


def train(data: Data, out: Path, options: RecommenderOptions) -> Version:
    """Fit a model to `data`, and make it the current version of the model folder `out`."""
    folder = ModelFolder(out, "recommender")
    folder.check_writable()
    changes = folding.changes_to_fold(folder, options.store, options.live)
    for text in folding.summary(changes):
        note(text)
    if options.scheduler is None:
        model = fit(Dataset.of(folding.fold_in(read(data, options), changes)), options)
    else:
        with needing("dask"):
            from nearkin_recommender.distributed.training import fit_on_cluster
        model = fit_on_cluster(options.scheduler, data, options, changes)
    return folder.publish(model.contents())


def read(data: Data, options: FitOptions) -> Ratings:
    with progress("Reading"):
        ratings, notes = load_ratings(data, options)
    for text in notes:
        note(text)
    return ratings
