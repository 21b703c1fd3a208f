"""New items in lists and histories. Their proxies stand in for them, whatever ranks the list."""

import heapq
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from nearkin_common.arrays import Doubles, Flags, Floats, Ints
from nearkin_recommender.data.histories import Histories, without_seen
from nearkin_recommender.linalg.topk import best
from nearkin_recommender.live.proxies import NewItems
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.explain import with_reasons
from nearkin_recommender.pipeline.predict import check_rated, predict
from nearkin_recommender.pipeline.query import Context, Picks

# Chosen as the proxies' constants were. At 1, new films cost MovieLens 1% of its nDCG.
DISCOUNT = 0.6  # what an item that nobody has taken gets of its proxies' scores
_PROVEN = 1.5  # and what one with many takers gets
_HALFWAY = 10  # takers
_OWN_SUPPORT = 0.3  # what a proxy's resemblance to itself counts for
_CAREFUL = 20  # the last entries of a history get typical proxies, and earlier ones the nearest
_PLACES_FOR_EACH = 5  # a list holds one new item in so many, unless it would be short


class Standing:
    """How the new items stand, as long as the catalog, the filter and their takers stay the same.

    A new item's score is a discounted mean of its proxies' scores in the first stage.
    """

    def __init__(
        self,
        model: Model,
        new: NewItems,
        passed: Flags | None,
        takers: Mapping[int, int],
        width: int,
    ) -> None:
        """`takers` counts each new item's live users."""
        self.new, self._passed, self._takers, self._width = new, passed, takers, width
        self.allowed = widened(passed, new.size, width)
        self.trained = self.allowed[: new.size] & new.is_trained[:-1]
        # By user id, the length of a precomputed list that no new item gets into. Finding that out
        # takes ten times as long as looking the list up.
        self.settled: dict[str, int] = {}

        counts = np.zeros(len(new.items))
        if takers:
            rows = new.rows.take([*takers], mode="clip")
            counts[rows[rows >= 0]] = np.array([*takers.values()])[rows >= 0]
        self.trust = DISCOUNT + (_PROVEN - DISCOUNT) * counts / (counts + _HALFWAY)
        # With enough takers it is as popular as the most popular item.
        earned = counts / np.maximum(counts + _HALFWAY, model.catalog.counts.item(0))
        self.popularity = DISCOUNT * new.means(model.popularity.scores) * (1 - earned) + earned

    def holds_for(
        self, new: NewItems, passed: Flags | None, takers: Mapping[int, int], width: int
    ) -> bool:
        is_same = new is self.new and passed is self._passed
        return is_same and takers == self._takers and width == self._width


def stood_in(model: Model, standing: Standing, context: Context) -> tuple[Context, Histories]:
    """`context` with trained items only; and the entry that each one of its history stands for.

    A new item's entry goes to a proxy that the history lacks, which stays recommendable.
    """
    new, (query, allowed, history, trained, ranking) = standing.new, context
    is_own = allowed is not standing.allowed  # a placement's
    allowed = allowed[: new.size] & standing.trained if is_own else standing.trained
    places = (~new.are_trained(history.items)).nonzero()[0]
    if not len(places):
        return Context(query, allowed, history, trained, ranking), history
    if not query.allow_seen:
        allowed = without_seen(allowed, history)
    items, tallies = history.items.copy(), history.tallies.copy()
    taken = set(items.tolist())
    for place in places[::-1].tolist():
        nearest, weights = new.as_trained(items.item(place))
        is_recent = place >= len(items) - _CAREFUL
        proxies = _by_typicality(model, nearest, weights) if is_recent else nearest.tolist()
        items[place] = next((each for each in proxies if each not in taken), -1)
        taken.add(items.item(place))
    tallies[places] = 0  # nobody bought the proxy, so nobody buys it again
    stand_ins = Histories.of(history.starts, items, history.values, history.times, tallies)
    query, kept = query._replace(allow_seen=True), items >= 0
    return Context(query, allowed, stand_ins.where(kept), trained, ranking), history.where(kept)


def add_new_items(
    standing: Standing, context: Context, trained: Context, personal: Floats, picks: Picks
) -> Picks:
    """Merge new items into `picks`, which were ranked for `trained` from the `personal` scores.

    One gets a place if it would have had one in the first stage's own list.
    """
    new, query, popularity = standing.new, context.query, trained.ranking.retriever.popularity
    share = popularity.share_at(query.at) if any(picks.personal) or personal.any() else 1.0
    own = standing.trust * new.means(personal)
    rows, scores = best(
        own + max(share, 1e-9) * standing.popularity,
        _left(context)[new.items],
        new_item_quota(query.n, len(picks.items)),
    )
    if picks.items and len(rows):
        totals = personal + share * popularity.scores if share else personal
        last = best(totals, _left(trained), len(picks.items))[1].item(-1)
        if scores.item(0) <= last and len(picks.items) == query.n:
            return picks
        scores = scores + (min(picks.scores) - last) - 1e-9
    more = Picks(new.items[rows].tolist(), scores.tolist(), (own[rows] != 0).tolist())
    return merged(picks, more, query.n)


