"""Checks the events of a RecordRequest, and turns them into changes for the log."""

import functools
import os
import time
from collections.abc import Iterator, Sequence
from operator import attrgetter

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.limits import MAX_ID_LENGTH, check_range
from nearkin.recommender.event_types import event_type
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog.change import Change
from nearkin_recommender.api.requests import read_time
from nearkin_recommender.data.events import LIVE, MAX_VALUE, OPPOSITES, TYPES, order_code
from nearkin_recommender.data.histories import DAY
from nearkin_recommender.live.changes import EVENT, RATE
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model

_MAX_AHEAD = DAY  # covers a wrong time zone; a later rating would outlast all that follow it
_FIELDS = attrgetter(
    "user_id", "item_id", "type", "value", "time.seconds", "order_id", "recommendation_id"
)
_OF_CALL = "~"  # starts the order that stands for a call
_PURCHASE, _RATING = EVENT + "purchase", EVENT + "rating"
_OPPOSITES = {EVENT + TYPES[kind]: EVENT + TYPES[other] for kind, other in OPPOSITES.items()}


def read_events(
    events: Sequence[pb.Event], model: Model, state: LiveState
) -> tuple[list[Change], int, list[tuple[str, Change]]]:
    """The changes, in which equal events are added up; how many events are left out, as their
    users have since been forgotten; and each event that has a list's id, with that id."""
    now, call, skipped = int(time.time()), _OF_CALL + os.urandom(4).hex(), 0
    kinds: dict[str, str] = {}
    changes: dict[object, Change] = {}
    from_lists = []
    for index, event in enumerate(events):
        user_id, item_id, name, value, when, order, list_id = _FIELDS(event)
        try:  # the usual case is told apart in line, as calls would take most of the time
            if not (0 < len(user_id) <= MAX_ID_LENGTH >= len(item_id) > 0) or (
                "\0" in user_id or "\0" in item_id
            ):
                checked_id("user", user_id)
                checked_id("item", item_id)
            if order:
                checked_id("order", order)
            kind = kinds.get(name) or kinds.setdefault(name, _kind(name, model))
            if is_rating := kind in (RATE, _RATING):
                value = _rating(event, model)
            elif not value and not event.HasField("value"):
                value = 1.0
            elif not 0 < value <= MAX_VALUE:
                kind, value = _opposite(kind, value)
            if not when and not event.HasField("time"):
                when = max(now, state.last_time(user_id, item_id)) if is_rating else now
                order = order or call  # so it is no repeat of another call's in this second
            elif state.is_forgotten(user_id, when if 0 < when <= now else checked_time(event)):
                skipped += 1
                continue
        except InvalidInput as error:
            raise InvalidInput(
                f"events[{index}]: {error}", reason=error.reason, index=index
            ) from None
        key = (
            index
            if is_rating
            else (user_id, item_id, kind, order, 0 if order and kind == _PURCHASE else when)
        )
        if key in changes:
            value += changes[key].value
        changes[key] = Change(kind, user_id, item_id, value, when, order)
        if list_id:
            from_lists.append((list_id, changes[key]))
    return [*changes.values()], skipped, from_lists


def new_among(
    from_lists: Sequence[tuple[str, Change]], model: Model, state: LiveState
) -> Iterator[tuple[str, str]]:
    """The list id and kind of each event that is not yet recorded, as when a file is sent again."""
    events_of = functools.cache(state.events)
    for list_id, (kind, user_id, item_id, _, when, order, _) in from_lists:
        item = state.catalog.ids.numbers.get(item_id)
        if item is not None and not order.startswith(_OF_CALL):
            _, items, _, times, kinds, orders = events_of(user_id)
            same = orders == order_code(order) if order and kind == _PURCHASE else times == when
            if kind != RATE:
                same &= kinds % LIVE == model.aggregation.kinds[kind.removeprefix(EVENT)]
            if item in items[same]:
                continue
        yield list_id, kind


def checked_id(what: str, text: str) -> str:
    check_range(f"the {what} id's length", len(text), 1, MAX_ID_LENGTH)
    if "\0" in text:
        raise InvalidInput(f"the {what} id {quoted(text)} has a NUL character")
    return text


def checked_time(message: pb.Event | pb.RateRequest) -> int:
    if (when := read_time(message, "time")) > time.time() + _MAX_AHEAD:
        raise InvalidInput("the time may lie at most a day ahead", reason="OUT_OF_RANGE")
    return when


def _kind(name: str, model: Model) -> str:
    own = event_type(name[:MAX_ID_LENGTH])
    if model.scale.is_rated:
        if name and own != "rating":
            raise InvalidInput(
                f"this model was trained on ratings, and takes no event of the type {quoted(name)}",
                reason="UNKNOWN_EVENT_TYPE",
            )
        return RATE
    if name and own not in (types := model.aggregation.weights):
        raise InvalidInput(
            f"the type {quoted(name)} is none of {listed([*types], len(types))}; to add it, train "
            "with --event NAME=WEIGHT",
            reason="UNKNOWN_EVENT_TYPE",
        )
    return EVENT + own if name else _PURCHASE


def _rating(event: pb.Event, model: Model) -> float:
    scale = model.scale
    low, high = (scale.low, scale.high) if scale.is_rated else (0, model.aggregation.top_rating)
    if not event.HasField("value"):
        raise InvalidInput(
            f"give a rating from {low:g} to {high:g} as the value", reason="MISSING_VALUE"
        )
    if not low <= event.value <= high:
        raise InvalidInput(
            f"a rating must be from {low:g} to {high:g}, not {event.value:g}", reason="OUT_OF_RANGE"
        )
    return event.value


def _opposite(kind: str, value: float) -> tuple[str, float]:
    """As in a file, a purchase of -2 is a return of 2."""
    if kind not in _OPPOSITES or not 0 < -value <= MAX_VALUE:
        raise InvalidInput(
            f"a quantity must be above 0 and at most {MAX_VALUE:g}, not {value:g}",
            reason="OUT_OF_RANGE",
        )
    return _OPPOSITES[kind], -value
