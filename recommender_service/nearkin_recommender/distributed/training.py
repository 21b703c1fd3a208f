"""Fitting a model on a cluster."""

from pathlib import Path
from typing import TYPE_CHECKING

from nearkin.progress import note
from nearkin.recommender.options import FitOptions
from nearkin_common.tables.table import counted
from nearkin_recommender.data.readers.load import opened
from nearkin_recommender.distributed.cluster import connected
from nearkin_recommender.distributed.dataset import read_dataset
from nearkin_recommender.live.changes import Changes
from nearkin_recommender.model import Model
from nearkin_recommender.training.fit import fit

if TYPE_CHECKING:
    import pandas as pd


def fit_on_cluster(
    scheduler: str,
    data: "str | Path | pd.DataFrame",
    options: FitOptions,
    changes: Changes,
) -> Model:
    """The model that local training would fit, within rounding."""
    with opened(data, options) as source, connected(scheduler) as cluster:
        dataset, notes = read_dataset(cluster, source, options, changes)
        for text in notes:
            note(text)
        note(f"training on {counted(cluster.lanes, 'worker')}")
        return fit(dataset, options)
