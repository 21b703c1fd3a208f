"""The recommender's calls."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Unpack

from nearkin.errors import InvalidInput
from nearkin.limits import MAX_BATCH_ITEMS, MAX_BATCH_USERS, MAX_N, MAX_PAGE_SIZE, MAX_REQUEST_BYTES
from nearkin.overview import Overview, RecommenderTraffic
from nearkin.recommender.arguments import (
    History,
    Id,
    Ids,
    ListOptions,
    catalog_items,
    history_entries,
    id_text,
    id_texts,
    recommend_options,
    timestamp,
)
from nearkin.recommender.attributes import Where, conditions
from nearkin.recommender.events import Events, batches_of, placed
from nearkin.recommender.results import (
    CatalogItem,
    FoundItem,
    Prediction,
    RatedItem,
    Receipt,
    Recommendations,
    RecommenderInfo,
    SimilarItems,
)
from nearkin.results import Results
from nearkin.transport.calls import Call, in_chunks, in_pages
from nearkin.v1 import recommender_pb2 as pb

if TYPE_CHECKING:
    from pandas import DataFrame


def recommend(
    user: Id | None = None,
    n: int = 10,
    *,
    history: History = (),
    viewing: Id | None = None,
    cart: Ids = (),
    **options: Unpack[ListOptions],
) -> Call[Recommendations]:
    """The best `n` items for a user, for a `history`, or for both together.

    `history` maps items to ratings, or lists liked items; it counts as just rated, in that order.
    With `viewing` the list is for that product's page, and with `cart` for a cart of those items.
    The options are at, explain, predict, exclude, only, allow_seen, genres, exclude_genres,
    where and diversity.
    """
    reply = yield pb.RecommendRequest(
        user_id="" if user is None else id_text(user),
        history=history_entries(history),
        options=recommend_options(n, options),
        viewing="" if viewing is None else id_text(viewing),
        cart=id_texts(cart),
    )
    return Recommendations.of(reply)


def recommend_batch(
    users: Ids, n: int = 10, **options: Unpack[ListOptions]
) -> Call[Results[Recommendations]]:
    """What `recommend` gives each of any number of users, in their order."""
    ids, shared = id_texts(users), recommend_options(n, options)
    replies = yield from in_chunks(
        len(ids),
        MAX_BATCH_USERS,
        lambda part: pb.RecommendBatchRequest(user_ids=ids[part], options=shared),
    )
    lists = [Recommendations.of(result) for reply in replies for result in reply.results]
    return Results(lists, lists[-1].model_version if lists else "")


def similar(item: Id, n: int = 10, *, where: Where | None = None) -> Call[SimilarItems]:
    """The `n` items most like `item`. Each one's score is its similarity."""
    reply = yield pb.ListSimilarItemsRequest(item_id=id_text(item), n=n, where=conditions(where))
    return SimilarItems.of(reply)


def predict(
    user: Id | None,
    items: Ids,
    *,
    history: History = (),
    at: datetime | None = None,
    explain: bool = False,
) -> Call[Results[Prediction]]:
    """What a user, or a visitor with a `history`, would give each of `items`."""
    ids, entries = id_texts(items), history_entries(history)
    replies = yield from in_chunks(
        len(ids),
        MAX_N,
        lambda part: pb.PredictRequest(
            user_id="" if user is None else id_text(user),
            item_ids=ids[part],
            history=entries,
            at=timestamp(at),
            explain=explain,
        ),
    )
    return Results(
        (Prediction.of(each, reply.strategy) for reply in replies for each in reply.predictions),
        replies[-1].model_version if replies else "",
    )


def history(user: Id) -> Call[Results[RatedItem]]:
    """All of a user's ratings, best first."""
    pages = yield from in_pages(
        pb.ListRatingsRequest(user_id=id_text(user), page_size=MAX_PAGE_SIZE)
    )
    ratings = (RatedItem.of(rating) for page in pages for rating in page.ratings)
    return Results(ratings, pages[-1].model_version)


def users() -> Call[list[str]]:
    """The ids of all users who have ratings."""
    pages = yield from in_pages(pb.ListUsersRequest(page_size=MAX_PAGE_SIZE))
    return [user for page in pages for user in page.user_ids]


def search(text: str, n: int = 10) -> Call[Results[FoundItem]]:
    """Items by id, or by title as people type it, best match first."""
    reply = yield pb.SearchItemsRequest(query=id_text(text), n=n)
    return Results(map(FoundItem.of, reply.items), reply.model_version)


def info() -> Call[RecommenderInfo]:
    """The model's size, scale and settings."""
    return RecommenderInfo.of((yield pb.DescribeRecommenderRequest()))


