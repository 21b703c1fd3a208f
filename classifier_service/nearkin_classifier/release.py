"""What the registry needs to know of classifiers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nearkin.classifier.options import ClassifierOptions
from nearkin.plugins import Data
from nearkin_classifier.live.changes import Included
from nearkin_classifier.live.export import exported
from nearkin_classifier.live.merging import LiveChanges
from nearkin_classifier.storage import model_of
from nearkin_common.changelog.change import Change
from nearkin_common.registry import Contents, Version
from nearkin_common.registry.facts import Choices, Estimate, Facts, Inputs, Score, Size
from nearkin_common.registry.recipe import Purger, Trainer

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog

IRIS = "iris"

_COLUMNS = ("ignore", "keep", "text", "free_text", "group", "id_column")
_SCORE = (*_COLUMNS, "label", "k", "scale", "metric", "weights", "embedding_model")
_DRIFT = 0.03  # the share of accuracy that may be lost; `benchmarks.gate` tries it on real data
_LEAST_TESTED = 1_000  # rows, by a version that did not record how many


class ClassifierTrainer(Trainer[ClassifierOptions]):
    kind = "classifier"
    options = ClassifierOptions

    def train(self, data: Data, out: Path, options: ClassifierOptions) -> Version:
        from nearkin_classifier.training import train

        return train(data, out, options)

    def purger(self, log: "ChangeLog") -> Purger:
        from nearkin_classifier.purge import purged

        return partial(purged, LiveChanges.read(log))

    def exported(self, changes: Iterable[Change]) -> Iterator[Sequence[object]]:
        return exported(changes)

    def is_named(self, data: str) -> bool:
        return data == IRIS

    def facts(self, contents: Contents, live: LiveChanges | None = None) -> Facts:
        """With the `live` changes, so that a version without what was removed has lost nothing."""
        examples = model_of(contents).examples
        size, classes = len(examples), examples.classes
        if live:
            sizes = live.played(examples, Included.load(contents.details)).class_sizes()
            size, classes = sizes.total(), [*sizes]
        kinds = {feature.name: feature.interface for feature in examples.features}
        tested = contents.details.get("tested", min(len(examples), _LEAST_TESTED))
        shares = np.bincount(examples.labels) / len(examples)

        def score(name: str, figure: str, count: float) -> Score:
            def measure() -> Estimate | None:
                if (value := contents.evaluation.get(figure)) is None:
                    return None
                smoothed = (value * count + 1) / (count + 2)  # a perfect score has an error too
                return Estimate(value, math.sqrt(smoothed * (1 - smoothed) / count))

            return Score(name, measure, _DRIFT, set_by=_SCORE)

        # Named so that it is compared only over as many classes. A mean over classes is as noisy
        # as one over the share `evenness` of the rows.
        balanced = f"balanced accuracy over {len(examples.classes):,} classes"
        evenness = float(1 / np.mean(1 / shares[shares > 0]) * np.count_nonzero(shares))
        return Facts(
            sizes=[Size("rows", size, set_by=["label"])],
            interface=[
                Inputs("features", kinds, _COLUMNS, set_by=["label"]),
                Choices("classes", classes, set_by=["label"]),
            ],
            scores=[
                score("accuracy", "accuracy", tested),
                score(balanced, "balanced_accuracy", tested * evenness),
            ],
            settings={**contents.parameters, "label": examples.label_name},
            headline="accuracy",
        )


trainer = ClassifierTrainer()
