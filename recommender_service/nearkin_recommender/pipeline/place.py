"""Turns a query for a product page or a cart into one for that placement's ranking."""

import numpy as np

from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import Histories, without_seen
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.query import Context


def placed(model: Model, context: Context) -> Context:
    """The list never holds the product or the cart's items. With both, the product leads."""
    query, allowed, history, trained, _ = context
    shown = [*query.cart] if query.viewing is None else [*query.cart, query.viewing]
    if not shown:
        return context
    allowed = allowed.copy() if query.allow_seen else without_seen(allowed, history)
    allowed[shown] = False
    query, liked = query._replace(allow_seen=True), model.scale.checked(None)

    def just_liked(items: list[int]) -> Histories:
        size = len(items)
        bought = Histories.of([0, size], items, np.full(size, liked), np.full(size, query.at))
        return model.aggregation.histories(Events.of_histories(bought))

    if query.viewing is None:
        return Context(query, allowed, just_liked(shown), trained, model.placements.cart)
    both = Histories.stacked(
        [history.where(history.items != query.viewing), just_liked([query.viewing])]
    )
    return Context(
        query, allowed, Histories.of(both.starts[::2], *both[1:]), trained, model.placements.product
    )
