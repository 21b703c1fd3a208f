"""Figures with their intervals, and whether a model beats its baseline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.stats import bootstrap

from nearkin_common.arrays import Doubles, Longs

_RESAMPLES, _BATCH_DRAWS = 1_000, 200_000
_FEWEST_UNITS = 10  # a bootstrap of fewer is far too sure of itself
_PHRASES = {
    "win": "beats",
    "tie": "cannot be told from",
    "loss": "loses to",
    "unknown": "has too few tests to be compared with",
}


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["win", "tie", "loss", "unknown"]
    baseline: str
    lead: Estimate  # the model's score less the baseline's, on the same tests

    @classmethod
    def of(cls, baseline: str, gains: Doubles, units: Longs) -> Self:
        """From the model's gain in each test, and the row, group or user that was tested."""
        lead = mean_of(gains, units)
        if len(np.unique(units)) < _FEWEST_UNITS:
            return cls("unknown", baseline, lead)
        return cls("win" if lead.low > 0 else "loss" if lead.high < 0 else "tie", baseline, lead)

    @property
    def phrase(self) -> str:
        """What stands between the model and the baseline in a sentence."""
        return _PHRASES[self.outcome]


def estimate(rows: Doubles, figure: Callable[[Doubles], Doubles] = np.asarray) -> Estimate:
    """`figure` of the means of the columns of `rows`, which are independent of one another."""
    columns, everyone = np.ascontiguousarray(rows.T), np.arange(len(rows))

    def statistic(drawn: Longs, axis: int = -1) -> Doubles:
        return figure(columns.take(drawn, axis).mean(axis))

    value = float(statistic(everyone))
    if len(rows) < 2:
        return Estimate(value, value, value)
    batch = _BATCH_DRAWS // len(rows) + 1
    low, high = bootstrap(
        (everyone,), statistic, n_resamples=_RESAMPLES, batch=batch, method="percentile", rng=0
    ).confidence_interval
    return Estimate(value, float(low), float(high))


def mean_of(scores: Doubles, units: Longs) -> Estimate:
    """Testing a unit again brings little new evidence, so its scores are resampled together."""
    _, which, counts = np.unique(units, return_inverse=True, return_counts=True)
    return estimate(np.column_stack([np.bincount(which, scores), counts]), lambda s: s[0] / s[1])
