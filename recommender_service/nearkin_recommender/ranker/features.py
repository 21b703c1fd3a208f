"""What the ranker knows of a candidate.

Most features are sums over the history: of a table's weight from each history item to the
candidate, times that item's weight under one of several weightings. So a score can be shared out
among the history's items. The others describe the candidate, or the request.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from nearkin_common.arrays import Floats, Integer, Ints, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_recommender.data.histories import DAY, HALF_LIVES, TALLIES, VISIT, Histories
from nearkin_recommender.data.scale import Confidence, confidence_weights
from nearkin_recommender.linalg.csr import CSR, padded_tuple
from nearkin_recommender.ranker.nominees import Nominees
from nearkin_recommender.ranker.weightings import (
    DISLIKE,
    DOZEN,
    LANES,
    MAX_DEPTH,
    WEIGHTINGS,
    latest_weights,
    neighbors_read,
)
from nearkin_recommender.scorers.trend import WINDOWS, Trend, window_shares

# The rows of a features array. From HISTORY on come the tallies, if any, and the tables' sums.
FIRST_STAGE, DISLIKED = 0, 1
_POPULARITY, _LIKE_RATE, _TREND = 2, 3, 4
_LENGTH, _TASTE, _GAP, _IN_VISIT, HISTORY = range(_TREND + len(WINDOWS), _TREND + len(WINDOWS) + 5)

_SLOTS = 10  # for tables


class Sources(NamedTuple):
    """What features are made from."""

    tables: tuple[CSR, ...]  # rows best first. The first is of similar items, the last of related
    levels: Floats  # a typical large weight of each table, by which its sums are divided
    items: Floats  # [items, 2]: popularity and like rate
    trend: Trend
    confidence: Confidence
    tallied: bool
    timed: bool

    @classmethod
    def of(
        cls,
        tables: Mapping[str, CSR],
        items: Floats,
        trend: Trend,
        confidence: Confidence,
        tallied: bool,
        timed: bool,
    ) -> Self:
        levels = [_level(table, items[:, 0]) for table in tables.values()]
        return cls(
            padded_tuple([*tables.values()], _SLOTS),
            frozen(levels, np.float32),
            items,
            trend,
            confidence,
            tallied,
            timed,
        )

    @property
    def nominees(self) -> Nominees:
        trend, related = self.trend, self.tables[len(self.levels) - 1]
        return Nominees(trend.ends, trend.trending, related, self.confidence.disliked, self.timed)

    @property
    def width(self) -> int:
        """The number of features."""
        return HISTORY + TALLIES * self.tallied + WEIGHTINGS * len(self.levels)

    def features(
        self, histories: Histories, times: Longs, candidates: Ints, scores: Floats
    ) -> Floats:
        """[users, features, candidates], given the first stage's `scores`."""
        out = np.empty((len(times), self.width, candidates.shape[1]), np.float32)
        _fill_all(self, histories, times, candidates, scores, out)
        return out

    def shared_out(self, history: Histories, at: int, targets: Ints, slopes: Floats) -> Floats:
        """[history, targets]: each item's part in the features, times their `slopes`.

        `slopes` is [features, targets]. The first stage's score is left out.
        """
        parts = _share_out_sums(self, history, frozen(targets, np.int32), slopes)
        if self.tallied:
            entries, places = np.nonzero(history.items[:, None] == targets)
            tallies = history.tallies[entries] * _fading(self.trend, history.times[-1], at)
            parts[entries, places] += (tallies * slopes[HISTORY : HISTORY + TALLIES, places].T).sum(
                axis=1
            )
        return parts

    def without_history(self, features: Floats) -> Floats:
        """One user's `features` with those sums set to 0."""
        bare = np.zeros_like(features)
        bare[_POPULARITY:HISTORY] = features[_POPULARITY:HISTORY]
        return bare


def _level(table: CSR, popularity: Floats) -> float:
    """The mean norm of the rows, weighted by how often each is in a history."""
    rows = np.repeat(np.arange(table.rows), table.lengths)
    norms = np.sqrt(np.bincount(rows, np.square(table.weights), table.rows))
    return float(np.average(norms, weights=popularity)) or 1.0


@kernel(nogil=True)
def _fill_all(
    sources: Sources,
    histories: Histories,
    times: Longs,
    candidates: Ints,
    scores: Floats,
    out: Floats,
) -> None:
    confidences = confidence_weights(histories, sources.confidence)
    places = np.zeros(len(sources.items), np.int32)
    for user in range(len(times)):
        fill(
            sources, histories, confidences, user, times[user], candidates[user], places, out[user]
        )
        out[user, FIRST_STAGE] = scores[user]


