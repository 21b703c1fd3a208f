"""From labelled examples to a model."""

import functools

import numpy as np

from nearkin.classifier.options import FixedSettings
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import distinct
from nearkin_classifier.index import build_index
from nearkin_classifier.index.base import Index, Neighbors
from nearkin_classifier.model import Model, Settings, check_k
from nearkin_classifier.spaces.scalings import Statistics
from nearkin_classifier.spaces.space import Space
from nearkin_classifier.tuning import SPACES, choose_settings
from nearkin_classifier.vote import Vote
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.kernels import one_blas_thread

_PROBES = 512  # points whose nearest neighbours show how far apart training rows lie
_GAP_FACTOR = 3  # an outlier is this many times further off than 99% of them


def fit(examples: Examples, groups: Longs, fixed: FixedSettings) -> Model:
    """The model with the best settings. Validation never splits a group."""
    if fixed.k is not None:
        check_k(fixed.k, len(examples))
    examples = examples.fitted(groups)
    with one_blas_thread():  # more threads only slow these small products down
        statistics = Statistics(examples)
        space = functools.cache(lambda name: SPACES[name](statistics))
        settings = choose_settings(examples, groups, fixed, space, statistics.axis_count)
        return _build(examples, settings, space(settings.scale))


def _build(examples: Examples, settings: Settings, space: Space) -> Model:
    points = space.points(examples.rows)
    firsts, point_of_row = distinct(points)
    if len(firsts) < len(points):
        points = points[firsts]
    probes = points[np.random.default_rng(0).permutation(len(points))[:_PROBES]]
    index, order = build_index(points, settings.metric == "manhattan")
    renumbered = np.empty_like(order)
    renumbered[order] = np.arange(len(order))
    vote = Vote.build(renumbered[point_of_row], examples.labels, len(examples.classes))
    return Model(examples, settings, space, index, vote, _outlier_threshold(index, probes))


def _outlier_threshold(index: Index, probes: Doubles) -> float:
    """In a dense table the gaps are tiny, so it is never less than half the data's usual radius."""
    if len(probes) < 2:
        return 0.0

    def gap(_: Longs, found: Neighbors) -> Doubles:
        starts, _, distances = found
        return distances[starts[:-1] + 1]  # a probe's first neighbour is itself

    gaps = np.concatenate(index.search_in_parts(probes, 2, gap))
    radius = np.median(np.linalg.norm(probes - probes.mean(axis=0), axis=1))
    return float(max(_GAP_FACTOR * np.quantile(gaps, 0.99), radius / 2))
