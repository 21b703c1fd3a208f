"""Measuring a classifier on rows that took no part in fitting it, or in choosing its settings."""

import numpy as np

from nearkin.errors import InvalidInput
from nearkin.progress import progress
from nearkin_classifier.data.dataset import Dataset
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import split
from nearkin_classifier.evaluation.metrics import Evaluation, SplitResult
from nearkin_classifier.fitting import fit
from nearkin_classifier.index.base import Neighbors
from nearkin_classifier.model import Model
from nearkin_common.arrays import Longs

TRAINING_SHARE = 0.66
CURVE = (1, 2, 3, 5, 7, 11, 15, 25, 41)  # the values of k at which accuracy is also measured

_MOST_TESTED = 20_000  # rows in one split: enough to know accuracy to within 0.7%
_SUPPORT_K = 11  # a label's support is its mean share of the votes at each k up to this


def evaluate(
    dataset: Dataset, splits: int | None = None, seed: int = 0, most_tested: int = _MOST_TESTED
) -> Evaluation:
    """Train on 66% and test on the rest, `splits` times: by default, fewer for a larger table."""
    examples, fixed = dataset.examples, dataset.fixed
    if not dataset.groups.any():
        raise InvalidInput(
            f"{examples.source} cannot be split: all its rows are identical, or in one group"
        )
    if splits is None:
        work = max(len(examples), examples.rows.size / 20)
        splits = int(np.clip((200_000 if fixed.all_given else 30_000) / work, 1, 100))
        splits = splits if fixed.all_given else min(splits, 20)
    random, results = np.random.default_rng(seed), []
    with progress("Evaluating", splits) as advance:
        for _ in range(splits):
            training, held_out = split(dataset.groups, TRAINING_SHARE * len(examples), random)
            model = fit(examples.take(training), dataset.groups[training], fixed)
            results.append(_test(model, examples, random.permutation(held_out)[:most_tested]))
            del model
            advance(1)
    return Evaluation(dataset, results)


def _test(model: Model, examples: Examples, tested: Longs) -> SplitResult:
    """Classify the `tested` rows at each k, from one search at the largest."""
    truths, settings = examples.labels[tested], model.settings
    ks = sorted({k for k in CURVE if k <= len(model.examples)} | {settings.k})
    answers, support = np.empty((len(ks), len(tested)), np.int64), np.zeros(len(tested))

    def vote(part: Longs, found: Neighbors) -> None:
        for index, k in enumerate(ks):
            labels, shares, _ = model.vote.count(found, k, settings.weights)
            answers[index, part] = labels
            if k <= _SUPPORT_K:
                support[part] += shares[np.arange(len(part)), truths[part]]

    rows = model.examples.rows_of(examples.take(tested))
    model.index.search_in_parts(model.space.points(rows), ks[-1], vote)
    curve = dict(zip(ks, (answers == truths).mean(axis=1).tolist(), strict=True))
    return SplitResult(
        settings,
        tested,
        answers[ks.index(settings.k)].copy(),
        support / sum(k <= _SUPPORT_K for k in ks),
        accuracy=curve[settings.k],
        baseline=float(np.mean(truths == np.bincount(model.examples.labels).argmax())),
        curve=curve,
    )
