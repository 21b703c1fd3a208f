"""What goes into the pipeline, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nearkin.recommender.attributes import Value
from nearkin_common.arrays import Flags
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.pipeline.rank import Ranking


class Condition(NamedTuple):
    attribute: str
    operator: str  # as the protos name it
    values: Sequence[Value]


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
    where: Sequence[Condition] = ()
    viewing: int | None = None
    cart: Sequence[int] = ()


class Context(NamedTuple):
    """One user's query, with what the stages need to know of the user."""

    query: Query
    allowed: Flags  # for each item
    history: Histories
    trained: Callable[[], Histories]  # gives what training had of this user
    ranking: Ranking


class Reason(NamedTuple):
    item: int  # of the history
    value: float  # the user's rating of it
    contribution: float
    cause: str = "history"  # as in the protos


class Picks(NamedTuple):
    """One user's list, best first. Each field has an entry for each item."""

    items: list[int]
    scores: list[float]
    personal: list[bool]  # whether the history adds anything to the score
    ratings: list[float] | None = None  # predicted
    reasons: list[list[Reason]] | None = None
    bases: list[float] | None = None  # the scores without any history item's contribution