def annotate(
    model: Model, standing: Standing, trained: Context, entries: Histories, picks: Picks
) -> Picks:
    """Add the predicted ratings and the reasons that the query asks for, of new items too."""
    new, query, retriever = standing.new, trained.query, trained.ranking.retriever
    if query.predict:
        check_rated(model)
        if model.predictor:
            ratings, _ = predict_any(model, new, trained, picks.items)
            picks = picks._replace(ratings=ratings.tolist())
    if not query.explain:
        return picks
    items = np.array(picks.items, np.int32)
    is_trained = new.are_trained(items)
    parts = np.zeros((len(entries.items), len(items)), np.float32)
    parts[:, is_trained] = trained.ranking.contributions(
        trained.history, query.at, items[is_trained]
    )
    if len(rows := new.rows[items[~is_trained]]):
        proxies, weights = _spread(new, new.items[rows].tolist())
        by_proxy = retriever.contributions(trained.history, query.at, proxies)
        parts[:, ~is_trained] = by_proxy @ weights * standing.trust[rows]
    return with_reasons(model, query, entries, picks, parts)


def predict_any(
    model: Model,
    new: NewItems | None,
    context: Context,
    items: Sequence[int],
    explain: bool = False,
) -> tuple[Doubles, Floats | None]:
    """`predict`, where an item that came after training gets the mean of its proxies' ratings."""
    if not new or max(items, default=0) < new.size:
        return predict(model, context, items, explain)
    targets, weights = _spread(new, items, keep_below=new.size)
    ratings, parts = predict(model, context, targets.tolist(), explain)
    return ratings @ weights / weights.sum(axis=0), None if parts is None else parts @ weights


def new_item_quota(n: int, trained: int) -> int:
    """How many new items a list of `n` may hold, if there are so many `trained` ones for it."""
    return max(1, n // _PLACES_FOR_EACH, n - trained)


def merged(picks: Picks, more: Picks, n: int) -> Picks:
    """Each of `more` goes before the first of `picks` with a lower score."""
    both = (zip(*each[:3], strict=True) for each in (picks, more))
    first: list[Any] = [*islice(heapq.merge(*both, key=lambda entry: -entry[1]), n)]
    return Picks(*map(list, zip(*first, strict=True))) if first else picks


def widened(allowed: Flags | None, size: int, width: int) -> Flags:
    """A copy of a filter's result for at least `width` items, of which the version has `size`."""
    flags = np.zeros(max(width, 0 if allowed is None else len(allowed)), np.bool_)
    flags[: size if allowed is None else len(allowed)] = True if allowed is None else allowed
    return flags


def _left(context: Context) -> Flags:
    query, allowed, history, *_ = context
    return allowed if query.allow_seen else without_seen(allowed, history)


def _by_typicality(model: Model, proxies: Ints, weights: Floats) -> list[int]:
    """First the proxies that most resemble the others. The nearest may share just one odd word."""
    shares = dict(zip(proxies.tolist(), weights.tolist(), strict=True))
    support = {proxy: _OWN_SUPPORT * share for proxy, share in shares.items()}
    for proxy, share in shares.items():
        for other, similarity in zip(
            *(each.tolist() for each in model.similar.row(proxy)), strict=True
        ):
            if other in support:
                support[other] += share * similarity
    return sorted(support, key=lambda proxy: -support[proxy])


def _spread(new: NewItems, items: Sequence[int], keep_below: int = 0) -> tuple[Ints, Floats]:
    """Trained items, and [those, items] their weights. With `keep_below`, lower items stand for
    themselves, and the least rated for one that has no proxies."""
    shares = []
    for item in items:
        proxies, weights = new.as_trained(item)
        if item < keep_below or (keep_below and not len(proxies)):
            proxies, weights = (
                np.array([min(item, keep_below - 1)], np.int32),
                np.ones(1, np.float32),
            )
        shares.append((proxies, weights))
    targets = np.unique(np.concatenate([proxies for proxies, _ in shares]))
    spread = np.zeros((len(targets), len(items)), np.float32)
    for column, (proxies, weights) in enumerate(shares):
        spread[targets.searchsorted(proxies), column] = weights
    return targets, spread
