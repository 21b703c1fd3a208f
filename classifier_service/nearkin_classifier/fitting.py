"""From labelled examples to a model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.classifier.options import FixedSettings
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import folds_of, sample
from nearkin_classifier.index.base import Neighbors
from nearkin_classifier.model import Model, Settings, check_k
from nearkin_classifier.spaces.guided import without_guide
from nearkin_classifier.trust.calibration import Calibration
from nearkin_classifier.trust.outliers import NEAREST, Outliers, gaps, limits_of, threshold_of
from nearkin_classifier.tuning import FEWEST_ROWS, choose_settings
from nearkin_classifier.validation import Candidate, Validation, Voters
from nearkin_classifier.vote import Vote
from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_common.kernels import one_blas_thread

_FEWEST_PROBES, _MOST_PROBES = 1_000, 5_000  # rows that are left out, to see how far to trust
_PROBE_WORK, _PROBE_SHARES = 10**10, 10**6  # probes times the table's cells, and times its classes
_UNGUIDED_ROWS = 50_000  # of a guided model, which are kept again without the guide


def fit(examples: Examples, groups: Longs, fixed: FixedSettings) -> Model:
    """The model with the best settings. Validation never splits a group."""
    if fixed.k is not None:
        check_k(fixed.k, len(examples))
    examples, folds = examples.fitted(groups), folds_of(groups)
    with one_blas_thread():  # more threads only slow these small products down
        settings, candidate = choose_settings(examples, groups, folds, fixed)
        voters, probes = _place(examples, groups, folds, settings, candidate)
        space = candidate.space
        # Whoever gives every setting asks for that textbook method, and gets its shares.
        is_textbook = fixed.all_given or len(voters.vote.offsets) <= FEWEST_ROWS
        calibration = _calibration(probes, examples, is_textbook)

        base, unguided = without_guide(space), None
        if base is not space:
            some = sample(examples.labels, _UNGUIDED_ROWS, np.random.default_rng(0))
            part = examples.take(some), groups[some], folds[some]
            second, probes = _place(*part, settings, Candidate(base))
            unguided = second.index
        threshold = (
            threshold_of(probes.gaps, probes.points) if probes else float(np.finfo(float).max)
        )
        outliers = Outliers(limits_of(examples, base), threshold, NEAREST, unguided)
    return Model(examples, settings, space, voters.index, voters.vote, calibration, outliers)


class _Probes(NamedTuple):
    """Some training rows, and what they get when they and their groups have no vote."""

    points: Doubles
    truths: Ints
    answers: Longs
    shares: Doubles
    gaps: Doubles


def _place(
    examples: Examples, groups: Longs, folds: Longs, settings: Settings, candidate: Candidate
) -> tuple[Voters, _Probes | None]:
    """The examples as voters in a space, and probes of them unless they are all one group."""
    space, metric = candidate.space, settings.metric
    voters = Voters.place(examples, folds, space, metric)
    if groups.min() == groups.max():
        return voters, None

    def probe(vote: Vote, found: Neighbors, truths: Ints) -> tuple[Ints, Longs, Doubles, Doubles]:
        answers, shares, _ = vote.count(found, settings.k, settings.weights)
        return truths, answers, shares, gaps(NEAREST, found[0], found[2])

    validation = Validation(examples, groups, folds, lambda rows: rows, _probe_chooser(examples))
    parts = validation.ask(candidate, metric, max(settings.k, NEAREST), probe, voters)
    results = map(np.concatenate, zip(*parts, strict=True))
    return voters, _Probes(validation.points(space, validation.queries), *results)


def _probe_chooser(examples: Examples) -> Callable[[Longs], Longs]:
    """Probes are a plain random sample, so that they hold each class as new rows will."""
    most = np.clip(_PROBE_WORK // examples.rows.size, _FEWEST_PROBES, _MOST_PROBES)
    most = min(most, max(_PROBE_SHARES // len(examples.classes), _FEWEST_PROBES // 2))
    return lambda rows: np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _calibration(probes: _Probes | None, examples: Examples, is_textbook: bool) -> Calibration:
    if not probes:
        return Calibration.none()
    left_out = probes.shares, probes.answers, probes.truths
    if is_textbook:
        return Calibration.none().scored(*left_out)
    return Calibration.fit(*left_out, np.bincount(examples.labels, minlength=len(examples.classes)))
