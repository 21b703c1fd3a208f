"""A network with one hidden layer, trained on the softmax over each list's candidates."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from nearkin_common.arrays import Floats, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_common.registry import Part
from nearkin_recommender.ranker.features import DISLIKED, FIRST_STAGE

_HIDDEN = 16
_EPOCHS, _MIN_STEPS, _BATCH = 8, 300, 48  # a batch is so many lists
_RATE, _DECAY = 0.01, 0.2  # AdamW's


class Network(NamedTuple):
    """With z the squashed features, the score is `direct` z + `output` relu(`hidden` z + `bias`),
    plus `offset`."""

    gains: Floats  # each feature is multiplied by its own before it is squashed
    hidden: Floats  # [units, features]
    bias: Floats
    output: Floats
    direct: Floats
    offset: float = 0.0

    @classmethod
    def of(cls, *arrays: Floats, offset: float = 0.0) -> Self:
        gains, hidden, bias, output, direct = (frozen(array, np.float32) for array in arrays)
        return cls(gains, hidden, bias, output, direct, float(offset))

    @classmethod
    def mean(cls, networks: Sequence[Self]) -> Self:
        """The one network that gives the mean score of several with the same gains."""
        gains, hidden, bias, output, direct, offsets = zip(*networks, strict=True)
        joined = (
            np.concatenate(hidden),
            np.concatenate(bias),
            np.concatenate(output) / len(networks),
        )
        return cls.of(gains[0], *joined, np.mean(direct, axis=0), offset=np.mean(offsets))

    def with_first_stage(self, share: float) -> Self:
        """With so much more of the first stage's score."""
        direct = self.direct + share * (np.arange(len(self.direct)) == FIRST_STAGE)
        return self._replace(direct=frozen(direct, np.float32))

    def rescaled(self, zero: float, one: float) -> Self:
        """With those two scores moved to 0 and 1."""
        span = max(one - zero, 1e-6)
        scaled = self.output / span, self.direct / span
        return self.of(
            self.gains, self.hidden, self.bias, *scaled, offset=(self.offset - zero) / span
        )

    def slopes(self, features: Floats, bare: Floats) -> Floats:
        """[features, candidates]: times the features' rises from `bare`, they give the score's.

        Each nonlinear step is replaced by its secant (DeepLIFT's rescale rule; Shrikumar, 2017).
        """

        def secant(rise: Floats, run: Floats, flat: Any) -> Floats:
            is_flat = np.abs(run) < 1e-7
            return np.where(is_flat, flat, rise / np.where(is_flat, 1, run))

        gains = self.gains[:, None].astype(np.float64)
        z, z0 = _squashed(features * gains), _squashed(bare * gains)
        units, units0 = (self.hidden @ each + self.bias[:, None] for each in (z, z0))
        active = secant(np.maximum(units, 0) - np.maximum(units0, 0), units - units0, units > 0)
        by_z = self.direct[:, None] + self.hidden.T @ (self.output[:, None] * active)
        return np.asarray(by_z * secant(z - z0, features - bare, gains), np.float32)

    def stored(self) -> dict[str, Any]:
        return dict(zip(_STORED, self, strict=True))

    @classmethod
    def load(cls, part: Part) -> Self:
        return cls(*(part[name] for name in _STORED))


_STORED = ("gains", "hidden", "bias", "output", "direct", "offset")


@kernel(fastmath=True)
def _squashed(value: Any) -> Any:
    """Like the value near 0, and like its fourth root far from it."""
    root = np.sqrt(np.float32(1) + np.abs(value))
    return value / (root * np.sqrt(root))


@kernel(fastmath=True, error_model="numpy")
def forward(network: Network, features: Floats, scores: Floats) -> None:
    """Fill `scores` from `features`, [features, candidates], which it overwrites."""
    gains, hidden, bias, output, direct, offset = network
    size = len(scores)
    scores[:] = offset
    for feature in range(len(gains)):
        row, gain, weight = features[feature], gains[feature], direct[feature]
        for place in range(size):
            row[place] = _squashed(row[place] * gain)
            scores[place] += weight * row[place]
    # By hand, four features a pass: BLAS would start threads for a product as small as this.
    sums, last = np.empty(size, np.float32), len(gains) - 1
    for unit in range(len(bias)):
        sums[:] = bias[unit]
        for first in range(0, len(gains), 4):
            a, b = features[first], features[min(first + 1, last)]
            c, d = features[min(first + 2, last)], features[min(first + 3, last)]
            by_a, by_b = hidden[unit, first], _weight(hidden, unit, first + 1)
            by_c, by_d = _weight(hidden, unit, first + 2), _weight(hidden, unit, first + 3)
            for place in range(size):
                sums[place] += by_a * a[place] + by_b * b[place] + by_c * c[place] + by_d * d[place]
        weight = output[unit]
        for place in range(size):
            scores[place] += weight * max(sums[place], np.float32(0))


