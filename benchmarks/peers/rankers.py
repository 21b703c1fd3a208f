"""The recommender's rivals in accuracy, and the settings that each may choose from.

A rival is fitted to a `Problem`, and gives a function from the judged users' weighted histories
to their scores. Both are [judged users, items].
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from scipy.linalg import inv
from scipy.sparse import csr_matrix, diags

DAY = 86_400


def ease(problem, weights, ridge, half_life=inf):
    """EASE (Steck, 2019) with no weight pruned. A rating counts half after `half_life` days."""
    decayed = weights * 0.5 ** ((problem.times.max() - problem.times) / DAY / half_life)
    x = problem.matrix(decayed * np.linalg.norm(weights) / np.linalg.norm(decayed))
    few_users = x.shape[0] < np.count_nonzero(x.getnnz(axis=0) > 1)
    return (_ease_among_users if few_users else _ease_among_items)(x, ridge)


def _ease_among_users(x, ridge):
    """By Woodbury's identity, which needs an inverse of only users x users."""
    solved = x.T @ _ridge_inverse(x @ x.T, ridge)
    diagonal = 1 - np.asarray(x.T.multiply(solved).sum(axis=1)).ravel()
    return lambda histories: (histories @ solved) @ x / diagonal  # right for unseen items


def _ease_among_items(x, ridge):
    """Items with one rater are eliminated by a Schur complement, which halves the inverse's side.

    They count in full in the fit and in histories, but get no score.
    """
    is_shared = x.getnnz(axis=0) > 1
    shared, single = x[:, is_shared], x[:, ~is_shared]
    scaled = diags(1 / (ridge + np.asarray(single.power(2).sum(axis=1)).ravel())) @ shared
    inverse = _ridge_inverse(ridge * shared.T @ scaled, ridge)
    inverse /= -inverse.diagonal()

    def score(histories):
        scores = np.zeros(histories.shape, np.float32)
        through_single = histories[:, ~is_shared] @ single.T @ scaled
        scores[:, is_shared] = (histories[:, is_shared] - through_single) @ inverse
        return scores

    return score


def _ridge_inverse(gram, ridge):
    gram = gram.toarray(order="F")
    gram[np.diag_indices_from(gram)] += ridge
    return inv(gram, assume_a="pos", overwrite_a=True).T  # symmetric, and now in row order


def als(problem, weights, **settings):
    model = AlternatingLeastSquares(**settings, random_state=0, num_threads=1)
    model.fit(problem.matrix(weights), show_progress=False)
    return lambda _: model.user_factors[problem.judged] @ model.item_factors.T


def bm25(problem, weights, **settings):
    model = BM25Recommender(**settings, num_threads=1)
    model.fit(problem.matrix(weights).astype(np.float64), show_progress=False)
    similarity = model.similarity.astype(np.float32)
    return lambda histories: (histories @ similarity).toarray()


def sequential_rules(problem, weights, steps, backward, damping):
    """Counts how often one item follows another within `steps` ratings, the nearer the more.

    Going before counts `backward` times as much. A rule is divided by the root of its first item's
    total, and by the power `damping` of its second's.
    """
    lags = np.arange(1, steps + 1)
    first, column = np.nonzero(problem.later_ratings[:, None] >= lags)
    second = first + lags[column]
    strengths = (weights[first] * weights[second] * (1 - column / steps)).astype(np.float32)
    size = problem.shape[1]
    rules = csr_matrix((strengths, (problem.items[first], problem.items[second])), (size, size))
    totals = np.bincount(problem.items, weights, size).astype(np.float32) + 5  # shrinks rare items
    rules = diags(totals**-0.5) @ (rules + backward * rules.T) @ diags(totals**-damping)
    return lambda histories: (histories @ rules).toarray()


def no_model(problem, weights):
    """Leaves the ranking to recent popularity."""
    return lambda histories: np.zeros(histories.shape, np.float32)


class Rival(NamedTuple):
    """Each setting has a ladder of values. Tuning starts from the middle one."""

    fit: Callable
    fitting: dict[str, list]  # the arguments of `fit`
    scoring: dict[str, list]  # those of `Problem.top_lists`, which need no new fit


RIDGES = [1, 3, 10, 30, 100, 200, 400, 1_000, 3_000, 10_000, 30_000]
WINDOWS = [0.25, 0.5, 1, 2, 4, 7, 14, 30, 90, 365, 1_000, 3_000, inf]
RECENCY = {
    "decay": [0, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2.5],
    "window": WINDOWS,
    "trend": [0, 0.05, 0.1, 0.25, 0.5, 1, 1.5],
    "popular": [0, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8],
}
RIVALS = {
    "EASE": Rival(ease, {"ridge": RIDGES}, {}),
    "ALS": Rival(
        als,
        {
            "factors": [1, 2, 4, 8, 16, 32, 48, 64, 128, 256, 512],
            "regularization": [0.3, 1, 3, 10, 30, 60, 100, 300, 1_000],
            "alpha": [0.25, 0.5, 1, 3, 6, 12, 25, 50, 100],
        },
        {},
    ),
    "BM25": Rival(
        bm25,
        {
            "K": [10, 20, 50, 150, 400, 1_000, 3_000],
            "K1": [0, 0.1, 0.4, 1.2, 5, 20, 100, 500, 2_500],
            "B": [0, 0.03, 0.1, 0.25, 0.5, 0.75, 1],
        },
        {},
    ),
    "temporal EASE": Rival(
        ease,
        {"ridge": RIDGES, "half_life": [4, 10, 30, 100, 365, 1_000, 3_000, 9_000, inf]},
        RECENCY,
    ),
    "sequential rules": Rival(
        sequential_rules,
        {
            "steps": [1, 2, 5, 10, 20, 40, 80, 160, 320],
            "backward": [0, 0.25, 0.5, 0.75, 1],
            "damping": [0, 0.15, 0.3, 0.5, 0.7],
        },
        RECENCY,
    ),
    "tuned recent popularity": Rival(no_model, {}, {"window": WINDOWS, "popular": [1]}),
}
