"""Checks the parts of requests, and turns them into what the recommender takes."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.message import Message

from nearkin import limits
from nearkin.errors import InvalidInput, quoted
from nearkin.recommender.attributes import Value, value_of
from nearkin.v1 import recommender_pb2 as pb
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.query import Condition, Query

DEFAULT_N = 10
DEFAULT_PAGE_SIZE = 1_000

_MAX_CONDITIONS = 100
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999


def read_n(
    request: pb.RecommendOptions | pb.ListSimilarItemsRequest | pb.SearchItemsRequest,
) -> int:
    if not request.HasField("n"):
        return DEFAULT_N
    return limits.check_range("n", request.n, 1, limits.MAX_N)


def read_time(request: Message, field: str = "at") -> int:
    """The timestamp in `field` as seconds since 1970; now, if it is not set."""
    if not request.HasField(field):
        return int(time.time())
    seconds: int = getattr(request, field).seconds
    if not _FIRST_SECOND <= seconds <= _LAST_SECOND:
        raise InvalidInput("the time must lie in the years 1 to 9999", reason="OUT_OF_RANGE")
    return seconds


def read_query(
    options: pb.RecommendOptions, model: Model, just_rated: Mapping[int, float]
) -> Query:
    if not 0 <= options.diversity <= 1:
        raise InvalidInput(
            f"diversity must be from 0 to 1, not {options.diversity:g}", reason="OUT_OF_RANGE"
        )
    only = options.only.item_ids if options.HasField("only") else None
    return Query(
        read_n(options),
        read_time(options),
        just_rated,
        options.allow_seen if options.HasField("allow_seen") else model.habits.repeats,
        options.diversity,
        options.explain,
        options.predict,
        only and _bounded("items to rank", only),
        options.exclude and _bounded("items to exclude", options.exclude),
        options.genres and _bounded("genres", options.genres),
        options.exclude_genres and _bounded("genres to exclude", options.exclude_genres),
        where=read_where(options.where) if options.where else (),
    )


def read_placement(
    request: pb.RecommendRequest, catalog: LiveCatalog, query: Query
) -> tuple[Query, list[str]]:
    """`query` with the request's product and cart; and the unknown ids among those."""
    limits.check_range("the cart's size", len(request.cart), 0, limits.MAX_N)
    ids = dict.fromkeys([*request.cart, request.viewing])
    numbers = {each: item for each in ids if (item := catalog.in_history(each)) is not None}
    cart = [numbers[item_id] for item_id in dict.fromkeys(request.cart) if item_id in numbers]
    unknown = [
        item_id[: limits.MAX_ID_LENGTH] for item_id in ids if item_id and item_id not in numbers
    ]
    return query._replace(viewing=numbers.get(request.viewing), cart=cart), unknown


def read_history(
    entries: Sequence[pb.HistoryEntry], model: Model, catalog: LiveCatalog
) -> tuple[dict[int, float], list[str]]:
    """The value of each known item, in the order of its last mention; and the unknown ids."""
    if not entries:
        return {}, []
    limits.check_range("the history's length", len(entries), 0, limits.MAX_HISTORY)
    known: dict[int, float] = {}
    unknown: dict[str, None] = {}
    for entry in entries:
        try:
            value = model.scale.checked(entry.rating if entry.HasField("rating") else None)
        except InvalidInput as error:
            message = f"history item {quoted(entry.item_id)}: {error}"
            raise InvalidInput(message, reason=error.reason) from None
        item = catalog.in_history(entry.item_id)
        if item is None:
            unknown[entry.item_id[: limits.MAX_ID_LENGTH]] = None
        else:
            known.pop(item, None)
            known[item] = value
    return known, list(unknown)


def read_where(where: Sequence[pb.Condition]) -> list[Condition]:
    limits.check_range("the number of conditions", len(where), 0, _MAX_CONDITIONS)
    conditions = []
    for condition in where:
        name, operator = condition.attribute, condition.WhichOneof("test")
        operand: Any = getattr(condition, operator) if operator else pb.AttributeValue()
        given = operand.values if isinstance(operand, pb.AttributeValues) else [operand]
        limits.check_range("the number of values", len(given), 0, limits.MAX_RULE_ITEMS)
        values = [value for each in given if (value := read_value(name, each)) is not None]
        if not operator or len(values) < len(given):
            raise InvalidInput(
                f"the condition on {quoted(name)} lacks a value", reason="MISSING_VALUE"
            )
        conditions.append(Condition(name, operator, values))
    return conditions


def read_value(name: str, message: pb.Attribute | pb.AttributeValue) -> Value | None:
    try:
        if math.isfinite(message.number):
            return value_of(message)
    except ValueError:  # a time outside the years 1 to 9999
        pass
    raise InvalidInput(f"the value of {quoted(name)} is out of range", reason="OUT_OF_RANGE")


def read_page(request: pb.ListRatingsRequest | pb.ListUsersRequest) -> tuple[int, int]:
    """Where the page starts, and how much it may hold. A page token is the place to start at."""
    if not re.fullmatch(r"[0-9]{0,12}", request.page_token):
        raise InvalidInput(
            f"{quoted(request.page_token)} is not a page token", reason="BAD_PAGE_TOKEN"
        )
    size = request.page_size if request.HasField("page_size") else DEFAULT_PAGE_SIZE
    return int(request.page_token or 0), limits.check_range(
        "page_size", size, 1, limits.MAX_PAGE_SIZE
    )


def _bounded(what: str, texts: Sequence[str]) -> Sequence[str]:
    limits.check_range(f"the number of {what}", len(texts), 0, limits.MAX_RULE_ITEMS)
    return texts
