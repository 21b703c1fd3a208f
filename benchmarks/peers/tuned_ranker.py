"""Tunes one of `rankers` on a validation problem, and prints its settings and its top-10 lists.

Arguments: the rival's name, the validation problem's file, and the files of the test problems.
"""

import json
import sys
import warnings
from functools import cache, lru_cache
from itertools import combinations, product
from math import inf

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.peers.rankers import DAY, RIVALS

TOP = 10
DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)


class Problem:
    """Training ratings, by user and oldest first, and who asks for a list at what time."""

    def __init__(self, path):
        arrays = np.load(path)
        self.starts, self.items, self.times = arrays["starts"], arrays["items"], arrays["times"]
        self.shape, self.judged = tuple(arrays["shape"]), arrays["judged"]
        self.inputs = dict(zip(arrays["input_names"].tolist(), arrays["inputs"], strict=True))
        self.request_times = np.minimum(arrays["request_times"], self.times.max() + 1)
        ends = np.repeat(self.starts[1:], np.diff(self.starts))
        self.later_ratings = ends - 1 - np.arange(len(ends))  # by the same user
        self.seen = self.matrix(self.inputs["all"])[self.judged].nonzero()
        self.recent_popularity = lru_cache(3)(self._recent_popularity)

    def matrix(self, weights):
        """Users x items, from a weight for each rating."""
        weights = np.where(weights > 1e-6, weights, 0).astype(np.float32)
        result = csr_matrix((weights, self.items, self.starts), self.shape, copy=True)
        result.eliminate_zeros()
        result.sort_indices()
        return result

    def top_lists(self, score, input, decay=0, window=inf, trend=0, popular=0):
        """The best unseen items by `score`, a fitted rival.

        The nth latest item of a history weighs n ** -decay. Scores are multiplied by the power
        `trend` of an item's rise in the `window` days before the request, and scaled to a top of 1.
        Then `popular` times its popularity in those days is added.
        """
        recency = (1.0 + self.later_ratings) ** -decay
        scores = score(self.matrix(self.inputs[input] * recency)[self.judged])
        scores = np.ascontiguousarray(scores, np.float32)
        scores[self.seen] = 0
        if trend or popular:
            recent, log_rise = self.recent_popularity(input, window)
            scores *= np.exp(trend * log_rise)
            scores /= np.maximum(scores.max(axis=1, keepdims=True), 1e-9)
            scores += popular * recent
        counts = np.bincount(self.items, minlength=self.shape[1]).astype(np.float32)
        scores += 1e-6 * counts / counts.sum()  # a user without scores gets the popular items
        scores[self.seen] = -np.inf
        lists = np.empty((len(scores), TOP), np.int64)
        for place in range(TOP):
            lists[:, place] = scores.argmax(axis=1)
            scores[np.arange(len(scores)), lists[:, place]] = -np.inf
        return lists

    def _recent_popularity(self, input, window):
        """For each request, items' shares of the top count, and their log rise over the usual."""
        order, size = np.argsort(self.times), self.shape[1]
        times, items, weights = self.times[order], self.items[order], self.inputs[input][order]
        starts, ends = np.searchsorted(times, self.request_times - [[window * DAY], [0]])
        recent = np.empty((len(ends), size), np.float32)
        for row, part in enumerate(map(slice, starts, ends)):
            recent[row] = np.bincount(items[part], weights[part], size)
        usual = (np.bincount(items, weights, size) / weights.sum()).astype(np.float32)
        log_rise = np.log((recent + 1) / (recent.sum(axis=1, keepdims=True) * usual + 1))
        return recent / np.maximum(recent.max(axis=1, keepdims=True), 1e-9), log_rise


def lister(rival, problem):
    """A function from settings to lists. Settings that differ only in scoring share a fit."""

    @lru_cache(4)
    def fitted(input, *values):
        fitting = dict(zip(rival.fitting, values, strict=True))
        return rival.fit(problem, problem.inputs[input], **fitting)

    def lists(settings):
        score = fitted(settings["input"], *(settings[name] for name in rival.fitting))
        scoring = {name: settings[name] for name in rival.scoring}
        return problem.top_lists(score, settings["input"], **scoring)

    return lists


def tuned(rival, path):
    """Climbs to the best nDCG, until no move of one setting, or of two that are fitted, gains."""
    problem, arrays = Problem(path), np.load(path)
    ladders = rival.scoring | {"input": list(problem.inputs)} | rival.fitting
    rows, lists = np.arange(len(problem.judged))[:, None], lister(rival, problem)
    relevant = np.zeros((len(rows), problem.shape[1]), np.bool_)
    relevant[tuple(arrays["relevant"])] = True
    ideal = np.cumsum(DISCOUNTS)[np.minimum(relevant.sum(axis=1), TOP) - 1]

    def settings(places):
        return {name: ladders[name][place] for name, place in zip(ladders, places, strict=True)}

    @cache
    def ndcg(places):
        if not all(
            0 <= at < len(ladder) for at, ladder in zip(places, ladders.values(), strict=True)
        ):
            return -inf
        return np.mean(relevant[rows, lists(settings(places))] @ DISCOUNTS / ideal)

    def climbed(places, moves):
        for move in moves:
            while True:
                moved = tuple(
                    at + move.get(name, 0) for name, at in zip(ladders, places, strict=True)
                )
                if ndcg(places) >= ndcg(moved):
                    break
                places = moved
        return places

    # Scoring is cheap, so its settings may also jump over a dip.
    jumps = [{n: step} for n in rival.scoring for step in (1, -1, 2, -2, 4, -4)]
    steps = [{name: step} for name in ["input", *rival.fitting] for step in (1, -1)]
    pairs = [
        dict(zip(names, signs, strict=True))
        for names in combinations(rival.fitting, 2)
        for signs in product((1, -1), repeat=2)
    ]
    best, last = tuple(len(ladder) // 2 for ladder in ladders.values()), None
    while best != last:
        last, best = best, climbed(best, jumps + steps)
        if best == last:
            best = climbed(best, pairs)
    return settings(best)


def main(name, validation, *tests):
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    settings = tuned(RIVALS[name], validation)
    lists = [lister(RIVALS[name], Problem(path))(settings).tolist() for path in tests]
    print(json.dumps({"settings": settings, "lists": lists}))


if __name__ == "__main__":
    main(*sys.argv[1:])
