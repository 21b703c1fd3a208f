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
from nearkin_common.arrays import Doubles, Longs, frozen
from nearkin_common.kernels import in_parallel

MAX_CLASSES = 100
STRENGTHS = (3, 9)  # to choose from, in radii of the base space

# Each fold gets a model of each kind: the best cuts find sharp thresholds, and random ones follow
# smooth boundaries. These and the settings below were chosen on twelve public tables.
_KINDS: tuple[dict[str, Any], ...] = (
    {"extra_trees": True, "min_data_in_leaf": 5},
    {"extra_trees": False, "min_data_in_leaf": 20},
)
_BEST_CUTS = FOLDS  # the number of the first model of that kind
_RANDOM_CUT_ROWS = 20_000  # with more, random cuts only added time and loss, on three tables
_RATE, _PATIENCE, _MOST_ROUNDS = 0.08, 20, 600
_MOST_AXES = 128  # the widest of the base space, which the trees may cut
_MOST_ROWS, _CELLS = 50_000, 8_000_000  # to learn from; cells are rows x axes x trees in a round
_MOST_TREES = 3_000  # in one model
# A tree's work is 1 for each row that it places, and 8 for each that it learns from. A model gets
# one budget for both, so that its time does not fall as the table grows.
_WORK, _LEARNING_WORK = 300_000_000, 8


class Boosting:
    """Fits a model when it is first needed, so that one can show whether to go on."""

    def __init__(self, statistics: Statistics, folds: Longs, most_rows: int = _MOST_ROWS) -> None:
        examples = statistics.examples
        self._table = examples.rows, folds
        self._class_count = len(examples.classes)
        if self._class_count > MAX_CLASSES or folds.max() + 1 < FOLDS:
            raise InvalidInput(
                f"the guided space needs at least {FOLDS} different rows or groups, and at most "
                f"{MAX_CLASSES} classes"
            )
        self._base = importance(statistics)
        self._outputs = 1 if self._class_count == 2 else self._class_count
        cells = min(statistics.axis_count + 1, _MOST_AXES) * self._outputs
        most = np.clip(_CELLS // cells, 2_000, most_rows)
        some = sample(examples.labels, most, np.random.default_rng(0))
        some = np.union1d(some, np.unique(folds, return_index=True)[1])  # no fold may be empty
        self._some, points = some, self._base.points(examples.rows[some])
        self._labels, self._folds = examples.labels[some], folds[some]

        variances = points.var(axis=0)
        self._radius = float(np.sqrt(variances.sum())) or 1.0
        order = column_order(points, self._labels)
        self._axes = order[np.sort(np.argsort(-variances[order], kind="stable")[:_MOST_AXES])]
        self._columns = points[:, self._axes]
        trees = min(_MOST_TREES, _WORK // (len(examples) + _LEARNING_WORK * len(some)))
        self._rounds = int(np.clip(trees // self._outputs, 10, _MOST_ROUNDS))
        self._model = functools.cache(self._train)

    def trial(self) -> tuple[Longs, Longs, Doubles]:
        """The rows that one model learns from, some others, and its probabilities for those.

        It takes the best cuts, since a sharp threshold is what the other spaces miss.
        """
        unseen, model = self._folds == 0, self._model(_BEST_CUTS)
        trees = Trees.parse([model], np.arange(len(self._axes)), self._class_count)
        points = np.ascontiguousarray(self._columns[unseen])
        probabilities = trees.probabilities(points, self._folds[unseen])
        return self._some[~unseen], self._some[unseen], probabilities

    def spaces(self) -> list[GuidedSpace]:
        """The guided space at each strength, weakest first."""
        rows, folds = self._table
        first = _BEST_CUTS if len(rows) > _RANDOM_CUT_ROWS else 0
        models = in_parallel(self._model, range(first, FOLDS * len(_KINDS)))
        guide = Trees.parse(models, self._axes, self._class_count)
        distinct, firsts = np.unique(hashes(rows), return_index=True)
        seen = frozen(distinct, np.uint64), frozen(folds[firsts], np.int64)
        return [GuidedSpace(self._base, guide, self._radius * each, *seen) for each in STRENGTHS]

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
