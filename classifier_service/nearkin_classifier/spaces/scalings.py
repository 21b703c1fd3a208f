"""The spaces that only rescale each feature, and the statistics that all spaces are fitted from."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.errors import InvalidInput
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import sample
from nearkin_classifier.spaces.space import AXES, SCALE, Space
from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_common.kernels import in_parallel

MAX_COORDINATES = 1_000_000_000  # rows times dimensions

_SAMPLE_CELLS = 2_000_000
_TREES, _FOREST_ROWS = 30, 4_000
_FOREST_CLASSES = 50  # each node of each tree keeps a count of every class


class Statistics:
    """What the spaces of one table have in common, computed once."""

    def __init__(self, examples: Examples) -> None:
        self.examples, columns, spreads = examples, [], []
        for feature, values in zip(examples.features, examples.rows.T, strict=False):
            known = values[~np.isnan(values)] if feature.may_be_missing else values.copy()
            *bounds, axes, categories, deviation, width = feature.profile(known)
            flags = feature.may_be_missing, feature.width > 0
            columns.append([*bounds, 1, axes, categories, *flags])
            spreads.append([deviation, width])
        self._table = np.array(columns, np.float64).T
        self.deviations, self.ranges = np.array(spreads, np.float64).T
        self.axis_count = int(self._table[AXES].sum())
        if len(examples) * self.axis_count > MAX_COORDINATES:
            raise InvalidInput(
                f"{len(examples):,} rows in {self.axis_count:,} dimensions are over the limit of "
                f"{MAX_COORDINATES:,} coordinates; leave categorical columns out with --ignore",
                reason="TOO_LARGE",
            )

    def scaled(self, scales: Doubles | float) -> Space:
        """The space that multiplies each feature by its scale."""
        table = self._table.copy()
        table[SCALE] = scales
        return Space(table, np.empty((0, 0)))

    def sample(self, labels: Ints, most: int) -> Longs:
        """The indices of up to about `most` rows: fewer in many dimensions."""
        most = min(most, max(_SAMPLE_CELLS // (self.axis_count + 1), 200))
        return sample(labels, most, np.random.default_rng(0))

    @cached_property
    def importances(self) -> Doubles:
        """Each feature's importance to a forest of extremely random trees. Their mean is 1."""
        from sklearn.tree import ExtraTreeClassifier

        labels = self.examples.labels
        largest = np.argsort(-np.bincount(labels), kind="stable")[:_FOREST_CLASSES]
        eligible = np.flatnonzero(np.isin(labels, largest))
        some = self.examples.take(eligible[self.sample(labels[eligible], _FOREST_ROWS)])
        points = standard(self).points(some.rows)
        order = column_order(points, some.labels)
        columns = np.asfortranarray(points[:, order], np.float32)

        def grow(seed: int) -> Any:
            tree = ExtraTreeClassifier(random_state=seed)
            return tree.fit(columns, some.labels, check_input=False).feature_importances_

        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about many classes
            by_column = np.mean(in_parallel(grow, range(_TREES)), axis=0)
        by_axis = by_column[order.argsort()][: self.axis_count]
        owners = np.repeat(np.arange(len(self.ranges)), self._table[AXES].astype(int))
        totals = np.bincount(owners, by_axis, len(self.ranges)) + 1e-9
        return np.asarray(totals / totals.mean(), np.float64)


def column_order(points: Doubles, labels: Ints) -> Longs:
    """The columns sorted by their values, since a tree's random choices depend on their order."""
    return np.asarray((np.sqrt(labels + 1.0) @ np.tanh(points + 0.5)).argsort())


def unscaled(statistics: Statistics) -> Space:
    return statistics.scaled(1)


def standard(statistics: Statistics) -> Space:
    return statistics.scaled(1 / statistics.deviations)


def min_max(statistics: Statistics) -> Space:
    return statistics.scaled(1 / statistics.ranges)


def importance(statistics: Statistics) -> Space:
    return statistics.scaled(np.sqrt(statistics.importances) / statistics.deviations)
