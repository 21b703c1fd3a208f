"""Choosing the settings that the user left open.

One neighbour search in each candidate space, at the largest k, scores every k and weighting. The
score is mostly Brier's, the squared error of the vote shares. It is far steadier than a count of
mistakes, and so picks settings that make fewer of them on new rows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nearkin.classifier.options import FixedSettings
from nearkin.progress import progress
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import distinct, sample, split
from nearkin_classifier.index import TREE_DIMENSIONS, build_index
from nearkin_classifier.index.base import Neighbors
from nearkin_classifier.model import Settings
from nearkin_classifier.spaces import scalings, whitening
from nearkin_classifier.spaces.scalings import Statistics
from nearkin_classifier.spaces.space import Space
from nearkin_classifier.vote import Vote
from nearkin_common.arrays import Ints, Longs

SPACES: dict[str, Callable[[Statistics], Space]] = {  # by the value of the option `scale`
    "none": scalings.unscaled,
    "standard": scalings.standard,
    "range": scalings.min_max,
    "importance": scalings.importance,
    "whiten": whitening.whiten,
    "discriminant": whitening.discriminant,
}
KS = (1, 3, 5, 7, 11, 15, 25, 41)

_MISTAKE_COST = 0.3  # added to Brier's score, which is 2 for a sure mistake
_MINORITY_FLOOR = 0.3  # the least `Score.minority` of a useful setting
_FINALISTS = 2  # the best scales by the first metric, which alone are tried with the second
_FEWEST_ROWS = 10  # distinct ones: with fewer, validation is noise
_MOST_REFERENCES, _REFERENCE_CELLS = 20_000, 4_000_000  # the sample that is searched
_MOST_QUERIES, _QUERY_CELLS = 3_000, 1_000_000  # the sample that is scored
_LARGEST_GROUP = 100  # distinct rows; with larger groups, hold some groups out instead
_PROJECTED = ("whiten", "discriminant")
_PROJECTED_AXES = 256  # beyond this, projecting costs a query more than its search
_MANHATTAN_CELLS = 2_000_000  # beyond this, in many dimensions, its search is too slow to serve


class Score(NamedTuple):
    settings: Settings
    loss: float
    minority: float  # its answers outside the largest class, divided by the labels outside it


def choose_settings(
    examples: Examples,
    groups: Longs,
    fixed: FixedSettings,
    space: Callable[[str], Space],
    axis_count: int,
) -> Settings:
    """The best settings that agree with `fixed`. `space` gives the fitted space of a name."""
    names, metrics, weights = map(fixed.candidates, ("scale", "metric", "weights"))
    if len(names) > 1 and axis_count > _PROJECTED_AXES:
        names = [name for name in names if name not in _PROJECTED]
    if axis_count > TREE_DIMENSIONS and len(examples) * axis_count > _MANHATTAN_CELLS:
        metrics = metrics[:1]
    untuned = "distance" if fixed.k is None and len(weights) > 1 else weights[0]
    plain = Settings(int(fixed.k or min(3, len(examples))), names[0], metrics[0], untuned)
    if fixed.all_given or groups.min() == groups.max():
        return plain
    validation = _Validation(examples, groups, axis_count)
    if validation.point_count < _FEWEST_ROWS:
        return plain

    ks = [plain.k] if fixed.k else [k for k in KS if k < validation.point_count]
    scores: list[Score] = []
    searches = len(names) + min(len(names), _FINALISTS) * (len(metrics) - 1)
    with progress("Choosing settings", searches) as advance:
        for metric in metrics:
            for name in names:
                candidates = [Settings(k, name, metric, way) for k in ks for way in weights]
                scores += validation.score(space(name), candidates)
                advance(1)
            ranked = sorted(scores, key=_rank)
            names = list(dict.fromkeys(score.settings.scale for score in ranked))[:_FINALISTS]
    # Where classes are rare, always answering the majority has a low loss, and is of no use.
    floor = _MINORITY_FLOOR * min(max(score.minority for score in scores), 1)
    useful = (score for score in scores if score.minority >= floor)
    return min(useful, key=_rank).settings


def _rank(score: Score) -> float:
    return round(score.loss, 9)  # so that of equals, the plainer and earlier one wins


class _Validation:
    """Queries with known labels, and the rows among which they seek neighbours.

    In a small table these are the same rows, and each query skips those of its own group.
    """

    def __init__(self, examples: Examples, groups: Longs, axis_count: int) -> None:
        random, labels = np.random.default_rng(0), examples.labels
        class_count = len(examples.classes)
        most_references = int(np.clip(_REFERENCE_CELLS / (axis_count + 1), 1_000, _MOST_REFERENCES))
        width = max(axis_count, class_count)
        most_queries = int(np.clip(_QUERY_CELLS / width, 500, _MOST_QUERIES))

        references = asked = sample(labels, most_references, random)
        firsts, point_of_row = distinct(examples.rows[references])
        if np.bincount(groups[references[firsts]]).max() > _LARGEST_GROUP:
            references, asked = split(groups, 0.7 * len(groups), random)
            references = references[sample(labels[references], most_references, random)]
            firsts, point_of_row = distinct(examples.rows[references])
        asked = asked[sample(labels[asked], most_queries, random)]

        self.point_count = len(firsts)
        self._rows, self._groups = examples.rows[references[firsts]], groups[references[firsts]]
        self._vote = Vote.build(point_of_row, labels[references], class_count)
        self._queries, self._query_groups = examples.rows[asked], groups[asked]
        self._truths = labels[asked]
        self._majority = np.bincount(labels).argmax()
        sizes = np.bincount(self._groups, minlength=groups.max() + 1)
        self._largest_group = int(sizes[self._query_groups].max())

    def score(self, space: Space, candidates: Sequence[Settings]) -> list[Score]:
        """Score settings that differ only in k and weights, from one search."""
        index, order = build_index(space.points(self._rows), candidates[0].metric == "manhattan")

        def score_part(part: Longs, found: Neighbors) -> list[tuple[float, int]]:
            starts, points, distances = found
            points = order[points[: starts[-1]]]
            own = np.repeat(self._query_groups[part], np.diff(starts))
            kept = np.flatnonzero(self._groups[points] != own)
            others = np.searchsorted(kept, starts), points[kept], distances[kept]
            return [self._loss(others, settings, self._truths[part]) for settings in candidates]

        depth = max(settings.k for settings in candidates) + self._largest_group
        sums = np.sum(index.search_in_parts(space.points(self._queries), depth, score_part), axis=0)
        minority = max(np.count_nonzero(self._truths != self._majority), 1)
        return [
            Score(settings, loss / len(self._truths), answered / minority)
            for settings, (loss, answered) in zip(candidates, sums.tolist(), strict=True)
        ]

    def _loss(self, found: Neighbors, settings: Settings, truths: Ints) -> tuple[float, int]:
        """The sum of the queries' losses, and how many answers are not the largest class."""
        labels, errors, _ = self._vote.count(found, settings.k, settings.weights)
        errors[np.arange(len(truths)), truths] -= 1
        loss = np.vdot(errors, errors) + _MISTAKE_COST * np.count_nonzero(labels != truths)
        return float(loss), int(np.count_nonzero(labels != self._majority))
