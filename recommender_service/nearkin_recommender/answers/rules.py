"""What a request lets a list hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints, Longs
from nearkin_recommender.model.catalog import Catalog
from nearkin_recommender.model.table import Table

_MIN_POOL = 200


class Rules(NamedTuple):
    n: int
    at: int  # the time of the request, in seconds since 1970
    allow_seen: bool = False
    diversity: float = 0.0
    only: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    genres: Sequence[str] = ()
    exclude_genres: Sequence[str] = ()

    @property
    def pool(self) -> int:
        """How many of the best items the list is chosen from."""
        return max(_MIN_POOL, 2 * self.n) if self.diversity else self.n

    def allowed(self, catalog: Catalog, shown: Flags) -> Flags:
        """Those of the `shown` items that the rules let through; `shown` itself without rules."""
        if self.only is not None:
            shown = shown & catalog.among(self.only)
        if self.exclude:
            shown = shown & ~catalog.among(self.exclude)
        if self.genres:
            shown = shown & catalog.in_genres(self.genres)
        if self.exclude_genres:
            shown = shown & ~catalog.in_genres(self.exclude_genres)
        return shown


def diversified(similar: Table, items: Ints, scores: Floats, rules: Rules) -> Longs:
    """The places of `rules.n` of the ranked `items`, by maximal marginal relevance.

    Each in turn has the best balance of its score and its likeness to those above it. Both run up
    to 1: scores as shares of the best, and likeness as a share of that of the nearest neighbour.
    """
    place_of = np.full(similar.rows, len(items))  # the last place gathers all other items
    place_of[items] = np.arange(len(items))
    merit = (1 - rules.diversity) * scores / (np.abs(scores).max(initial=0) or 1)
    likeness = np.zeros(len(items) + 1)
    chosen = np.empty(min(rules.n, len(items)), np.int64)
    for turn in range(len(chosen)):
        chosen[turn] = place = np.argmax(merit - rules.diversity * likeness[:-1])
        merit[place] = -np.inf
        neighbors, similarities = similar.row(items[place])
        places = place_of[neighbors]
        likeness[places] = np.maximum(likeness[places], similarities / similarities[:1])
    return chosen
