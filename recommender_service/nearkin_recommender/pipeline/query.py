"""What goes into the pipeline, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nearkin_common.arrays import Flags
from nearkin_recommender.data.catalog import Catalog
from nearkin_recommender.data.histories import Histories


class Query(NamedTuple):
    """What a list may hold, and what it says of each item. The protos explain the fields."""

    n: int
    at: int  # the time of the request, in seconds since 1970
    just_rated: Mapping[int, float] = {}  # the history that the request sent
    allow_seen: bool = False
    diversity: float = 0.0
    explain: bool = False
    predict: bool = False
    only: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    genres: Sequence[str] = ()
    exclude_genres: Sequence[str] = ()

    def filtered(self, catalog: Catalog, shown: Flags) -> Flags:
        """Those of the `shown` items that pass the filters; `shown` itself if there are none."""
        if self.only is not None:
            shown = shown & catalog.ids.mask(self.only)
        if self.exclude:
            shown = shown & ~catalog.ids.mask(self.exclude)
        if self.genres:
            shown = shown & catalog.in_genres(self.genres)
        if self.exclude_genres:
            shown = shown & ~catalog.in_genres(self.exclude_genres)
        return shown


class Context(NamedTuple):
    """One user's query, with what the stages need to know of the user."""

    query: Query
    allowed: Flags  # for each item
    history: Histories
    trained: Callable[[], Histories]  # gives what training had of this user


class Reason(NamedTuple):
    item: int  # of the history
    value: float  # the user's rating of it
    contribution: float


class Picks(NamedTuple):
    """One user's list, best first. Each field has an entry for each item."""

    items: list[int]
    scores: list[float]
    personal: list[bool]  # whether the history adds anything to the score
    ratings: list[float] | None = None  # predicted
    reasons: list[list[Reason]] | None = None
