"""Training the guide of the guided space, with LightGBM."""

import functools
from typing import Any

import numpy as np

from nearkin.errors import InvalidInput, Unsupported
from nearkin_classifier.data.hashes import hashes
from nearkin_classifier.data.splits import FOLDS, sample
from nearkin_classifier.spaces.guided import GuidedSpace
from nearkin_classifier.spaces.scalings import Statistics, column_order, importance
from nearkin_classifier.spaces.trees import Trees
from nearkin_common.arrays import Doubles, Ints, Longs, frozen
from nearkin_common.kernels import in_parallel

MAX_CLASSES = 100
STRENGTHS = (3, 9)  # to choose from, in radii of the base space

# Each fold gets a model of each kind: the best cuts find sharp thresholds, and random ones follow
# smooth boundaries. These and the settings below were chosen on twelve public tables.
_KINDS: tuple[dict[str, Any], ...] = (
    {"extra_trees": True, "min_data_in_leaf": 5},
    {"extra_trees": False, "min_data_in_leaf": 20},
)
_RATE, _PATIENCE, _MOST_ROUNDS = 0.08, 20, 600
_MOST_AXES = 128  # the widest of the base space, which the trees may cut
_MOST_ROWS, _CELLS = 50_000, 8_000_000  # to learn from; cells are rows x axes x trees in a round
_MOST_TREES, _TREE_WALKS = 3_000, 150_000_000  # in one model, and times the rows to place


class Boosting:
    """Fits a model when it is first needed, so that the first can show whether to go on."""

    def __init__(self, statistics: Statistics, folds: Longs) -> None:
        examples = statistics.examples
        self._class_count = len(examples.classes)
        if self._class_count > MAX_CLASSES or folds.max() + 1 < FOLDS:
            raise InvalidInput(
                f"the guided space needs at least {FOLDS} different rows or groups, and at most "
                f"{MAX_CLASSES} classes"
            )
        self._base = importance(statistics)
        seen, firsts = np.unique(hashes(examples.rows), return_index=True)
        self._seen = frozen(seen, np.uint64), frozen(folds[firsts], np.int64)
        self._outputs = 1 if self._class_count == 2 else self._class_count
        cells = min(statistics.axis_count + 1, _MOST_AXES) * self._outputs
        most = np.clip(_CELLS // cells, 2_000, _MOST_ROWS)
        some = sample(examples.labels, most, np.random.default_rng(0))
        some = np.union1d(some, np.unique(folds, return_index=True)[1])  # no fold may be empty
        points = self._base.points(examples.rows[some])
        self._labels, self._folds = examples.labels[some], folds[some]

        variances = points.var(axis=0)
        self._radius = float(np.sqrt(variances.sum())) or 1.0
        order = column_order(points, self._labels)
        self._axes = order[np.sort(np.argsort(-variances[order], kind="stable")[:_MOST_AXES])]
        self._columns = points[:, self._axes]
        trees = min(_MOST_TREES, _TREE_WALKS // len(examples))
        self._rounds = int(np.clip(trees // self._outputs, 10, _MOST_ROUNDS))
        self._model = functools.cache(self._train)

    def trial(self) -> tuple[Doubles, Ints]:
        """The probabilities that one model gives the rows that it did not see, and their labels."""
        unseen = self._folds == 0
        trees = Trees.parse([self._model(0)], np.arange(len(self._axes)), self._class_count)
        points = np.ascontiguousarray(self._columns[unseen])
        return trees.probabilities(points, self._folds[unseen]), self._labels[unseen]

    def spaces(self) -> list[GuidedSpace]:
        """The guided space at each strength, weakest first."""
        models = in_parallel(self._model, range(FOLDS * len(_KINDS)))
        guide = Trees.parse(models, self._axes, self._class_count)
        return [
            GuidedSpace(self._base, guide, self._radius * each, *self._seen) for each in STRENGTHS
        ]

    def _train(self, number: int) -> tuple[int, str]:
        """A model's fold and text. It stops growing once it gains nothing on that fold."""
        lightgbm = _lightgbm()
        kind, fold = divmod(number, FOLDS)
        parameters = _KINDS[kind] | {
            "objective": "binary" if self._outputs == 1 else "multiclass",
            "num_class": self._outputs,
            "learning_rate": min(max(_RATE, 15 / self._rounds), 0.3),
            "num_leaves": 10 if len(self._labels) < 2_500 else 24,
            "feature_fraction": 0.5,
            "max_delta_step": 4,  # else a class of a few rows gets leaves that diverge
            "seed": number,
            "num_threads": 1,  # the folds share the cores, and the result does not depend on them
            "force_col_wise": True,
            "verbose": -1,
        }
        seen, unseen = (
            lightgbm.Dataset(self._columns[rows], self._labels[rows])
            for rows in (self._folds != fold, self._folds == fold)
        )
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        booster = lightgbm.train(
            parameters, seen, self._rounds, [unseen], keep_training_booster=True, callbacks=[stop]
        )
        return fold, booster.model_to_string()


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:  # its wheels leave OpenMP to the system
        raise Unsupported(
            "the guided space needs OpenMP: install libgomp1 on Debian, or libomp with Homebrew",
            reason="NO_OPENMP",
        ) from error
    return lightgbm
