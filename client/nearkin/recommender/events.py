"""Events as Python holds them, and the requests that take them."""

import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.limits import MAX_BATCH_EVENTS
from nearkin.recommender.arguments import id_text
from nearkin.v1 import recommender_pb2 as pb

if TYPE_CHECKING:
    from pandas import DataFrame

Events: TypeAlias = "Iterable[Mapping[str, Any]] | Mapping[str, Any] | DataFrame"

_KEYS = dict.fromkeys(["user", "item", "event", "value", "time", "order", "recommendation_id"])
_MAX_EXACT = 2**53  # a larger float has lost digits


def batches_of(events: Events) -> list[tuple[pb.RecordRequest, list[int]]]:
    """Requests that hold all of `events`, each with its events' places among them."""
    whole = pb.RecordRequest()
    for index, event in enumerate(_rows(events)):
        try:
            _add(whole, event)
        except (InvalidInput, TypeError, ValueError, OverflowError) as error:
            raise InvalidInput(f"events[{index}]: {error}", index=index) from None
    if len(whole.events) <= MAX_BATCH_EVENTS:
        batches = [(whole, [*range(len(whole.events))])] if whole.events else []
    else:
        batches = [
            (pb.RecordRequest(events=map(whole.events.__getitem__, places)), places)
            for places in _split([(event.user_id, event.item_id) for event in whole.events])
        ]
    for request, _ in batches:
        request.request_id = os.urandom(16).hex()
    return batches


def placed(error: InvalidInput, place: str, **metadata: object) -> InvalidInput:
    """The error of an event, with another name for its place."""
    cause = str(error).partition(": ")[2]
    return InvalidInput(f"{place}: {cause}", reason=error.reason, **metadata)


def _split(pairs: list[tuple[str, str]]) -> Iterator[list[int]]:
    """A user's events with one item stay together: only within a batch do equal ones add up."""
    places, start = sorted(range(len(pairs)), key=pairs.__getitem__), 0
    while (full := start + MAX_BATCH_EVENTS) < len(places):
        cuts = (
            cut for cut in range(full, start, -1) if pairs[places[cut - 1]] != pairs[places[cut]]
        )
        yield sorted(places[start : (start := next(cuts, full))])
    yield sorted(places[start:])


def _rows(events: Any) -> Iterable[Any]:
    if hasattr(events, "columns"):
        if not events.columns.is_unique:
            raise InvalidInput("the DataFrame has two columns of one name")
        cells = events.astype(object).where(events.notna(), None).itertuples(False, None)
        names = [*events.columns]
        return (dict(zip(names, row, strict=True)) for row in cells)
    return [events] if isinstance(events, Mapping | str) else events


def _add(request: pb.RecordRequest, event: Mapping[str, Any]) -> None:
    if not hasattr(event, "keys"):
        raise InvalidInput(f"an event is a dict, not a {type(event).__name__}")
    if unknown := event.keys() - _KEYS.keys():
        raise InvalidInput(
            f"{quoted(min(map(str, unknown)))} is none of {listed([*_KEYS], len(_KEYS))}"
        )
    user, item, name, value, time, order, list_id = (
        None if each != each else each for each in map(event.get, _KEYS)
    )
    if user is None or item is None:
        raise InvalidInput(f"it has no {'user' if user is None else 'item'}")
    if name is not None and not isinstance(name, str):
        raise InvalidInput(f"its type is a text such as 'view', not {name!r}")
    added = request.events.add(
        user_id=_id(user),
        item_id=_id(item),
        type=name,
        value=None if value is None else float(value),
        order_id=None if order is None else _id(order),
        recommendation_id=None if list_id is None else str(list_id),
    )
    if time is not None:
        added.time.seconds = _seconds(time)


def _id(given: Any) -> str:
    """pandas turns whole numbers into floats where one is missing."""
    is_whole = isinstance(given, float) and given.is_integer() and abs(given) < _MAX_EXACT
    return id_text(int(given) if is_whole else given)


def _seconds(time: Any) -> int:
    """Without a zone, a datetime is local time. A text or a pandas time is UTC, as in a file."""
    if not isinstance(time, datetime | numbers.Real):
        time = datetime.fromisoformat(str(time))
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
    return int((time.timestamp() if isinstance(time, datetime) else time) // 1)
