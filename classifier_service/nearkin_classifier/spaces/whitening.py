"""The spaces that project, so that the rows of one class vary equally in all directions."""

import numpy as np

from nearkin.errors import InvalidInput
from nearkin_classifier.spaces.scalings import Statistics, standard
from nearkin_classifier.spaces.space import Space
from nearkin_common.arrays import Doubles

_MAX_AXES = 2_048
_SAMPLE_ROWS = 20_000


def whiten(statistics: Statistics) -> Space:
    return _project(statistics, standard(statistics), shrinkage=0.2, stretch=0)


def discriminant(statistics: Statistics) -> Space:
    weighted = statistics.scaled(statistics.importances / statistics.deviations)
    return _project(statistics, weighted, shrinkage=0.3, stretch=3)


def _project(statistics: Statistics, base: Space, shrinkage: float, stretch: float) -> Space:
    """Whiten `base` by the within-class covariance, then stretch it where class means differ.

    `shrinkage` draws the covariance toward a sphere, since its estimate from few rows is noisy.
    """
    examples, axis_count = statistics.examples, statistics.axis_count
    if axis_count > _MAX_AXES:
        raise InvalidInput(f"this scale takes at most {_MAX_AXES:,} dimensions, not {axis_count:,}")
    some = examples.take(statistics.sample(examples.labels, _SAMPLE_ROWS))
    points, labels = base.points(some.rows), some.labels
    sums = np.zeros((labels.max() + 1, points.shape[1]))
    np.add.at(sums, labels, points)
    centers = sums[labels] / np.bincount(labels)[labels, None]

    within, directions = _principal_axes(points - centers)
    within = (1 - shrinkage) * within + shrinkage * max(within.mean(), 1e-6)
    projection = directions / np.sqrt(within) @ directions.T
    between, directions = _principal_axes((centers - points.mean(axis=0)) @ projection)
    gains = np.sqrt(1 + stretch * between / max(between.max(), 1e-12))
    projection = projection @ (directions * gains @ directions.T)
    return Space(base.table, np.ascontiguousarray(projection[:axis_count]))


def _principal_axes(points: Doubles) -> tuple[Doubles, Doubles]:
    """The variances about the origin along the principal directions, and those as columns."""
    variances, directions = np.linalg.eigh(points.T @ points / len(points))
    return np.maximum(variances, 0), directions
