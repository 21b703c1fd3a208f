"""Predicts ratings by kernel ridge regression on the user's own ratings.

A prediction is the item's baseline plus a weighted sum of the user's residuals, so it explains
itself. Ratings are measured in standard deviations from the mean of all ratings.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve

from nearkin.progress import progress
from nearkin_common.arrays import Doubles, Floats, Ints, Longs, frozen
from nearkin_common.kernels import kernel, one_blas_thread
from nearkin_common.registry import Part
from nearkin_recommender.data.histories import DAY, HOUR, NO_TIME, Histories
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import Blocks
from nearkin_recommender.linalg.gram import Gram
from nearkin_recommender.scorers.base import Settings

_HEAD = 4_000  # the most rated items, whose pairs are kept: 64 MB
_BIAS_PASSES = 6
_MAX_HISTORY = 500  # how many of the user's latest ratings count
_BIAS_PRIOR = 5.0  # pseudo-ratings that shrink each bias
_RESIDUAL_PRIOR = 20.0  # added to each squared norm in the cosine of residuals
_RATER_PRIOR = 2.0  # and in the cosine of who rated


class _Weights(NamedTuple):
    """The covariance's terms, against noise of 1; fitted on MovieLens validation data."""

    constant: float
    bias: float
    log_popularity: float
    residuals: float
    raters: float
    raters_cubed: float
    both: float
    rare_noise: float
    minute: float = 0.0
    hour: float = 0.0
    month: float = 0.0


_TIMED = _Weights(6.2, 3.0, 0.25, 2.7, 4.1, 12.0, 5.7, 100.0, 0.7, 0.8, 0.22)
_UNTIMED = _Weights(2.9, 1.8, 0.18, 2.8, 4.4, 6.4, 5.9, 140.0)


class _Items(NamedTuple):
    """Some items' statistics, less one user's share in them: no rating may predict itself."""

    items: Ints
    times: Longs
    bias: Doubles
    log_popularity: Doubles
    own_residual: Doubles  # 0 where training had no rating of this user's
    own_rating: Doubles  # 1 where it had one
    per_residual: Doubles  # one over the shrunk norm of others' residuals
    per_rater: Doubles  # one over the shrunk norm of other raters


@dataclass(frozen=True)
class RatingPredictor:
    scale: Scale
    bias: Floats  # of each item
    log_popularity: Floats  # centred
    counts: Floats  # ratings of each item
    # For the most rated items, sums over users: products of residuals on and below the diagonal,
    # and shared raters above it.
    pairs: Floats
    agreement: float  # scales the terms for items that others rated alike

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> Self:
        bias, log_popularity, counts, pairs = data.once(_statistics)
        return cls(data.scale, bias, log_popularity, counts, pairs, settings.agreement)

    def stored(self) -> dict[str, Any]:
        return {
            "bias": self.bias,
            "log-popularity": self.log_popularity,
            "counts": self.counts,
            "pairs": self.pairs,
            "agreement": self.agreement,
        }

    @classmethod
    def load(cls, part: Part, scale: Scale) -> Self:
        bias, counts, pairs = part["bias"], part["counts"], part["pairs"]
        return cls(scale, bias, part["log-popularity"], counts, pairs, part["agreement"])

    def predict(
        self,
        history: Histories,
        trained: Histories,
        targets: Ints,
        at: int,
        explain: bool,
    ) -> tuple[Doubles, Floats | None]:
        """The ratings of `targets`; with `explain`, also [history, targets] what each rating adds.

        `trained` is what training knew of this user.
        """
        scale = self.scale
        weights = _UNTIMED if NO_TIME in history.times[:1] else _TIMED
        weights = weights._replace(
            residuals=weights.residuals * self.agreement, both=weights.both * self.agreement
        )
        recent = slice(-_MAX_HISTORY, None)
        own = self._own_share(trained)
        rated = self._as_seen_by_user(
            history.items[recent].copy(), history.times[recent].copy(), *own
        )
        asked = self._as_seen_by_user(targets, np.full(len(targets), at), *own)

        among = _covariance(self.pairs, weights, rated, rated, True)
        others = self.counts[rated.items] - rated.own_rating
        among.flat[:: len(among) + 1] += 1 + weights.rare_noise / (others + _BIAS_PRIOR)
        across = _covariance(self.pairs, weights, asked, rated, False)
        deviations = history.values[recent] - (scale.mean + rated.bias * scale.spread)
        with one_blas_thread():  # on a busy server, LAPACK's threads mostly wait for each other
            factor = cho_factor(among.T, overwrite_a=True, check_finite=False)
            moves = across @ cho_solve(factor, deviations, check_finite=False)
            shares = cho_solve(factor, across.T, check_finite=False) if explain else None
        ratings = np.clip(scale.mean + asked.bias * scale.spread + moves, scale.low, scale.high)
        if shares is None:
            return ratings, None
        parts = np.zeros((len(history.items), len(targets)), np.float32)
        parts[recent] = shares * deviations[:, None]
        return ratings, parts

    def _own_share(self, trained: Histories) -> tuple[Ints, Doubles]:
        """The items that training had from this user, in order, and the residuals it saw."""
        order = np.argsort(trained.items)
        return trained.items[order], residuals(trained, self.scale, self.bias)[order]

    def _as_seen_by_user(
        self, items: Ints, times: Longs, own_items: Ints, own_residuals: Doubles
    ) -> _Items:
        places = np.searchsorted(own_items, items)
        own = (np.append(own_items, -1)[places] == items).astype(np.float64)
        residual = np.append(own_residuals, 0)[places] * own
        others = self.counts[items] - own
        in_head = items < len(self.pairs)
        squares = np.zeros(len(items))
        squares[in_head] = self.pairs.diagonal()[items[in_head]]
        return _Items(
            items=items,
            times=times,
            bias=self.bias[items] - residual / (others + _BIAS_PRIOR),
            log_popularity=self.log_popularity[items].astype(np.float64),
            own_residual=residual,
            own_rating=own,
            per_residual=(np.maximum(squares - residual**2, 0) + _RESIDUAL_PRIOR) ** -0.5,
            per_rater=(others + _RATER_PRIOR) ** -0.5,
        )