@kernel()
def _weight(hidden: Floats, unit: int, feature: int) -> np.float32:
    return np.float32(hidden[unit, feature] if feature < hidden.shape[1] else 0)


class Examples:
    """Lists of candidates to learn from, as arrays of [lists, candidates].

    `targets` says how much each was wanted. `priors` is the log of how many candidates each stands
    for, where not all are kept.
    """

    def __init__(self, features: Floats, targets: Floats, priors: Floats) -> None:
        """`features`, [lists, features, candidates], is overwritten."""
        self._targets, self._priors = targets / targets.sum(axis=1, keepdims=True), priors
        self._odds = np.sqrt((targets == 1).sum(axis=1).clip(1, 10))  # a large order teaches more
        some = features[:: len(features) // 2_000 + 1]
        varies = np.ptp(some, axis=(0, 2)) > 0  # of any other feature, nothing can be learned
        sizes = np.sqrt(np.square(some).mean(axis=(0, 2)))
        self._gains = np.where(varies, 2 / (sizes + 1e-6), 0).astype(np.float32)
        self._z = features
        for lists in np.array_split(features, len(features) // 256 + 1):
            lists[:] = _squashed.py_func(lists * self._gains[:, None])  # type: ignore[attr-defined]
        self._means, self._spreads = some.mean(axis=(0, 2)), some.std(axis=(0, 2)) + 0.05
        for lists in np.array_split(features, len(features) // 256 + 1):
            lists[:] = (lists - self._means[:, None]) / self._spreads[:, None]

    def fit(self, lists: Longs, seed: int) -> Network:
        """A network trained on some of the lists. Dislikes can only lower its scores."""
        random, width = np.random.default_rng(seed), self._z.shape[1]
        weights = [
            random.normal(0, width**-0.5, (_HIDDEN, width)).astype(np.float32),
            np.zeros(_HIDDEN, np.float32),
            random.normal(0, 0.1, _HIDDEN).astype(np.float32),
            np.zeros(width, np.float32),
        ]
        hidden, bias, output, direct = weights
        moments = [np.zeros((2, *each.shape), np.float32) for each in weights]
        steps = max(_EPOCHS * len(lists) // _BATCH, _MIN_STEPS)
        batches = random.choice(
            lists, (steps, _BATCH), p=self._odds[lists] / self._odds[lists].sum()
        )
        for step, batch in enumerate(batches, 1):
            rate = _RATE * min(step / 20, 1, 2 * (1 - step / (steps + 1)))
            gradients = self._gradients(weights, batch)
            for each, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                each -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + _DECAY * each)
            hidden[:, DISLIKED], direct[DISLIKED] = 0, min(direct[DISLIKED], 0)
        hidden, direct = hidden / self._spreads, direct / self._spreads
        return Network.of(
            self._gains,
            hidden,
            bias - hidden @ self._means,
            output,
            direct,
            offset=-direct @ self._means,
        )

    def _gradients(self, weights: Sequence[Floats], batch: Longs) -> list[Floats]:
        hidden, bias, output, direct = weights
        z = self._z[batch]
        units = np.maximum(hidden @ z + bias[:, None], 0)
        logits = output @ units + direct @ z + self._priors[batch]
        errors = (softmax(logits, axis=1) - self._targets[batch]) / len(batch)
        by_unit = (units > 0) * errors[:, None, :]
        return [
            (by_unit @ z.transpose(0, 2, 1)).sum(axis=0) * output[:, None],
            by_unit.sum(axis=(0, 2)) * output,
            (units @ errors[:, :, None]).sum(axis=0)[:, 0],
            (z @ errors[:, :, None]).sum(axis=0)[:, 0],
        ]
