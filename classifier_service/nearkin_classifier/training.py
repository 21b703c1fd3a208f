"""Training a classifier into a model folder."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from nearkin.classifier.options import ClassifierOptions
from nearkin.errors import DamagedModel, InvalidInput
from nearkin.plugins import Data
from nearkin.progress import progress
from nearkin_classifier.approximation import with_graph
from nearkin_classifier.data.dataset import Dataset, load
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import split_groups
from nearkin_classifier.evaluation.holdout import TRAINING_SHARE, evaluate
from nearkin_classifier.fitting import fit
from nearkin_classifier.live.changes import Included
from nearkin_classifier.live.lineage import check_changes_apply, with_earlier_ids
from nearkin_classifier.live.merging import LiveChanges
from nearkin_classifier.release import trainer
from nearkin_classifier.storage import contents_of, model_of
from nearkin_common.changelog.record import log_for_training
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.registry.gate import release

_FEWEST_TO_MEASURE = 20  # distinct rows
_LEAST_TESTED, _MOST_TESTED = 1_000, 4_000  # rows, over all splits


def train(data: Data, out: Path, options: ClassifierOptions) -> Version:
    """Fit a model to `data`, and add it to the model folder `out` through the release gate."""
    folder = ModelFolder(out, "classifier")
    folder.check_writable()
    recipe = trainer.recipe(data, options)
    is_new, live = not folder.exists(), _live_changes(folder, options)
    dataset = _merged(load(data, options), folder, live, options)
    figures, tested = _held_out_figures(dataset)
    with progress("Fitting"):
        model = fit(dataset.examples, dataset.groups, dataset.fixed)
        model = model if options.search == "exact" else with_graph(model)
    groups = dataset.groups if options.group else None
    contents = contents_of(model, figures, tested, live.included if live else None, groups)
    facts = partial(trainer.facts, live=live)
    version = release(folder, contents, recipe, facts, force=options.force)
    if is_new:
        _live_changes(folder, options)  # sets up the store, for servers that cannot write here
    return version


def _live_changes(folder: ModelFolder, options: ClassifierOptions) -> LiveChanges | None:
    with log_for_training(folder, options.store) as log:
        return LiveChanges.read(log) if log else None


def _merged(
    dataset: Dataset, folder: ModelFolder, live: LiveChanges | None, options: ClassifierOptions
) -> Dataset:
    """The table's examples under the ids that they have had, with the live changes."""
    examples, changes = dataset.examples, live.changes if live else ()
    if earlier := _current_examples(folder):
        examples = with_earlier_ids(examples, earlier, changes)
        check_changes_apply(examples, earlier, changes, force=options.force)
    if not (live and changes):
        return replace(dataset, examples=examples)
    merge = live.played(examples, Included())
    merge.describe()
    examples = merge.examples()
    groups = merge.carried(dataset.groups) if options.group else None
    return replace(dataset, examples=examples, groups=split_groups(examples.rows, groups))


def _current_examples(folder: ModelFolder) -> Examples | None:
    """Those of the version that servers have, which is an earlier one if the current is damaged."""
    current = folder.exists() and folder.current_name()
    for name in [current, *folder.fallbacks()] if current else ():
        with suppress(DamagedModel):
            return model_of(folder.version(name).load(in_place=True)).examples
    return None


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
