"""What the public token may ask and see. Whatever is not listed as open here is closed to it."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf.message import Message

from nearkin.errors import PermissionDenied

OPEN_RPCS = frozenset(
    {"classify", "classify_batch", "describe_classifier"}
    | {"server_live", "server_ready", "server_metadata"}
    | {"model_ready", "model_metadata", "model_infer"}
    | {"recommend", "predict", "list_similar_items", "search_items", "describe_recommender"}
)
CLOSED_RPCS = frozenset(
    {"list_users", "list_ratings", "record", "rate", "unrate", "forget", "set_hidden"}
    | {"put_items", "get_items", "delete_items"}
    | {"recommend_batch"}  # it would try 10,000 guessed ids at once
    | {"get_overview", "add_examples", "remove_examples", "list_examples"}
)
# Reads that the read-only token may not make either.
FULL_TOKEN_RPCS = frozenset({"get_overview", "list_examples"})

# A user's list leaves out what they have seen, so a long or chosen one gives their history away.
MAX_USER_ITEMS = 20


class Fields(NamedTuple):
    """A message's fields. A closed one is refused in a request, and emptied in a reply."""

    open: str = ""
    anonymous: str = ""  # open unless the request names a user
    closed: str = ""


FIELDS = {
    "ModelInfo": Fields("version create_time store", closed="source parameters evaluation"),
    "StoreState": Fields("reachable revision", closed="url failure"),
    # The classifier
    "ClassifyRequest": Fields("values features k coverage", closed="explain"),
    "ClassifyResponse": Fields(
        "label probabilities votes plausible outlier warnings model_version",
        closed="neighbors unlisted_votes",
    ),
    "FeatureWarning": Fields("text feature rows", closed="minimum maximum"),
    "FeatureValue": Fields("name number text vector"),
    "Vector": Fields("values"),
    "ClassifyBatchRequest": Fields(
        "row_count feature_names numbers text_columns vector_columns k coverage row_offset",
        closed="explain",
    ),
    "TextColumn": Fields("position values"),
    "VectorColumn": Fields("position values"),
    "ClassifyBatchResponse": Fields(
        "classes labels probabilities plausible outliers warnings model_version", closed="neighbors"
    ),
    "DescribeClassifierResponse": Fields(
        "model features classes label_name row_count k rows_hidden", closed="id_name"
    ),
    "Feature": Fields(
        "name kind may_be_missing dimensions", closed="minimum median maximum categories example"
    ),
    # The Open Inference Protocol
    "ServerLiveResponse": Fields("live"),
    "ServerReadyResponse": Fields("ready"),
    "ServerMetadataResponse": Fields("name version extensions"),
    "ModelReadyRequest": Fields("name version"),
    "ModelReadyResponse": Fields("ready"),
    "ModelMetadataRequest": Fields("name version"),
    "ModelMetadataResponse": Fields("name versions platform inputs outputs properties"),
    "TensorMetadata": Fields("name datatype shape"),
    "ModelInferRequest": Fields(
        "model_name model_version id parameters inputs outputs raw_input_contents"
    ),
    "InferInputTensor": Fields("name datatype shape parameters contents"),
    "InferRequestedOutputTensor": Fields("name parameters"),
    "ModelInferResponse": Fields(
        "model_name model_version id parameters outputs raw_output_contents"
    ),
    "InferOutputTensor": Fields("name datatype shape parameters contents"),
    "InferTensorContents": Fields(
        "bool_contents int_contents int64_contents uint_contents uint64_contents fp32_contents "
        "fp64_contents bytes_contents"
    ),
    # The recommender. Reasons come only with `explain`, so they are of the caller's own history.
    "RecommendRequest": Fields("user_id options", anonymous="history viewing cart"),
    "RecommendOptions": Fields(
        "n exclude predict diversity",
        anonymous="explain only allow_seen genres exclude_genres at",
        closed="where",  # its answers would give away any attribute, such as a cost
    ),
    "HistoryEntry": Fields("item_id rating"),
    "ItemList": Fields("item_ids"),
    "RecommendResponse": Fields("id items strategy unknown_item_ids model_version user_known"),
    "ScoredItem": Fields("id title genres score rating because remainder fallback base"),
    "Reason": Fields("id title rating contribution cause"),
    "PredictRequest": Fields("item_ids history at explain", closed="user_id"),
    "PredictResponse": Fields("predictions strategy model_version"),
    "Prediction": Fields("id title rating because remainder"),
    "ListSimilarItemsRequest": Fields("item_id n", closed="where"),
    "ListSimilarItemsResponse": Fields("id items model_version"),
    "SearchItemsRequest": Fields("query n"),
    "SearchItemsResponse": Fields("items model_version"),
    "FoundItem": Fields("id title genres rating_count match"),
    "DescribeRecommenderResponse": Fields(
        "model user_count item_count rating_count feedback min_rating max_rating liked_rating "
        "genres repeats",
        closed="attributes",
    ),
}


def refusal(what: str) -> PermissionDenied:
    return PermissionDenied(f"the public token may not {what}", reason="PUBLIC_TOKEN")


def check_request(request: Any) -> None:
    names_user = bool(getattr(request, "user_id", ""))
    if names_user and hasattr(request, "options") and not request.options.allow_seen:
        request.options.ClearField("allow_seen")
    for holder, name in _closed_fields(request, names_user):
        is_anonymous = name in _fields_of(holder.DESCRIPTOR).anonymous.split()
        raise refusal(f"use `{name}`" + " with a user id" * is_anonymous)
    if names_user and max(request.options.n, len(request.options.exclude)) > MAX_USER_ITEMS:
        raise refusal(f"list or exclude more than {MAX_USER_ITEMS} items with a user id")
    if names_user:
        request.options.allow_seen = False  # repeats would show what the user has bought


def redact(reply: Any) -> None:
    for holder, name in list(_closed_fields(reply, False)):
        holder.ClearField(name)
    if hasattr(reply, "rows_hidden"):
        reply.rows_hidden = True


def inner_type(field: Any) -> Any:
    """The type of the messages in a field. Timestamps and maps count as plain values."""
    kind = field.message_type
    is_plain = not kind or kind.file.package == "google.protobuf" or kind.GetOptions().map_entry
    return None if is_plain else kind


def _closed_fields(message: Message, names_user: bool) -> Iterator[tuple[Message, str]]:
    """Each closed field that is set, at any depth, with the message that holds it."""
    closed, to_search = _plan(message.DESCRIPTOR, names_user)
    for field, value in message.ListFields() if closed or to_search else ():
        if field.name in closed:
            yield message, field.name
        elif field.name in to_search:
            for inner in value if field.is_repeated else [value]:
                yield from _closed_fields(inner, names_user)


@functools.cache
def _plan(kind: Any, names_user: bool) -> tuple[set[str], set[str]]:
    """The names of a message's closed fields, and of the open ones that have closed ones inside."""
    fields = _fields_of(kind)
    opened = fields.open.split() + ([] if names_user else fields.anonymous.split())
    inner = {field.name: inner_type(field) for field in kind.fields if field.name in opened}
    to_search = {name for name, each in inner.items() if each and any(_plan(each, names_user))}
    return set(kind.fields_by_name) - set(opened), to_search


def _fields_of(kind: Any) -> Fields:
    return FIELDS.get(kind.name, Fields())