@progress("Fitting the rating predictor")
def _statistics(data: TrainingSet) -> list[Floats]:
    """The arrays of a RatingPredictor, in their order."""
    blocks, counts, scale = data.blocks, data.counts, data.scale
    log_popularity = np.log(counts + 1.0)
    log_popularity -= np.average(log_popularity, weights=counts)
    bias = _fit_bias(blocks, counts, log_popularity, scale)
    head = counts[:_HEAD][counts[:_HEAD] > 0]

    def gram(weigh: Callable[[Histories], ArrayLike]) -> Floats:
        rows = blocks.map(lambda block: block.matrix(weigh(block)).between(0, len(head)))
        return Gram(rows, head).symmetric().whole()

    pairs = gram(lambda block: residuals(block, scale, bias))
    raters = gram(lambda block: np.ones_like(block.values))
    np.copyto(pairs, raters, where=~np.tri(len(head), dtype=np.bool_))
    return [frozen(array, np.float32) for array in (bias, log_popularity, counts, pairs)]


def _fit_bias(
    blocks: Blocks[Histories], counts: Longs, log_popularity: Doubles, scale: Scale
) -> Floats:
    """Items' and users' biases in turn. An item's shrinks toward a line in its log popularity."""
    bias = np.zeros(len(counts), np.float32)
    line = np.column_stack([np.ones(len(counts)), log_popularity])
    trust = counts / (counts + _BIAS_PRIOR)
    for _ in range(_BIAS_PASSES):
        sums = blocks.sum(partial(_residual_sums, scale=scale, bias=bias)) + counts * bias
        means = sums / np.maximum(counts, 1)
        slopes = np.linalg.solve((line.T * trust) @ line + np.eye(2), (line.T * trust) @ means)
        bias = (trust * means + (1 - trust) * (line @ slopes)).astype(np.float32)
    return bias


def _residual_sums(block: Histories, scale: Scale, bias: Floats) -> Doubles:
    return block.item_sums(residuals(block, scale, bias), len(bias))


def residuals(histories: Histories, scale: Scale, bias: Floats) -> Doubles:
    """What is left of each rating after its item's bias, and then its user's."""
    left = (histories.values.astype(np.float64) - scale.mean) / scale.spread - bias[histories.items]
    users, lengths = histories.users, histories.lengths
    left -= (np.bincount(users, left, len(lengths)) / (lengths + _BIAS_PRIOR))[users]
    return left


@kernel(nogil=True, fastmath=True)
def _covariance(
    pairs: Floats, weights: _Weights, rows: _Items, columns: _Items, lower_half: bool
) -> Doubles:
    """[rows, columns]: how far one user's ratings of two items, at two times, go together."""
    result = np.empty((len(rows.items), len(columns.items)))
    for row in range(len(rows.items)):
        for column in range(row + 1 if lower_half else len(columns.items)):
            value = weights.constant + weights.bias * rows.bias[row] * columns.bias[column]
            value += (
                weights.log_popularity * rows.log_popularity[row] * columns.log_popularity[column]
            )

            low = min(rows.items[row], columns.items[column])
            high = max(rows.items[row], columns.items[column])
            if high < len(pairs):
                agreed = pairs[high, low] - rows.own_residual[row] * columns.own_residual[column]
                agreed *= rows.per_residual[row] * columns.per_residual[column]
                shared = pairs[low, high] - rows.own_rating[row] * columns.own_rating[column]
                shared *= rows.per_rater[row] * columns.per_rater[column]
                if low == high:
                    shared = 1 - _RATER_PRIOR * rows.per_rater[row] ** 2
                value += agreed * (weights.residuals + weights.both * shared)
                value += shared * (weights.raters + weights.raters_cubed * shared * shared)

            apart = abs(rows.times[row] - columns.times[column])
            value += weights.minute * _decay(apart / 60) + weights.hour * _decay(apart / HOUR)
            value += weights.month * _decay(apart / (30 * DAY))
            result[row, column] = value
    return result


@kernel(fastmath=True)
def _decay(periods: float) -> float:
    return math.exp(-periods) if periods < 20 else 0.0
