"""Choosing the settings that the user left open.

One neighbour search in each candidate space, at the largest k, scores every k and weighting. The
score is mostly Brier's, the squared error of the vote shares. It is far steadier than a count of
mistakes, and so picks settings that make fewer of them on new rows.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin.classifier.options import FixedSettings
from nearkin.errors import Unsupported
from nearkin.progress import note, progress
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import FOLDS, distinct, sample
from nearkin_classifier.index import TREE_DIMENSIONS
from nearkin_classifier.index.base import Neighbors
from nearkin_classifier.model import Settings
from nearkin_classifier.spaces import scalings, whitening
from nearkin_classifier.spaces.boosting import Boosting
from nearkin_classifier.spaces.guided import GUIDED
from nearkin_classifier.spaces.scalings import Statistics
from nearkin_classifier.spaces.space import Space
from nearkin_classifier.trust.calibration import brier_scores
from nearkin_classifier.validation import Candidate, Validation, Voters
from nearkin_classifier.vote import Vote
from nearkin_common.arrays import Doubles, Ints, Longs

SPACES: dict[str, Callable[[Statistics], Space]] = {  # by the value of the option `scale`
    "none": scalings.unscaled,
    "standard": scalings.standard,
    "range": scalings.min_max,
    "importance": scalings.importance,
    "whiten": whitening.whiten,
    "discriminant": whitening.discriminant,
}
KS = (1, 3, 5, 7, 11, 15, 25, 41)
GUIDED_KS = (7, 15, 30, 60, 120, 200)  # the guide lines up many rows that are alike
FEWEST_ROWS = 10  # distinct ones: with fewer, validation is noise

_MISTAKE_COST = 0.3  # added to Brier's score, which is 2 for a sure mistake
_MINORITY_FLOOR = 0.3  # the least `Score.minority` of a useful setting
_FINALISTS = 2  # the best scales by the first metric, which alone are tried with the second
_MOST_REFERENCES, _REFERENCE_CELLS = 20_000, 4_000_000  # the sample that is searched
_MOST_QUERIES, _QUERY_CELLS = 3_000, 1_000_000  # the sample that is scored
_PROJECTED = ("whiten", "discriminant")
_SUPERVISED = (*_PROJECTED, "importance")
_ROWS_PER_AXIS, _MOST_REFITTED = 50, 3_000  # with more rows, those barely favour their own
_PROJECTED_AXES = 256  # beyond this, projecting costs a query more than its search
_MANHATTAN_CELLS = 2_000_000  # beyond this, in many dimensions, its search is too slow to serve
_GUIDED_ROWS, _GUIDED_CLASSES = 150, 32  # with fewer distinct rows or more classes, `auto` has none
_GUIDED_WEIGHTS = "tapered"  # the others did no better there, on twelve public tables
# Validation places a query by one fold's models, and serving by all. On those tables it put the
# guided space's loss 6% too high, beside that of the best other.
_GUIDED_CREDIT = 0.95
_LARGE_GUIDED_COST = 1.03  # a table that is tuned on a sample is slow to guide, so it must gain
_LARGE_TRIAL_GAIN = 0.05  # for that, of one model: it gains about 2% more than the space does
_COSTLY_CELLS = 100_000  # rows x classes: each round of boosting grows a tree for each class
_TRIAL_ERRORS = 3  # the standard errors by which one model may be behind, on a smaller table
_LEAST_GAIN = 8  # the queries' whole loss, about four mistakes, under which a guide is not tried
_STRENGTH_COST = 0.005  # of the loss, for each step: a weaker guide leaves neighbours more alike


class Score(NamedTuple):
    settings: Settings
    candidate: Candidate
    loss: float
    minority: float  # its answers outside the largest class, divided by the labels outside it


def choose_settings(
    examples: Examples, groups: Longs, folds: Longs, fixed: FixedSettings
) -> tuple[Settings, Candidate]:
    """The best settings that agree with `fixed`, and their space."""
    spaces = Spaces(examples, folds)
    axis_count = spaces.statistics.axis_count
    names, metrics, weights = map(fixed.candidates, ("scale", "metric", "weights"))
    if len(names) > 1 and axis_count > _PROJECTED_AXES:
        names = [name for name in names if name not in _PROJECTED]
    if axis_count > TREE_DIMENSIONS and len(examples) * axis_count > _MANHATTAN_CELLS:
        metrics = metrics[:1]
    untuned = "distance" if fixed.k is None and len(weights) > 1 else weights[0]
    plain = Settings(int(fixed.k or min(3, len(examples))), names[0], metrics[0], untuned)
    if (fixed.all_given and fixed.scale != GUIDED) or groups.min() == groups.max():
        return plain, spaces.named(plain.scale)[0]
    validation = _sampled(examples, groups, folds, axis_count)
    point_count = len(distinct(examples.rows[validation.references])[0])
    if point_count < FEWEST_ROWS:
        return plain, spaces.named(plain.scale)[0]
    guided_credit = _GUIDED_CREDIT if len(examples) <= _MOST_REFERENCES else _LARGE_GUIDED_COST
    majority = int(np.bincount(examples.labels).argmax())

    def score(name: str, metric: str) -> list[Score]:
        ks: Sequence[int] = KS
        ways, credit = weights, 1.0
        if name == GUIDED:
            ks, credit = GUIDED_KS, guided_credit
            ways = [_GUIDED_WEIGHTS] if len(weights) > 1 else weights
        ks = [plain.k] if fixed.k else [k for k in ks if k < point_count]
        options = [Settings(k, name, metric, way) for k in ks for way in ways]
        return [
            each._replace(loss=each.loss * (credit + _STRENGTH_COST * step))
            for step, candidate in enumerate(spaces.named(name))
            for each in _score(validation, candidate, options, majority)
        ]

    may_guide = len(names) > 1 and _suits_a_guide(examples, folds, point_count)
    names = [name for name in names if name != GUIDED] or names
    scores: list[Score] = []
    searches = len(names) + min(len(names), _FINALISTS) * (len(metrics) - 1) + may_guide
    with progress("Choosing settings", searches) as advance:
        for metric in metrics:
            for name in names:
                scores += score(name, metric)
                advance(1)
            ranked = sorted(scores, key=_rank)
            names = list(dict.fromkeys(each.settings.scale for each in ranked))[:_FINALISTS]
        rival = _best(scores)
        may_guide &= rival.loss * len(validation.queries) > _LEAST_GAIN
        if may_guide and _may_win(spaces, folds, rival):
            scores += score(GUIDED, metrics[0])
    return _best(scores)[:2]


class Spaces:
    """The spaces of one table. Each is fitted when it is first asked for."""

    def __init__(self, examples: Examples, folds: Longs) -> None:
        self.statistics, self._folds = Statistics(examples), folds
        self.named = functools.cache(self._fit)

    @functools.cached_property
    def boosting(self) -> Boosting:
        return Boosting(self.statistics, self._folds)

    def _fit(self, name: str) -> list[Candidate]:
        """The space of a name, or the guided one at each strength."""
        if name == GUIDED:
            return [Candidate(space) for space in self.boosting.spaces()]
        partial = self._without_each_fold if name in _SUPERVISED else []
        return [Candidate(SPACES[name](self.statistics), [SPACES[name](each) for each in partial])]

    @functools.cached_property
    def _without_each_fold(self) -> list[Statistics]:
        examples, folds = self.statistics.examples, self._folds
        most = min(_ROWS_PER_AXIS * self.statistics.axis_count, _MOST_REFITTED)
        if len(examples) > most or folds.max() + 1 < FOLDS:
            return []
        return [Statistics(examples.take(np.flatnonzero(folds != fold))) for fold in range(FOLDS)]


def _best(scores: Sequence[Score]) -> Score:
    # Where classes are rare, always answering the majority has a low loss, and is of no use.
    floor = _MINORITY_FLOOR * min(max(score.minority for score in scores), 1)
    return min((score for score in scores if score.minority >= floor), key=_rank)


def _rank(score: Score) -> float:
    return round(score.loss, 9)  # so that of equals, the plainer and earlier one wins


def _suits_a_guide(examples: Examples, folds: Longs, point_count: int) -> bool:
    is_enough = point_count >= _GUIDED_ROWS and folds.max() + 1 == FOLDS
    return bool(is_enough and len(examples.classes) <= _GUIDED_CLASSES)


def _may_win(spaces: Spaces, folds: Longs, rival: Score) -> bool:
    """Whether the guide is worth its time, by a match between one of its models and the best other
    settings. Both learn from the same rows, and are tested on the same others."""
    examples, settings = spaces.statistics.examples, rival.settings
    is_large = len(examples) > _MOST_REFERENCES
    boosting = Boosting(spaces.statistics, folds, _MOST_REFERENCES) if is_large else spaces.boosting
    try:
        seen, unseen, probabilities = boosting.trial()
    except Unsupported as error:
        _note_once(f"the guided space was not tried: {error}")
        return False
    space = next(iter(rival.candidate.stand_ins), rival.candidate.space)
    voters = Voters.place(examples.take(seen), folds[seen], space, settings.metric)
    found = voters.index.search(space.points(examples.rows[unseen]), settings.k)
    labels, shares, _ = voters.vote.count(found, settings.k, settings.weights)
    truths = examples.labels[unseen]
    theirs = _losses(shares, labels, truths)
    gains = theirs - _losses(probabilities, probabilities.argmax(axis=1), truths)
    if is_large or len(examples) * len(examples.classes) > _COSTLY_CELLS:
        return bool(gains.mean() > _LARGE_TRIAL_GAIN * theirs.mean())
    return bool(gains.mean() > -_TRIAL_ERRORS * gains.std() / np.sqrt(len(gains)))


_note_once = functools.cache(note)


def _losses(shares: Doubles, labels: Longs, truths: Ints) -> Doubles:
    return np.asarray(brier_scores(shares, truths) + _MISTAKE_COST * (labels != truths))


def _sampled(examples: Examples, groups: Longs, folds: Longs, axis_count: int) -> Validation:
    random, labels = np.random.default_rng(0), examples.labels
    most_references = int(np.clip(_REFERENCE_CELLS / (axis_count + 1), 1_000, _MOST_REFERENCES))
    width = max(axis_count, len(examples.classes))
    most_queries = int(np.clip(_QUERY_CELLS / width, 500, _MOST_QUERIES))
    return Validation(
        examples,
        groups,
        folds,
        lambda rows: rows[sample(labels[rows], most_references, random)],
        lambda rows: rows[sample(labels[rows], most_queries, random)],
    )


def _score(
    validation: Validation, candidate: Candidate, options: Sequence[Settings], majority: int
) -> list[Score]:
    """Score settings that differ only in k and weights, from one search."""

    def add_up(vote: Vote, found: Neighbors, truths: Ints) -> list[tuple[float, Any, Any]]:
        """For each: its losses, and how many answers and labels are not the largest class."""
        sums, minority = [], np.count_nonzero(truths != majority)
        for settings in options:
            labels, shares, _ = vote.count(found, settings.k, settings.weights)
            answered = np.count_nonzero(labels != majority)
            sums.append((_losses(shares, labels, truths).sum(), answered, minority))
        return sums

    depth = max(settings.k for settings in options)
    sums = np.sum(validation.ask(candidate, options[0].metric, depth, add_up), axis=0).tolist()
    return [
        Score(settings, candidate, loss / len(validation.queries), answered / max(minority, 1))
        for settings, (loss, answered, minority) in zip(options, sums, strict=True)
    ]
