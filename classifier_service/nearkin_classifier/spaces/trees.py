"""Boosted trees as plain arrays. LightGBM grows them, and serving needs only the kernel here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin_common.arrays import Doubles, Ints, Longs, frozen, starts_of
from nearkin_common.kernels import kernel

ALL_FOLDS = -1

_GIL_WORK = 5_000  # a call that walks fewer trees keeps the GIL


@dataclass(frozen=True)
class Trees:
    """Several boosted models, each of which was trained without one fold of the rows.

    A node n >= 0 is an index into `splits` and `thresholds`, and any other is the leaf ~n. A
    model's trees add to each class's score in turn; with two classes all add to the second's.
    """

    splits: Ints  # (splits, 3): the axis, the node for values up to the threshold, and the other
    thresholds: Doubles
    leaves: Doubles
    roots: Ints  # the first node of each tree
    models: Longs  # (models, 3): the fold that it did not see, and the span of its trees in `roots`
    class_count: int

    @classmethod
    def parse(cls, models: Sequence[tuple[int, str]], axes: Longs, class_count: int) -> Self:
        """From each model's fold and LightGBM's text of it. Its columns were these `axes`."""
        text = "\n".join(model for _, model in models)

        def field(name: str, dtype: type = np.int64) -> Any:
            return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

        sizes = field("num_leaves") - 1
        first_split, first_leaf = starts_of(sizes)[:-1], starts_of(sizes + 1)[:-1]
        children = np.column_stack([field("left_child"), field("right_child")])
        shifts = first_split.repeat(sizes)[:, None], -first_leaf.repeat(sizes)[:, None]
        children += np.where(children >= 0, *shifts)
        starts = starts_of([model.count("\nTree=") for _, model in models])
        return cls(
            frozen(np.column_stack([axes[field("split_feature")], children]), np.int32),
            frozen(field("threshold", np.float64), np.float64),
            frozen(field("leaf_value", np.float64), np.float64),
            frozen(np.where(sizes > 0, first_split, ~first_leaf), np.int32),
            frozen(np.transpose([[fold for fold, _ in models], starts[:-1], starts[1:]]), np.int64),
            class_count,
        )

    def probabilities(self, points: Doubles, folds: Longs) -> Doubles:
        """For each point, the mean over the models that did not see its fold, or over ALL_FOLDS."""
        is_short = len(points) * len(self.roots) < _GIL_WORK
        return (_predict if is_short else _predict_without_gil)(*self._arguments, points, folds)

    def warm_up(self, points: Doubles) -> None:
        for predict in _predict, _predict_without_gil:
            predict(*self._arguments, points, np.full(len(points), ALL_FOLDS))

    def stored(self) -> dict[str, Any]:
        return {
            "guide-splits": self.splits,
            "guide-thresholds": self.thresholds,
            "guide-leaves": self.leaves,
            "guide-roots": self.roots,
            "guide-models": self.models,
        }

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        nodes = stored["guide-splits"], stored["guide-thresholds"], stored["guide-leaves"]
        return cls(*nodes, stored["guide-roots"], stored["guide-models"], len(stored["classes"]))

    @property
    def _arguments(self) -> tuple[Ints, Doubles, Doubles, Ints, Longs, int]:
        return self.splits, self.thresholds, self.leaves, self.roots, self.models, self.class_count


@kernel()
def _predict(
    splits: Ints,
    thresholds: Doubles,
    leaves: Doubles,
    roots: Ints,
    models: Longs,
    class_count: int,
    points: Doubles,
    folds: Longs,
) -> Doubles:
    """Give points (n, axes) their probabilities (n, classes): the mean of the models' softmaxes.

    All the points go through one model before the next, so that its trees stay in the cache.
    """
    sums, scores = np.zeros((len(points), class_count)), np.empty(class_count)
    first_class = 1 if class_count == 2 else 0
    nodes, walking = np.empty(len(roots), np.int32), np.empty(len(roots), np.int32)
    for model in range(len(models)):
        own = roots[models[model, 1] : models[model, 2]]
        for point in range(len(points)):
            if folds[point] != ALL_FOLDS and folds[point] != models[model, 0]:
                continue
            _descend(splits, thresholds, own, points[point], nodes, walking)
            scores[:], label = 0.0, first_class
            for tree in range(len(own)):
                scores[label] += leaves[np.uint32(~nodes[tree])]
                label = label + 1 if label + 1 < class_count else first_class
            largest, total = scores.max(), 0.0
            for label in range(class_count):
                scores[label] = np.exp(scores[label] - largest)
                total += scores[label]
            for label in range(class_count):
                sums[point, label] += scores[label] / total
    for point in range(len(points)):
        sums[point] /= sums[point].sum()
    return sums


@kernel(inline="always")
def _descend(
    splits: Ints, thresholds: Doubles, roots: Ints, point: Doubles, nodes: Ints, walking: Ints
) -> None:
    """Put each tree's leaf for the point in `nodes`. `walking` lists the trees not yet there.

    All the trees go down a level together. No step then waits for the one before, or for a branch,
    which makes it three times as fast. Unsigned indices spare numba's check for negative ones.
    """
    count = 0
    for tree in range(len(roots)):
        nodes[tree], walking[count] = roots[tree], tree
        count += roots[tree] >= 0
    while count:
        before, count = count, 0
        for at in range(before):
            own = np.uint32(walking[at])
            node = np.uint32(nodes[own])
            is_above = point[np.uint32(splits[node, 0])] > thresholds[node]
            nodes[own] = child = splits[node, np.uint32(1 + is_above)]
            walking[np.uint32(count)] = own
            count += child >= 0


@kernel(nogil=True)
def _predict_without_gil(*arguments: Any) -> Doubles:
    return _predict(*arguments)
