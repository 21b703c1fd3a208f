"""From the shares of a vote to probabilities, and from those to the set of plausible labels.

Both are fitted to the shares that training rows get when they are left out of their own vote.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.errors import InvalidInput, Unsupported
from nearkin_common.arrays import Doubles, Flags, Ints, Longs, frozen
from nearkin_common.kernels import kernel

_CAUTION = 2.0  # how firmly the fit stays near the shares themselves, in rows of evidence


@dataclass(frozen=True)
class Calibration:
    """A class's probability is in proportion to its weight times (its share + floor) ** power."""

    floor: float
    power: float
    weights: Doubles  # of each class; empty where the probabilities are the shares themselves
    scores: Doubles  # the probabilities that left-out rows got for their own labels, sorted

    @classmethod
    def fit(cls, shares: Doubles, answers: Longs, truths: Ints, sizes: Longs) -> "Calibration":
        """The map with the least log loss. A class's weight is a power of its size.

        As in Laplace's rule, one imagined row goes against a unanimous vote, so that a few hundred
        right answers do not promise that a million will be.
        """
        from scipy.optimize import minimize

        rows, none = np.arange(len(truths)), frozen([], np.float64)
        frequencies = (sizes + 1) / (sizes.max() + 1)
        largest = np.array([sizes.argmax()])
        unanimous = np.eye(1, len(sizes), largest.item())
        start = np.array([np.log(0.03 / len(sizes)), 0, 0])

        def of(logs: Doubles) -> Calibration:
            weights = frozen(frequencies ** logs[2], np.float64)
            return cls(math.exp(logs[0]), math.exp(logs[1]), weights, none)

        def loss(logs: Doubles) -> float:
            calibration = of(logs)
            own = calibration.probabilities(shares, answers)[rows, truths]
            upset = np.delete(calibration.probabilities(unanimous, largest), largest).sum()
            caution = _CAUTION * ((logs - start) ** 2 @ [0.1, 1, 1])
            return float(caution - np.log(own).sum() - np.log(upset))

        bounds = [(-14, 1), (-2, 2), (-1, 2)]
        best = minimize(loss, start, method="L-BFGS-B", bounds=bounds, tol=1e-6)
        return of(best.x).scored(shares, answers, truths)

    @classmethod
    def none(cls) -> Self:
        return cls(0.0, 1.0, frozen([], np.float64), frozen([], np.float64))

    def scored(self, shares: Doubles, answers: Longs, truths: Ints) -> Self:
        own = self.probabilities(shares, answers)[np.arange(len(truths)), truths]
        return type(self)(self.floor, self.power, self.weights, np.sort(own))

    def for_classes(self, trained: Longs, sizes: Longs) -> Self:
        """For classes that had these indices in training, where the classes had these `sizes`.

        A new class, whose index is -1, weighs as the smallest did.
        """
        if not len(self.weights):
            return self
        weights = self.weights[np.where(trained < 0, sizes.argmin(), trained)]
        return replace(self, weights=frozen(weights, np.float64))

    def probabilities(self, shares: Doubles, labels: Longs) -> Doubles:
        if not len(self.weights):
            return shares
        return _calibrate(self.floor, self.power, self.weights, shares, labels)

    def least_plausible(self, coverage: float) -> float:
        """The probability that a label needs, for sets to hold the true one this often.

        This is conformal prediction: a new row's own label is as likely to rank anywhere among
        `scores`, so it falls under the r-th of n with a chance of at most r / (n + 1).
        """
        if not 0 < coverage < 1:
            raise InvalidInput(
                f"coverage must lie between 0 and 1, as 0.95 does, not {coverage:g}",
                reason="OUT_OF_RANGE",
            )
        if not len(self.scores):
            raise Unsupported(
                "this model was not measured for coverage; train it again, on more than one group "
                "of rows",
                reason="NOT_CALIBRATED",
            )
        rank = int((len(self.scores) + 1) * (1 - coverage) + 1e-9)
        return float(self.scores[rank - 1]) * (1 - 1e-9) if rank and rank <= len(self.scores) else 0

    def stored(self) -> dict[str, Any]:
        return {
            "calibration-floor": self.floor,
            "calibration-power": self.power,
            "calibration-weights": self.weights,
            "calibration-scores": self.scores,
        }

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        if stored["format"] == 1:
            return cls.none()
        names = "floor", "power", "weights", "scores"
        return cls(*(stored[f"calibration-{name}"] for name in names))


def plausible_labels(probabilities: Doubles, labels: Longs, least: float) -> Flags:
    """Which classes are plausible for each row. Its answer always is."""
    plausible = probabilities >= least
    plausible[np.arange(len(labels)), labels] = True
    return plausible


def brier_scores(probabilities: Doubles, truths: Ints) -> Doubles:
    """Each row's squared error, over all classes."""
    own = probabilities[np.arange(len(truths)), truths]
    return np.asarray(np.einsum("ij,ij->i", probabilities, probabilities) - 2 * own + 1)


@kernel()
def _calibrate(
    floor: float, power: float, weights: Doubles, shares: Doubles, labels: Longs
) -> Doubles:
    """Map shares (rows, classes) to probabilities. The vote's winner stays the likeliest."""
    probabilities, unvoted = np.empty(shares.shape), floor**power
    for row in range(len(shares)):
        largest, total = 0.0, 0.0
        for label in range(len(weights)):
            share = shares[row, label]
            odds = weights[label] * ((share + floor) ** power if share else unvoted)
            probabilities[row, label], largest = odds, max(largest, odds)
        probabilities[row, labels[row]] = largest * (1 + 1e-9)
        for label in range(len(weights)):
            total += probabilities[row, label]
        for label in range(len(weights)):
            probabilities[row, label] /= total
    return probabilities
