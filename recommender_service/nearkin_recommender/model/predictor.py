"""Predicts ratings by kernel ridge regression on the user's own ratings.

A prediction is the item's baseline plus a weighted sum of the user's residuals, so it explains
itself. Ratings are measured in standard deviations from the mean of all ratings.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nearkin_common.arrays import Doubles, Floats, Ints, Longs
from nearkin_common.kernels import kernel, one_blas_thread
from nearkin_recommender.model.histories import DAY, HOUR, NO_TIME, Histories
from nearkin_recommender.model.scale import Scale

MEMORY = 500  # how many of the user's latest ratings count
BIAS_PRIOR = 5.0  # pseudo-ratings that shrink each bias
_RESIDUAL_PRIOR = 20.0  # added to each squared norm in the cosine of residuals
_RATER_PRIOR = 2.0  # and in the cosine of who rated


class _Weights(NamedTuple):
    """The covariance's terms, against noise of 1; fitted on MovieLens validation data."""

    constant: float
    bias: float
    fame: float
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
    """Some items as one user meets them: with that user's own share of training taken out."""

    items: Ints
    times: Longs
    bias: Doubles
    fame: Doubles
    own_residual: Doubles  # 0 where training had no rating of this user's
    own_rating: Doubles  # 1 where it had one
    per_residual: Doubles  # one over the shrunk norm of others' residuals
    per_rater: Doubles  # one over the shrunk norm of other raters


class Predictor(NamedTuple):
    bias: Floats  # of each item
    fame: Floats  # centred log popularity
    counts: Floats  # ratings of each item
    # For the most rated items, sums over users: products of residuals on and below the diagonal,
    # and shared raters above it.
    pairs: Floats
    agreement: float = 1.0  # scales the terms for items that others rated alike

    def predict(
        self,
        scale: Scale,
        history: Histories,
        trained: Histories,
        targets: Ints,
        at: int,
        explain: bool,
    ) -> tuple[Doubles, Floats | None]:
        """The ratings of `targets`; with `explain`, also [history, targets] what each rating adds.

        `trained` is what training knew of this user.
        """
        weights = _UNTIMED if NO_TIME in history.times[:1] else _TIMED
        weights = weights._replace(
            residuals=weights.residuals * self.agreement, both=weights.both * self.agreement
        )
        recent = slice(-MEMORY, None)
        own = self._own_share(scale, trained)
        rated = self._meet(history.items[recent].copy(), history.times[recent].copy(), *own)
        asked = self._meet(targets, np.full(len(targets), at), *own)

        among = _covariance(self.pairs, weights, rated, rated, True)
        others = self.counts[rated.items] - rated.own_rating
        among.flat[:: len(among) + 1] += 1 + weights.rare_noise / (others + BIAS_PRIOR)
        across = _covariance(self.pairs, weights, asked, rated, False)
        surprises = history.values[recent] - (scale.mean + rated.bias * scale.spread)
        with one_blas_thread():  # on a busy server, LAPACK's threads mostly wait for each other
            factor = cho_factor(among.T, overwrite_a=True, check_finite=False)
            moves = across @ cho_solve(factor, surprises, check_finite=False)
            shares = cho_solve(factor, across.T, check_finite=False) if explain else None
        ratings = np.clip(scale.mean + asked.bias * scale.spread + moves, scale.low, scale.high)
        if shares is None:
            return ratings, None
        parts = np.zeros((len(history.items), len(targets)), np.float32)
        parts[recent] = shares * surprises[:, None]
        return ratings, parts

    def _own_share(self, scale: Scale, trained: Histories) -> tuple[Ints, Doubles]:
        """The items that training had from this user, in order, and the residuals it saw."""
        order = np.argsort(trained.items)
        return trained.items[order], residuals(trained, scale, self.bias)[order]

    def _meet(self, items: Ints, times: Longs, own_items: Ints, own_residuals: Doubles) -> _Items:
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
            bias=self.bias[items] - residual / (others + BIAS_PRIOR),
            fame=self.fame[items].astype(np.float64),
            own_residual=residual,
            own_rating=own,
            per_residual=(np.maximum(squares - residual**2, 0) + _RESIDUAL_PRIOR) ** -0.5,
            per_rater=(others + _RATER_PRIOR) ** -0.5,
        )


def residuals(histories: Histories, scale: Scale, bias: Floats) -> Doubles:
    """What is left of each rating after its item's bias, and then its user's."""
    left = (histories.values.astype(np.float64) - scale.mean) / scale.spread - bias[histories.items]
    users, lengths = histories.users, histories.lengths
    left -= (np.bincount(users, left, len(lengths)) / (lengths + BIAS_PRIOR))[users]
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
            value += weights.fame * rows.fame[row] * columns.fame[column]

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