def overview() -> Call[Overview[RecommenderTraffic]]:
    """One server's model versions and live changes, and how its lists fare."""
    reply = yield pb.RecommenderServiceGetOverviewRequest()
    return Overview.of(reply.model, RecommenderTraffic.of(reply.traffic))


def record(events: Events) -> Call[Receipt]:
    """Record any number of events, from dicts or a DataFrame. They are durable once this returns.

    An event has a `user` and an `item`, and may have an `event` (its type), a `value`, a `time`, an
    `order` and a `recommendation_id` (the `id` of the list that led to it). If any is bad, none is
    recorded. Over 5,000 go in several batches, so a broken connection can leave some recorded;
    those with a time are safe to send again.
    """
    batches = batches_of(events)
    replies: list[pb.RecordResponse] = []
    for validate_only in [True, False] if len(batches) > 1 else [False]:
        replies.clear()
        for request, places in batches:
            request.validate_only = validate_only
            try:
                replies.append((yield request))
            except InvalidInput as error:
                if "index" not in error.metadata:
                    raise
                index = places[int(error.metadata["index"])]
                raise placed(error, f"events[{index}]", index=index) from None
    last = replies[-1] if replies else pb.RecordResponse()
    skipped = sum(reply.skipped_count for reply in replies)
    count = sum(len(places) for _, places in batches) - skipped
    return Receipt(last.revision, last.model_version, event_count=count, skipped_count=skipped)


def rate(
    user: Id, item: Id, rating: float | None = None, *, at: datetime | None = None
) -> Call[Receipt]:
    """Set a user's rating, or count, of an item. It is durable once this returns."""
    reply = yield pb.RateRequest(
        user_id=id_text(user),
        item_id=id_text(item),
        rating=rating,
        time=timestamp(at),
        request_id=_request_id(),
    )
    return Receipt(reply.revision, reply.model_version, reply.item_known)


def unrate(user: Id, item: Id) -> Call[Receipt]:
    """Take back a user's rating of an item."""
    reply = yield pb.UnrateRequest(
        user_id=id_text(user), item_id=id_text(item), request_id=_request_id()
    )
    return Receipt(reply.revision, reply.model_version)


def forget(user: Id) -> Call[Receipt]:
    """Remove a user from answers at once, and from every later training."""
    reply = yield pb.ForgetRequest(user_id=id_text(user), request_id=_request_id())
    return Receipt(
        reply.revision, reply.model_version, found=reply.found, rating_count=reply.rating_count
    )


def hide(items: Ids) -> Call[Receipt]:
    """Keep items out of everyone's recommendations and similar items."""
    return _set_hidden(items, True)


def show(items: Ids) -> Call[Receipt]:
    """Undo `hide`."""
    return _set_hidden(items, False)


def put_items(
    items: "Iterable[Mapping[str, Any]] | Mapping[str, Any] | DataFrame",
) -> Call[Receipt]:
    """Add items, or change the fields that are given; None takes a field away.

    Each has an "id", and any of a "title" and attributes. They are durable once this returns. One
    bad item refuses its whole batch, which is 10,000 items unless they are very large.
    """
    messages = catalog_items(items)
    largest = max((message.ByteSize() for message in messages), default=0) + 8
    replies = yield from in_chunks(
        len(messages),
        max(1, min(MAX_BATCH_ITEMS, (MAX_REQUEST_BYTES - 2**10) // largest)),
        lambda part: pb.PutItemsRequest(items=messages[part], request_id=_request_id()),
    )
    return Receipt.of_items(replies, sum(reply.added_count for reply in replies))


def get_items(items: Ids) -> Call[Results[CatalogItem]]:
    """The title and attributes of those of `items` that the catalog has."""
    ids = id_texts(items)
    replies = yield from in_chunks(
        len(ids), MAX_BATCH_ITEMS, lambda part: pb.GetItemsRequest(item_ids=ids[part])
    )
    found = (CatalogItem.of(item) for reply in replies for item in reply.items)
    return Results(found, replies[-1].model_version if replies else "")


def delete_items(items: Ids) -> Call[Receipt]:
    """Take items out of the catalog. Their events still count in users' histories."""
    ids = id_texts(items)
    replies = yield from in_chunks(
        len(ids),
        MAX_BATCH_ITEMS,
        lambda part: pb.DeleteItemsRequest(item_ids=ids[part], request_id=_request_id()),
    )
    return Receipt.of_items(replies, sum(reply.deleted_count for reply in replies))


def _set_hidden(items: Ids, hidden: bool) -> Call[Receipt]:
    reply = yield pb.SetHiddenRequest(
        item_ids=id_texts(items), hidden=hidden, request_id=_request_id()
    )
    return Receipt(reply.revision, reply.model_version)


def _request_id() -> str:
    return os.urandom(16).hex()