@kernel(fastmath=True)
def fill(
    sources: Sources,
    histories: Histories,
    confidences: Floats,
    user: Integer,
    at: int,
    candidates: Ints,
    places: Ints,
    out: Floats,
) -> None:
    """Fill `out`, [features, candidates], for one user, but for the first stage's score.

    A candidate may be -1, for none. `places` is scratch space: a 0 for each item.
    """
    first, end = histories.starts[user], histories.starts[user + 1]
    out[:] = 0
    if first == end:
        return
    for place, item in enumerate(candidates):
        if item >= 0:
            places[item] = place + 1
            out[_POPULARITY, place], out[_LIKE_RATE, place] = (
                sources.items[item, 0],
                sources.items[item, 1],
            )
    window_shares(sources.trend, at, candidates, out[_TREND:_LENGTH])

    weights = latest_weights(
        histories, user, confidences, sources.confidence.disliked, sources.timed
    )
    start, last, taste = end - len(weights), histories.times[end - 1], 0.0
    for entry in range(len(weights)):
        taste += weights[entry, DOZEN] ** 2 * math.log1p(
            sources.items[histories.items[start + entry], 0]
        )
    out[_LENGTH], out[_TASTE] = end - first, taste / max((weights[:, DOZEN] ** 2).sum(), 1e-9)
    out[_GAP], out[_IN_VISIT] = _gap(sources.trend, last, at) / DAY, at - last < VISIT

    row = HISTORY
    if sources.tallied:
        fading = _fading(sources.trend, last, at)
        for entry in range(first, end):
            own = places[histories.items[entry]] - 1
            if own >= 0:
                for column in range(TALLIES):
                    out[row + column, own] = histories.tallies[entry, column] * fading[column]
        row += TALLIES

    sums = np.empty((len(candidates) + 1, LANES), np.float32)
    hits = np.empty(MAX_DEPTH + 1, np.int64)
    for number in range(len(sources.levels)):
        starts, columns, values = sources.tables[number]
        sums[:] = 0
        for entry in range(len(weights)):
            item = histories.items[start + entry]
            first_cell, stop = neighbors_read(starts, item, weights[entry, DOZEN])
            count = np.uint64(0)  # without a branch, which could not be predicted
            for cell in range(np.uint64(first_cell), np.uint64(stop)):
                hits[count] = cell
                count += np.uint64(places[np.uint32(columns[cell])] != 0)
            for hit in range(count):
                found = np.uint64(hits[hit])
                target, value = np.uint32(places[np.uint32(columns[found])]), values[found]
                for weighting in range(LANES):
                    sums[target, weighting] += value * weights[entry, weighting]
        factor = np.float32(1) / sources.levels[number]
        for place in range(len(candidates)):
            for weighting in range(WEIGHTINGS):
                out[row + weighting, place] = sums[place + 1, weighting] * factor
            if number == 0:
                out[DISLIKED, place] = sums[place + 1, DISLIKE] * factor
        row += WEIGHTINGS
    for item in candidates:
        places[max(item, 0)] = 0


@kernel()
def _share_out_sums(sources: Sources, history: Histories, targets: Ints, slopes: Floats) -> Floats:
    confidences = confidence_weights(history, sources.confidence)
    weights = latest_weights(
        history, np.int64(0), confidences, sources.confidence.disliked, sources.timed
    )
    parts = np.zeros((len(history.items), len(targets)), np.float32)
    neighbors, start = np.zeros(len(sources.items), np.float32), len(parts) - len(weights)
    for number, level in enumerate(sources.levels):
        starts, columns, values = sources.tables[number]
        row = len(slopes) - WEIGHTINGS * (len(sources.levels) - number)
        for entry, own in enumerate(weights):
            first, stop = neighbors_read(starts, history.items[start + entry], own[DOZEN])
            for cell in range(first, stop):
                neighbors[columns[cell]] = values[cell] / level
            for place, target in enumerate(targets):
                slope = own[DISLIKE] * slopes[DISLIKED, place] * (number == 0)
                for weighting in range(WEIGHTINGS):
                    slope += own[weighting] * slopes[row + weighting, place]
                parts[start + entry, place] += neighbors[target] * slope
            for cell in range(first, stop):
                neighbors[columns[cell]] = 0
    return parts


@kernel()
def _gap(trend: Trend, last: Integer, at: Integer) -> int:
    """The seconds since the user's last event. Time stands still after the end of the data, as
    the model knows nothing of it, and so that a precomputed list stays right."""
    return max(0, int(min(at, max(trend.ends[-1], last + VISIT)) - last))


@kernel()
def _fading(trend: Trend, last: Integer, at: Integer) -> Floats:
    """What is left of each tally by the time of the request."""
    left: Floats = (0.5 ** (_gap(trend, last, at) / HALF_LIVES)).astype(np.float32)
    return left
