"""Limits on callers who stop halfway through sending a request, or reading a reply."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread, current_thread

import grpc

from nearkin_common.serving.pools import PoolThread

TICK_SECONDS = 0.1

_REPLACE_TICKS = 2  # then a thread that waits gives up its place in its pool
_STALL_TICKS = 5  # and then the call counts as stalled


class Stalls:
    """The calls that wait for their caller. At most `most` may stall, each for `seconds`.

    Time is counted in ticks, so that no caller is blamed when the server itself stands still.
    """

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._most_ticks = most, seconds / TICK_SECONDS
        self._ticks = 0
        self._waits: dict[grpc.ServicerContext, tuple[int, Thread | None]] = {}  # oldest first

    def receive(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes | None:
        """The call's next request, or None if it has no more."""
        self._waits[context] = self._ticks, current_thread()
        try:
            return next(requests, None)
        finally:
            self._waits.pop(context, None)

    @contextmanager
    def sending(self, context: grpc.ServicerContext) -> Iterator[None]:
        """For a block that sends a message of a stream."""
        self._waits[context] = self._ticks, current_thread()
        try:
            yield
        finally:
            self._waits.pop(context, None)

    def await_end(self, context: grpc.ServicerContext) -> None:
        """For a call that has only to be read, or to be ended by its caller. It holds no thread."""

        def ended() -> None:
            self._waits.pop(context, None)

        self._waits[context] = self._ticks, None
        if not context.add_callback(ended):
            ended()

    def tick(self) -> None:
        self._ticks += 1
        waits = self._waits.copy()
        excess = (
            sum(self._ticks - start >= _STALL_TICKS for start, _ in waits.values()) - self._most
        )
        for place, (context, (start, thread)) in enumerate(waits.items()):
            if place < excess or self._ticks - start > self._most_ticks:
                self._waits.pop(context, None)
                context.cancel()
            elif self._ticks - start >= _REPLACE_TICKS and isinstance(thread, PoolThread):
                thread.pool.replace(thread)
