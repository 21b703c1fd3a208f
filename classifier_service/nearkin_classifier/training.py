"""Training a classifier into a model folder."""

import math
from pathlib import Path

from nearkin.classifier.options import ClassifierOptions
from nearkin.errors import InvalidInput
from nearkin.plugins import Data
from nearkin.progress import progress
from nearkin_classifier.approximation import with_graph
from nearkin_classifier.data.dataset import Dataset, load
from nearkin_classifier.evaluation.holdout import TRAINING_SHARE, evaluate
from nearkin_classifier.fitting import fit
from nearkin_classifier.release import trainer
from nearkin_classifier.storage import contents_of
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.registry.gate import release

_FEWEST_TO_MEASURE = 20  # distinct rows
_LEAST_TESTED, _MOST_TESTED = 1_000, 4_000  # rows, over all splits


def train(data: Data, out: Path, options: ClassifierOptions) -> Version:
    """Fit a model to `data`, and add it to the model folder `out` through the release gate."""
    folder = ModelFolder(out, "classifier")
    folder.check_writable()
    recipe = trainer.recipe(data, options)
    dataset = load(data, options)
    figures, tested = _held_out_figures(dataset)
    with progress("Fitting"):
        model = fit(dataset.examples, dataset.groups, dataset.fixed)
        model = model if options.search == "exact" else with_graph(model)
    return release(
        folder, contents_of(model, figures, tested), recipe, trainer.facts, force=options.force
    )


def _held_out_figures(dataset: Dataset) -> tuple[dict[str, float], int]:
    """A quick evaluation, since the score that chose the settings would flatter them; and the
    number of independent rows in it."""
    rows = len(dataset.examples)
    if dataset.groups.max() + 1 < _FEWEST_TO_MEASURE:
        return {}, 0
    splits = min(math.ceil(_LEAST_TESTED / (rows * (1 - TRAINING_SHARE))), 10)
    try:
        result = evaluate(dataset, splits, most_tested=_MOST_TESTED)
    except InvalidInput:  # a given k may be more than a split's rows
        return {}, 0
    figures = {
        "accuracy": result.accuracy,
        "balanced_accuracy": result.balanced_accuracy,
        "baseline": result.baseline,
    }
    if two := result.forecasts.two_classes:
        figures |= {"auc": two.auc, "average_precision": two.average_precision}
    if other := result.alternative:
        figures["later_accuracy" if other.cut else "random_accuracy"] = other.accuracy
    return figures, result.tested_groups
