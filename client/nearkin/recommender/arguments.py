"""Python arguments as the recommender's messages take them."""

import operator
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, SupportsIndex, TypedDict

from google.protobuf.timestamp_pb2 import Timestamp

from nearkin.errors import InvalidInput, quoted
from nearkin.recommender.attributes import Where, conditions, value_fields
from nearkin.v1 import recommender_pb2 as pb

Id = str | SupportsIndex
Ids = Id | Iterable[Id]
History = Mapping[Id, float | None] | Mapping[str, float] | Ids


class ListOptions(TypedDict, total=False):
    """The filters on a list of recommendations, and what to return with each item."""

    at: datetime | None  # the time of the request; now by default
    explain: bool  # give the history items behind each score
    predict: bool  # give a predicted rating beside each item
    exclude: Ids  # leave these out
    only: Ids | None  # rank only these
    allow_seen: bool | None  # list rated or bought items too; by default, where people buy again
    genres: str | Iterable[str]  # an item needs one of these
    exclude_genres: str | Iterable[str]  # and none of these
    where: Where | None  # tests of attributes, as in {"price": {"lt": 50}, "brand": ["Acme"]}
    diversity: float  # 0 to 1: how much score to give up for variety


def id_text(given: Id) -> str:
    """An id as text: a whole number means its decimal digits."""
    if isinstance(given, str):
        return given
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise InvalidInput(f"an id is a text or a whole number, not a {type(given).__name__}")
    return str(operator.index(given))


def id_texts(given: Ids) -> list[str]:
    """One id or many, as a list."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [id_text(given)]  # type: ignore[arg-type]
    return [id_text(each) for each in given]


def history_entries(history: History) -> list[pb.HistoryEntry]:
    """A mapping gives ratings; plain ids are items that the user liked."""
    if hasattr(history, "items"):
        return [pb.HistoryEntry(item_id=id_text(k), rating=v) for k, v in history.items()]
    return [pb.HistoryEntry(item_id=item) for item in id_texts(history)]


def catalog_items(items: Any) -> list[pb.CatalogItem]:
    """Each mapping, or row of a DataFrame, has an id, and any of a title and attributes."""
    if hasattr(items, "columns"):
        items = (items if "id" in items.columns else items.reset_index()).to_dict("records")
    messages = []
    for place, item in enumerate([items] if isinstance(items, Mapping) else items, 1):
        if not isinstance(item, Mapping) or "id" not in item:
            raise InvalidInput(f"item {place:,} has no 'id'", reason="MISSING_VALUE")
        try:
            messages.append(message := pb.CatalogItem(id=id_text(item["id"])))
            for name, value in item.items():
                if name == "title":
                    message.title = str(value) if value_fields(name, value) else ""
                elif name != "id":
                    message.attributes.add(name=str(name), **value_fields(str(name), value))
        except InvalidInput as error:
            text = f"item {place:,}, {quoted(str(item['id']))}: {error}"
            raise InvalidInput(text, reason=error.reason) from None
    return messages


def timestamp(time: datetime | None) -> Timestamp | None:
    """As everywhere in Python, a time without a zone is local time."""
    if time is None:
        return None
    if not isinstance(time, datetime):
        raise InvalidInput(f"a time is a datetime, not a {type(time).__name__}")
    return Timestamp(seconds=int(time.timestamp() // 1), nanos=time.microsecond * 1_000)


def recommend_options(n: int, options: ListOptions) -> pb.RecommendOptions:
    if not options:
        return pb.RecommendOptions(n=n)
    if unknown := options.keys() - ListOptions.__optional_keys__:
        raise InvalidInput(f"there is no option {min(unknown)!r}")
    only = options.get("only")
    return pb.RecommendOptions(
        n=n,
        at=timestamp(options.get("at")),
        explain=options.get("explain", False),
        predict=options.get("predict", False),
        exclude=id_texts(options.get("exclude", ())),
        only=None if only is None else pb.ItemList(item_ids=id_texts(only)),
        allow_seen=options.get("allow_seen"),
        genres=id_texts(options.get("genres", ())),
        exclude_genres=id_texts(options.get("exclude_genres", ())),
        where=conditions(options.get("where")),
        diversity=options.get("diversity", 0.0),
    )
