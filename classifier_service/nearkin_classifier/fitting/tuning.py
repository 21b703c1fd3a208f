"""Choosing the settings that the user left open.

One neighbour search in each candidate space, at the largest k, scores every k and weighting. The
score is mostly Brier's, the squared error of the vote shares. It is far steadier than a count of
mistakes, and so picks settings that make fewer of them on new rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.classifier.options import FixedSettings
from nearkin.progress import progress
from nearkin_classifier.fitting.build import build
from nearkin_classifier.fitting.scales import Scales
from nearkin_classifier.fitting.splits import distinct, sample, split
from nearkin_classifier.model import Examples, Model, Settings, check_k
from nearkin_classifier.search import TREE_DIMENSIONS, build_index, search_in_parts
from nearkin_classifier.search.shortlist import Ints, Neighbors
from nearkin_classifier.space import Space
from nearkin_classifier.voting import WEIGHTS, Codes, Voters
from nearkin_common.kernels import one_blas_thread

KS = (1, 3, 5, 7, 11, 15, 25, 41)

_MISTAKE_COST = 0.3  # added to Brier's score, which is 2 for a sure mistake
_MINORITY_FLOOR = 0.3  # of how often they occur, the least that smaller classes are the answer
_FINALISTS = 2  # the best scales by the first metric, which alone are tried with the second
_FEWEST_ROWS = 10  # distinct ones: with fewer, validation is noise
_MOST_REFERENCES, _REFERENCE_CELLS = 20_000, 4_000_000  # the sample that is searched
_MOST_QUERIES, _QUERY_CELLS = 3_000, 1_000_000  # the sample that is scored
_LARGEST_BLOCK = 100  # distinct rows that a search can afford to find and pass over
_MIXED_AXES = 256  # beyond this, mixing the axes costs a query more than its search
_MANHATTAN_CELLS = 2_000_000  # beyond this, in many dimensions, its search is too slow to serve


class Score(NamedTuple):
    settings: Settings
    loss: float
    minority: float  # how often it answers outside the largest class, over how often it should


def fit(examples: Examples, blocks: Ints, pins: FixedSettings) -> Model:
    """The model with the best settings. Rows of one block never vouch for each other."""
    if pins.k is not None:
        check_k(pins.k, len(examples))
    with one_blas_thread():  # its threads only slow these small products down
        scales = Scales(examples)
        settings = _choose(examples, blocks, pins, scales)
        return build(examples, settings, scales.space(settings.scale))


def _choose(examples: Examples, blocks: Ints, pins: FixedSettings, scales: Scales) -> Settings:
    names, metrics, weights = map(pins.candidates, ("scale", "metric", "weights"))
    if len(names) > 1 and scales.axis_count > _MIXED_AXES:
        names = [name for name in names if name not in Scales.MIXING]
    if scales.axis_count > TREE_DIMENSIONS and len(examples) * scales.axis_count > _MANHATTAN_CELLS:
        metrics = metrics[:1]
    untuned = "distance" if pins.k is None and len(weights) > 1 else weights[0]
    plain = Settings(int(pins.k or min(3, len(examples))), names[0], metrics[0], untuned)
    if pins.all_given or blocks.min() == blocks.max():
        return plain
    trial = _Validation(examples, blocks, scales.axis_count)
    if trial.point_count < _FEWEST_ROWS:
        return plain

    ks = [plain.k] if pins.k else [k for k in KS if k < trial.point_count]
    scores: list[Score] = []
    searches = len(names) + min(len(names), _FINALISTS) * (len(metrics) - 1)
    with progress("Choosing settings", searches) as advance:
        for metric in metrics:
            for name in names:
                candidates = [Settings(k, name, metric, way) for k in ks for way in weights]
                scores += trial.score(scales.space(name), candidates)
                advance(1)
            ranked = sorted(scores, key=_loss)
            names = list(dict.fromkeys(score.settings.scale for score in ranked))[:_FINALISTS]
    # Where classes are rare, always answering the majority has a low loss, and is of no use.
    floor = _MINORITY_FLOOR * min(max(score.minority for score in scores), 1)
    useful = (score for score in scores if score.minority >= floor)
    return min(useful, key=_loss).settings


def _loss(score: Score) -> float:
    return round(score.loss, 9)  # so that of equals, the plainer and earlier one wins


class _Validation:
    """Queries with known labels, and the rows among which they seek neighbours.

    In a small table these are the same rows, and each query passes over those of its own block.
    """

    def __init__(self, examples: Examples, blocks: Ints, axis_count: int) -> None:
        random, labels = np.random.default_rng(0), examples.labels
        self._class_count = len(examples.classes)
        most_references = int(np.clip(_REFERENCE_CELLS / (axis_count + 1), 1_000, _MOST_REFERENCES))
        width = max(axis_count, self._class_count)
        most_queries = int(np.clip(_QUERY_CELLS / width, 500, _MOST_QUERIES))

        references = asked = sample(labels, most_references, random)
        firsts, point_of_row = distinct(examples.rows[references])
        if np.bincount(blocks[references[firsts]]).max() > _LARGEST_BLOCK:
            references, asked = split(blocks, 0.7 * len(blocks), random)
            references = references[sample(labels[references], most_references, random)]
            firsts, point_of_row = distinct(examples.rows[references])
        asked = asked[sample(labels[asked], most_queries, random)]

        self.point_count = len(firsts)
        self._rows, self._blocks = examples.rows[references[firsts]], blocks[references[firsts]]
        self._voters = Voters.gather(point_of_row, labels[references], self._class_count)
        self._queries, self._query_blocks = examples.rows[asked], blocks[asked]
        self._truths = labels[asked]
        self._majority = np.bincount(labels).argmax()
        sizes = np.bincount(self._blocks, minlength=blocks.max() + 1)
        self._own_points = int(sizes[self._query_blocks].max())

    def score(self, space: Space, candidates: Sequence[Settings]) -> list[Score]:
        """Score settings that differ only in k and weights, from one search."""
        index, order = build_index(space.points(self._rows), candidates[0].metric == "manhattan")

        def score_part(part: Ints, found: Neighbors) -> list[tuple[float, int]]:
            starts, points, distances = found
            points = order[points[: starts[-1]]]
            own = np.repeat(self._query_blocks[part], np.diff(starts))
            kept = np.flatnonzero(self._blocks[points] != own)
            strangers = np.searchsorted(kept, starts), points[kept], distances[kept]
            return [self._vote(strangers, settings, self._truths[part]) for settings in candidates]

        depth = max(settings.k for settings in candidates) + self._own_points
        sums = np.sum(
            search_in_parts(index, space.points(self._queries), depth, score_part), axis=0
        )
        minority = max(np.count_nonzero(self._truths != self._majority), 1)
        return [
            Score(settings, loss / len(self._truths), answered / minority)
            for settings, (loss, answered) in zip(candidates, sums.tolist(), strict=True)
        ]

    def _vote(self, found: Neighbors, settings: Settings, truths: Codes) -> tuple[float, int]:
        """The sum of the queries' losses, and how many answers are not the largest class."""
        weighting = WEIGHTS.index(settings.weights)
        labels, errors, _ = self._voters.vote(found, settings.k, weighting, self._class_count)
        errors[np.arange(len(truths)), truths] -= 1
        loss = np.vdot(errors, errors) + _MISTAKE_COST * np.count_nonzero(labels != truths)
        return float(loss), int(np.count_nonzero(labels != self._majority))
