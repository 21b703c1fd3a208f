"""Each client method is written once, without I/O, and run either blocking or under asyncio.

A `Call` is a generator: it yields a request, is sent the reply (or thrown the error), and returns
its result.
"""

from collections.abc import Callable, Coroutine, Generator
from typing import Any, TypeVar

from google.protobuf.message import Message

from nearkin.errors import InvalidInput, NearkinError
from nearkin.limits import BATCH_TOO_LARGE

Result = TypeVar("Result")
Call = Generator[Message, Any, Result]


def run(call: Call[Result], send: Callable[[Message], Any]) -> Result:
    outcome = None
    while not isinstance(request := _advance(call, outcome), StopIteration):
        try:
            outcome = send(request)
        except NearkinError as error:
            outcome = error
    return request.value  # type: ignore[no-any-return]


def as_coroutine(start: Callable[..., Call[Result]]) -> Callable[..., Coroutine[Any, Any, Result]]:
    """`run`, as the method of an asyncio client. A further coroutine would slow every call."""

    async def method(client: Any, /, *args: Any, **kwargs: Any) -> Result:
        call, outcome = start(*args, **kwargs), None
        while not isinstance(request := _advance(call, outcome), StopIteration):
            try:
                outcome = await client._transport.send(request)
            except NearkinError as error:
                outcome = error
        return request.value  # type: ignore[no-any-return]

    return method


def _advance(call: Call[Any], outcome: Any) -> Message | StopIteration:
    """The call's next request, or its end. An argument that no message can hold is bad input."""
    try:
        return call.throw(outcome) if isinstance(outcome, NearkinError) else call.send(outcome)
    except StopIteration as end:
        return end.with_traceback(None)
    except NearkinError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"cannot send these arguments: {error}") from error


def in_chunks(count: int, size: int, request: Callable[[slice], Message]) -> Call[list[Any]]:
    """The replies to `count` rows, sent `size` at a time, or fewer if the server asks."""
    replies: list[Any] = []
    start = 0
    while start < count:
        stop = min(start + size, count)
        try:
            replies.append((yield request(slice(start, stop))))
            start = stop
        except InvalidInput as error:
            size = int(error.metadata["max_rows"]) if error.reason == BATCH_TOO_LARGE else 0
            if not 0 < size < stop - start:
                raise
    return replies


def in_pages(request: Any) -> Call[list[Any]]:
    """The replies to a list request, page after page."""
    replies = [(yield request)]
    while replies[-1].next_page_token:
        request.page_token = replies[-1].next_page_token
        replies.append((yield request))
    return replies
