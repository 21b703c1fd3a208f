"""Filters: the items that a list may hold."""

from collections.abc import Sequence

import numpy as np

from nearkin.errors import InvalidInput, listed, quoted
from nearkin_common.arrays import Flags
from nearkin_recommender.data.attributes import Attributes, Numbers
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.pipeline.query import Condition, Query

_COMPARISONS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_NEGATIONS = ("ne", "not_in")


def allowed_items(query: Query, catalog: LiveCatalog) -> Flags | None:
    """As `catalog.shown`, but only the items that pass the query's filters."""
    only, exclude = query.only, query.exclude
    if only is None and not (exclude or query.where or query.genres or query.exclude_genres):
        return catalog.shown
    with catalog.lock:
        shown, attributes = catalog.shown, catalog.attributes
        allowed = np.ones(len(catalog.stored), np.bool_) if shown is None else shown.copy()
        if only is not None:
            _keep(allowed, catalog.ids.mask(only), True)
        if exclude:
            _keep(allowed, catalog.ids.mask(exclude), False)
        if query.genres:
            _keep(allowed, _in_genres(attributes, query.genres), True)
        if query.exclude_genres:
            _keep(allowed, _in_genres(attributes, query.exclude_genres), False)
        for condition in query.where:
            _keep(allowed, _matches(attributes, condition), condition.operator not in _NEGATIONS)
    return allowed


def _keep(allowed: Flags, matches: Flags, wanted: bool) -> None:
    """Keep the items that match, or those that do not. Items past `matches` do not."""
    size = min(len(allowed), len(matches))
    allowed[:size] &= matches[:size] if wanted else ~matches[:size]
    if wanted:
        allowed[size:] = False


def _matches(attributes: Attributes, condition: Condition) -> Flags:
    column = attributes.named(condition.attribute)
    values = [column.checked(value) for value in condition.values]
    if condition.operator not in _COMPARISONS:
        return column.any_of(values)
    if not isinstance(column, Numbers) or column.kind == "boolean":
        raise InvalidInput(
            f"{quoted(column.name)} holds {column.kind}s, which have no order for "
            f"{quoted(condition.operator)}",
            reason="WRONG_TYPE",
        )
    return column.compared(_COMPARISONS[condition.operator], values[0])


def _in_genres(attributes: Attributes, genres: Sequence[str]) -> Flags:
    column = attributes.genres
    for genre in dict.fromkeys(genres):
        if not column or not column.has(genre):
            known = listed(column.most_frequent(), 20) if column else ""
            raise InvalidInput(
                f"no item has the genre {quoted(genre)}; the model's genres: {known or 'none'}",
                reason="UNKNOWN_GENRE",
            )
    assert column
    return column.any_of(genres)
