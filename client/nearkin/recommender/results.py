"""What the recommender answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

from nearkin.recommender.attributes import Value, value_of
from nearkin.results import ModelInfo, Results, optional
from nearkin.v1 import recommender_pb2 as pb

if TYPE_CHECKING:
    from pandas import DataFrame


def _names(enum: Any) -> dict[int, str]:
    """An enum's values as words: STRATEGY_PERSONAL is "personal"."""
    return {number: name.rpartition("_")[2].lower() for name, number in enum.items()}


_STRATEGIES, _MATCHES, _FEEDBACKS = _names(pb.Strategy), _names(pb.Match), _names(pb.Feedback)
_TYPES = _names(pb.AttributeType)
_CAUSES = _names(pb.Cause) | {pb.CAUSE_UNSPECIFIED: "history"}


@dataclass(slots=True)
class Reason:
    """A history item's part in a score or a predicted rating."""

    id: str
    title: str
    rating: float
    contribution: float
    cause: str = "history"  # or "repeat", "interest", "viewing" or "cart"

    @classmethod
    def of(cls, message: pb.Reason) -> Self:
        cause = _CAUSES.get(message.cause, "other")
        return cls(message.id, message.title, message.rating, message.contribution, cause)


@dataclass(slots=True)
class Item:
    """An item in a ranked list. With `explain`, `because` and `remainder` add up to `score`."""

    id: str
    title: str
    genres: tuple[str, ...]
    score: float
    rating: float | None  # with `predict`
    because: tuple[Reason, ...]
    remainder: float
    fallback: bool  # chosen by popularity, as too few items had a personal score
    base: float = 0.0  # the part of `remainder` that no history item adds

    @classmethod
    def of(cls, message: pb.ScoredItem) -> Self:
        because = message.because
        return cls(
            message.id,
            message.title,
            tuple(message.genres[:]),
            message.score,
            message.rating if message.HasField("rating") else None,
            tuple(map(Reason.of, because)) if because else (),
            message.remainder,
            message.fallback,
            message.base,
        )

    def __repr__(self) -> str:
        shown = {"id": self.id, "title": self.title, "score": float(f"{self.score:.6g}")}
        extras = {"rating": self.rating, "because": self.because, "fallback": self.fallback}
        shown |= {name: value for name, value in extras.items() if value}
        return f"Item({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


class SimilarItems(Results[Item]):
    """The items most like one item, most similar first."""

    id = ""  # for an event's "recommendation_id"

    @classmethod
    def of(cls, reply: pb.ListSimilarItemsResponse) -> Self:
        items = cls(map(Item.of, reply.items), reply.model_version)
        items.id = reply.id
        return items


@dataclass(slots=True)
class Recommendations:
    """One list of recommendations, best first."""

    items: Results[Item]
    strategy: str  # "personal", or "popular" for the fallback
    unknown_items: list[str]  # of the request's history, product and cart
    model_version: str
    user_known: bool = False  # whether the server has any rating or event of the user
    id: str = field(default="", compare=False)  # for an event's "recommendation_id"

    @classmethod
    def of(cls, reply: pb.RecommendResponse) -> Self:
        return cls(
            Results(map(Item.of, reply.items[:]), reply.model_version),
            _STRATEGIES.get(reply.strategy, "other"),
            reply.unknown_item_ids[:],
            reply.model_version,
            reply.user_known,
            reply.id,
        )

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def to_frame(self) -> "DataFrame":
        return self.items.to_frame()


@dataclass(slots=True)
class Prediction:
    """A predicted rating. With `explain`, `because` and `remainder` add up to `rating`."""

    id: str
    title: str
    rating: float
    strategy: str  # "personal", or "popular" for the item's own baseline
    because: tuple[Reason, ...]
    remainder: float

    @classmethod
    def of(cls, message: pb.Prediction, strategy: int) -> Self:
        return cls(
            message.id,
            message.title,
            message.rating,
            _STRATEGIES.get(strategy, "other"),
            tuple(map(Reason.of, message.because)),
            message.remainder,
        )


@dataclass(slots=True)
class RatedItem:
    id: str
    title: str
    genres: tuple[str, ...]
    rating: float
    time: datetime | None

    @classmethod
    def of(cls, message: pb.RatedItem) -> Self:
        time = message.time.ToDatetime(UTC) if message.HasField("time") else None
        return cls(message.id, message.title, tuple(message.genres[:]), message.rating, time)


@dataclass(slots=True)
class FoundItem:
    id: str
    title: str
    genres: tuple[str, ...]
    rating_count: int
    match: str  # from best to worst: "title", "id", "words", "prefix" or "close"

    @classmethod
    def of(cls, message: pb.FoundItem) -> Self:
        match = _MATCHES.get(message.match, "other")
        return cls(message.id, message.title, tuple(message.genres), message.rating_count, match)


@dataclass(slots=True)
class CatalogItem:
    id: str
    title: str
    attributes: dict[str, Value]

    @classmethod
    def of(cls, message: pb.CatalogItem) -> Self:
        values = ((each.name, value_of(each)) for each in message.attributes)
        return cls(message.id, message.title, {name: v for name, v in values if v is not None})


@dataclass(slots=True)
class Receipt:
    """Acknowledges a durable write."""

    revision: int  # its place in the store's order
    model_version: str
    item_known: bool | None = None  # after `rate`; an unknown item counts from the next training
    found: bool | None = None  # for `forget`: whether the server had anything of the user
    rating_count: int | None = None  # and how many ratings it removed
    event_count: int | None = None  # for `record`: how many events it took
    skipped_count: int | None = None  # and how many it left out, of users since forgotten
    item_count: int | None = None  # that `put_items` added, or `delete_items` deleted

    @classmethod
    def of_items(cls, replies: Sequence[Any], count: int) -> Self:
        last = replies[-1] if replies else pb.PutItemsResponse()
        return cls(last.revision, last.model_version, item_count=count)


@dataclass(slots=True)
class RecommenderInfo:
    model: ModelInfo
    user_count: int
    item_count: int
    rating_count: int
    feedback: str  # "ratings", "counts" or "clicks"
    min_rating: float | None
    max_rating: float | None
    liked_rating: float | None
    genres: list[str]
    attributes: dict[str, str]  # the type of each: "number", "text", "boolean" or "time"
    repeats: bool = False  # whether lists hold what the user has bought before, by default

    @classmethod
    def of(cls, reply: pb.DescribeRecommenderResponse) -> Self:
        return cls(
            ModelInfo.of(reply.model),
            reply.user_count,
            reply.item_count,
            reply.rating_count,
            _FEEDBACKS.get(reply.feedback, "other"),
            optional(reply, "min_rating"),
            optional(reply, "max_rating"),
            optional(reply, "liked_rating"),
            list(reply.genres),
            {each.name: _TYPES.get(each.type, "other") for each in reply.attributes},
            reply.repeats,
        )
