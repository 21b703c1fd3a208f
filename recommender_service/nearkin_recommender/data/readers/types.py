"""Finds the types of events in a column, and gives them weights."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

import numpy as np

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.limits import MAX_ID_LENGTH
from nearkin.recommender.event_types import event_type, is_standard
from nearkin_common.tables.table import Table, key
from nearkin_recommender.data.aggregation import DEFAULT_WEIGHTS
from nearkin_recommender.data.events import TYPES, Kinds
from nearkin_recommender.data.interactions import with_types
from nearkin_recommender.data.readers import names

NO_KIND = 255
_OWN_WEIGHT = 0.25  # of a type that is not standard: as much as a view
_AGAINST = re.compile(r"dislike|un(like|fav|follow|sub|wish)|remove|delete|skip|not_|thumbs?_down")


def event_column(table: Table, free: Iterable[int], has_items: bool) -> int | None:
    """The column whose words are types of event.

    Its name is enough where another column `has_items`; else `event` may be a concert.
    """
    by_words = None
    for i in free:
        sample = [text[:100] for text in table.sample(i) if text[:1].isalpha()]
        found = Counter(event_type(text) for text in sample if is_standard(text))
        if sample and key(table.names[i]) in names.EVENT and (found or has_items):
            if found or len(set(sample)) <= 20:
                return i
        elif by_words is None and 2 * found.total() > len(sample):
            is_named = names.ends_in(table.names[i], ("type", "kind", *names.EVENT))
            by_words = i if is_named or len(found) > 1 else None
    return by_words


def kinds_of(table: Table, i: int) -> tuple[Kinds, tuple[str, ...]]:
    """Each row's kind, or NO_KIND; and the types that those stand for."""
    codes, texts = table.codes(i, quietly=True)
    found = [event_type(text[:MAX_ID_LENGTH]) for text in texts]
    try:
        types = with_types(TYPES, filter(None, found))
    except InvalidInput as error:
        raise InvalidInput(
            f"{table.source}, column {quoted(table.names[i])}: {error}; give another "
            "--event-column, or none",
            reason=error.reason,
        ) from None
    kinds = [types.index(name) if name else NO_KIND for name in [*found, ""]]
    return np.array(kinds, np.uint8)[codes], types


def weights_of(found: Iterable[str], given: Mapping[str, float]) -> dict[str, float]:
    """The weight of each standard type, and then of the others by name."""
    return {
        name: given.get(name, DEFAULT_WEIGHTS.get(name, _own_weight(name)))
        for name in with_types(TYPES, sorted(chain(found, given)))
    }


def _own_weight(name: str) -> float:
    return -_OWN_WEIGHT if _AGAINST.match(name) else _OWN_WEIGHT


def describe(
    counts: Mapping[str, int], weights: Mapping[str, float], given: Collection[str]
) -> Iterable[str]:
    if counts:
        each = (f"{name} {counts[name]:,}" for name in weights if name in counts)
        yield f"events by type: {', '.join(each)}"
    for name, weight in weights.items():
        if name not in TYPES and name not in given:
            yield (
                f"{quoted(name)} is a type of its own, with the weight {weight:g} beside 1 for a "
                f"purchase; to set it, give --event {name}=WEIGHT"
            )
    if absent := [name for name in given if name not in counts]:
        yield f"--event names {listed(absent)}, which the data lacks; live events will have it"
