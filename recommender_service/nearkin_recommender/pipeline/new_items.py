"""New items in lists and histories. Their proxies stand in for them, whatever ranks the list."""

import heapq
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from nearkin_common.arrays import Doubles, Flags, Floats, Ints, frozen
from nearkin_recommender.data.histories import Histories, seen_items
from nearkin_recommender.linalg.topk import top_k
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


class Settled:
    """The precomputed lists that no new item gets into, as long as nothing changes.

    Finding that out takes twenty times as long as looking a list up, so it is done once.
    """

    def __init__(
        self, new: NewItems, passed: Flags | None, takers: Mapping[int, int], width: int
    ) -> None:
        self._new, self._passed, self._takers = new, passed, takers
        self.allowed = widened(passed, new.size, width)
        self.trained = self.allowed[: new.size] & new.is_trained
        self.lengths: dict[str, int] = {}  # by user id; a shorter list is only harder to get into
        self._width = width

    def holds_for(
        self, new: NewItems, passed: Flags | None, takers: Mapping[int, int], width: int
    ) -> bool:
        is_same = new is self._new and passed is self._passed
        return is_same and takers == self._takers and width == self._width


def known_entries(new: NewItems, history: Histories) -> Histories:
    """Without the items that only events have named."""
    return history.where(
        (history.items < new.size) | (new.rows.take(history.items, mode="clip") >= 0)
    )


def stood_in(model: Model, new: NewItems, context: Context) -> tuple[Context, Histories]:
    """`context` with trained items only; and the entry that each one of its history stands for.

    A new item's entry goes to a proxy that the history lacks, which stays recommendable.
    """
    query, history = context.query, context.history
    allowed = context.allowed[: new.size] & new.is_trained
    places = np.flatnonzero(~new.are_trained(history.items))
    if not len(places):
        return context._replace(allowed=allowed), history
    if not query.allow_seen:
        seen = seen_items(history, 0)
        allowed[seen[seen < new.size]] = False
    items, tallies = history.items.copy(), history.tallies.copy()
    taken = set(items.tolist())
    for place in places[::-1].tolist():
        nearest, weights = new.as_trained(items.item(place))
        is_recent = place >= len(items) - _CAREFUL
        proxies = _by_typicality(model, nearest, weights) if is_recent else nearest.tolist()
        items[place] = next((each for each in proxies if each not in taken), -1)
        taken.add(items.item(place))
    tallies[places] = 0  # nobody bought the proxy, so nobody buys it again
    trained = Histories.of(history.starts, items, history.values, history.times, tallies)
    query = query._replace(allow_seen=True)
    context = context._replace(query=query, allowed=allowed, history=trained.where(items >= 0))
    return context, history.where(items >= 0)


def add_new_items(
    model: Model,
    new: NewItems,
    takers: Mapping[int, int],
    context: Context,
    trained: Context,
    entries: Histories,
    picks: Picks,
) -> Picks:
    """Merge new items into `picks`, which were ranked for `trained`, and then explain them all.

    A new item's score is a discounted mean of its proxies' scores in the first stage. It gets a
    place if it would have had one in that stage's own list. `takers` counts each one's live users.
    """
    query, retriever = context.query, trained.ranking.retriever
    personal, share = retriever.scores(trained.history, query.at)
    popularity = model.popularity.scores

    counts = np.zeros(len(new.items))
    if takers:
        rows = new.rows.take([*takers], mode="clip")
        counts[rows[rows >= 0]] = np.array([*takers.values()])[rows >= 0]
    trust = DISCOUNT + (_PROVEN - DISCOUNT) * counts / (counts + _HALFWAY)
    own = trust * new.means(personal)
    # With enough takers it is as popular as the most popular item.
    earned = counts / np.maximum(counts + _HALFWAY, model.catalog.counts[0])
    scores = own + max(share, 1e-9) * (DISCOUNT * new.means(popularity) * (1 - earned) + earned)

    allowed = context.allowed[new.items]
    if not query.allow_seen:
        seen = new.rows.take(seen_items(context.history, 0), mode="clip")
        allowed[seen[seen >= 0]] = False
    rows, scores = best(scores, allowed, new_item_quota(query.n, len(picks.items)))
    if picks.items and len(rows):
        left = trained.allowed.copy()
        if not trained.query.allow_seen:
            left[seen_items(trained.history, 0)] = False
        _, firsts = best(personal + share * popularity, left, len(picks.items))
        scores = scores + (min(picks.scores) - firsts[-1]) - 1e-9
    more = Picks(new.items[rows].tolist(), scores.tolist(), (own[rows] != 0).tolist())
    picks = merged(picks, more, query.n)

    if query.predict:
        check_rated(model)
        if model.predictor:
            picks = picks._replace(
                ratings=predict_any(model, new, trained, picks.items)[0].tolist()
            )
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
        parts[:, ~is_trained] = by_proxy @ weights * trust[rows]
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


def best(
    scores: Floats | Doubles, allowed: Flags, n: int, floor: float = -np.inf
) -> tuple[Ints, Floats]:
    kept = np.where(allowed, scores, -np.inf).astype(np.float32)
    return top_k(kept, frozen(np.arange(len(kept)), np.int32), n, floor)


def widened(allowed: Flags | None, size: int, width: int) -> Flags:
    """A copy of a filter's result for at least `width` items, of which the version has `size`."""
    flags = np.zeros(max(width, 0 if allowed is None else len(allowed)), np.bool_)
    flags[: size if allowed is None else len(allowed)] = True if allowed is None else allowed
    return flags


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
