"""Explanations: the history items that add most to a score or a predicted rating."""

import numpy as np

from nearkin_common.arrays import Floats
from nearkin_recommender.data.histories import Histories, seen_items
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.query import Context, Picks, Query, Reason

MAX_REASONS = 5


def explain(model: Model, context: Context, picks: Picks) -> Picks:
    query, _, history, _, ranking = context
    if not query.explain:
        return picks
    parts = ranking.contributions(history, query.at, np.array(picks.items, np.int32))
    return with_reasons(model, query, history, picks, parts)


def with_reasons(
    model: Model, query: Query, history: Histories, picks: Picks, parts: Floats
) -> Picks:
    """`parts` is [history, picks]: what each history item adds to each score."""
    parts *= np.array(picks.personal, np.bool_)
    seen = set(seen_items(history, 0).tolist())

    def cause(item: int, target: int) -> str:
        if item == query.viewing:
            return "viewing"
        if item in query.cart and query.viewing is None:
            return "cart"
        if item in seen:
            return "repeat" if item == target and model.habits.repeats else "history"
        return "interest"

    reasons = [
        [reason._replace(cause=cause(reason.item, target)) for reason in because]
        for target, because in zip(picks.items, top_reasons(history, parts, parts), strict=True)
    ]
    return picks._replace(reasons=reasons, bases=(picks.scores - parts.sum(axis=0)).tolist())


def top_reasons(history: Histories, parts: Floats, sizes: Floats) -> list[list[Reason]]:
    """For each target, the contributions `parts` that have the largest `sizes` above 0.

    Both are [history, targets].
    """
    count = min(MAX_REASONS, len(parts))
    sizes = np.ascontiguousarray(sizes.T)
    targets = np.arange(len(sizes))[:, None]
    places = np.sort(np.argpartition(-sizes, count - 1)[:, :count])
    places = places[targets, np.argsort(-sizes[targets, places], kind="stable")]
    columns = history.items[places], history.values[places], parts.T[targets, places]
    kept = (sizes[targets, places] > 0).sum(axis=1)
    return [
        list(map(Reason, items, values, contributions))[:end]
        for end, items, values, contributions in zip(
            kept.tolist(), *(column.tolist() for column in columns), strict=True
        )
    ]
