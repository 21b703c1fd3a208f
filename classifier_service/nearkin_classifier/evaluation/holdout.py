"""Measuring a classifier on rows that took no part in fitting it, or in choosing its settings."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.progress import progress
from nearkin_classifier.data.dataset import Dataset
from nearkin_classifier.data.splits import split_by_time
from nearkin_classifier.evaluation.forecasts import COVERAGE, FORECAST, forecasts_of
from nearkin_classifier.evaluation.metrics import Cut, Evaluation, SplitResult
from nearkin_classifier.fitting import fit
from nearkin_classifier.index.base import Neighbors
from nearkin_classifier.spaces.guided import GUIDED
from nearkin_classifier.tuning import GUIDED_KS
from nearkin_common.arrays import Longs

Way = Literal["auto", "random", "time"]

TRAINING_SHARE = 0.66

_CURVE = (1, 2, 3, 5, 7, 11, 15, 25, 41)  # the values of k at which accuracy is also measured
_MOST_TESTED = 20_000  # rows in one split: enough to know accuracy to within 0.7%


def evaluate(
    dataset: Dataset,
    splits: int | None = None,
    seed: int = 0,
    most_tested: int = _MOST_TESTED,
    way: Way = "auto",
) -> Evaluation:
    """Train on 66% and test on the rest: at random, and by time where a date is a feature.

    Of the two, "auto" gives the one by time if it is clearly worse, since new rows are later rows.
    The other is its `alternative`.
    """
    if not dataset.groups.any():
        raise InvalidInput(
            f"{dataset.examples.source} cannot be split: all its rows are copies, or in one group"
        )
    random = np.random.default_rng(seed)
    at_random = None if way == "time" else _at_random(dataset, splits, random, most_tested)
    by_time = None if way == "random" else _by_time(dataset, random, most_tested)
    if not (result := at_random or by_time):
        raise InvalidInput(
            f"{dataset.examples.source} cannot be split by time: it needs a date among its "
            "features, with earlier and later rows that are not in the same groups"
        )
    if at_random and by_time:
        is_worse = by_time.interval[1] < at_random.interval[0]
        result, other = (by_time, at_random) if is_worse else (at_random, by_time)
        result.alternative = other
    return result


def _at_random(
    dataset: Dataset, splits: int | None, random: np.random.Generator, most_tested: int
) -> Evaluation:
    """By default, a larger table gets fewer splits."""
    examples, fixed = dataset.examples, dataset.fixed
    if splits is None:
        work = max(len(examples), examples.rows.size / 20)
        is_quick = fixed.all_given and fixed.scale != GUIDED
        splits = int(np.clip((200_000 if is_quick else 30_000) / work, 1, 100 if is_quick else 20))
    results = []
    with progress("Evaluating", splits) as advance:
        for training, held_out in islice(_random_splits(dataset.groups, random), splits):
            results.append(_test(dataset, training, random.permutation(held_out)[:most_tested]))
            advance(1)
    return Evaluation(dataset, results)


def _random_splits(groups: Longs, random: np.random.Generator) -> Iterator[tuple[Longs, Longs]]:
    """Endless splits of whole groups. Three in a row hold out different thirds of one shuffle.

    So every row is tested about as often, and the tests have the table's own mix of classes.
    """
    sizes, places = np.bincount(groups), np.empty(groups.max() + 1)
    while True:
        order = random.permutation(len(sizes))
        places[order] = (sizes[order].cumsum() - sizes[order] / 2) / len(groups)
        for turn in 0, 1 / 3, 2 / 3:
            is_held = ((places + turn) % 1 >= TRAINING_SHARE)[groups]
            if is_held.any() and not is_held.all():
                yield np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _by_time(dataset: Dataset, random: np.random.Generator, most_tested: int) -> Evaluation | None:
    """Of several dates, the latest on average best tells when a row came to be."""
    examples = dataset.examples
    if not examples.dates:
        return None
    date = max(examples.dates, key=lambda index: np.nanmean(examples.rows[:, index]))
    feature, times = examples.features[date], examples.rows[:, date]
    training, later = split_by_time(times, dataset.groups, TRAINING_SHARE)
    if not len(later) or len(training) < (dataset.fixed.k or 1):
        return None
    with progress("Evaluating on later rows"):
        result = _test(dataset, training, random.permutation(later)[:most_tested])
    return Evaluation(dataset, [result], Cut(feature.name, str(feature.decode(times[later].min()))))


def _test(dataset: Dataset, training: Longs, tested: Longs) -> SplitResult:
    """Fit a model, and classify the `tested` rows at each k, from one search at the largest."""
    examples = dataset.examples
    model = fit(examples.take(training), dataset.groups[training], dataset.fixed)
    truths, settings = examples.labels[tested], model.settings
    wanted = {*_CURVE, *GUIDED_KS} if settings.scale == GUIDED else _CURVE
    ks = sorted({k for k in wanted if k <= len(model.examples)} | {settings.k})
    answers = np.empty((len(ks), len(tested)), np.int64)
    forecasts = np.empty(len(tested), FORECAST)
    least = model.calibration.least_plausible(COVERAGE) if len(model.calibration.scores) else 0

    def vote(part: Longs, found: Neighbors) -> None:
        for index, k in enumerate(ks):
            labels, shares, _ = model.vote.count(found, k, settings.weights)
            answers[index, part] = labels
            if k == settings.k:
                probabilities = model.calibration.probabilities(shares, labels)
                forecasts[part] = forecasts_of(probabilities, labels, truths[part], least)

    rows = model.examples.rows_of(examples.take(tested))
    model.index.search_in_parts(model.space.points(rows), ks[-1], vote)
    curve = dict(zip(ks, (answers == truths).mean(axis=1).tolist(), strict=True))
    own = answers[ks.index(settings.k)].copy()
    return SplitResult(settings, tested, own, forecasts, curve)
