"""Sends calls that wait at the same moment together, since an RPC costs more than a small answer.

A bundle carries only answers. A call that gets none from it, for whatever reason, is sent alone in
the time that it has left, and so has its own retries and error.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import grpc

from nearkin.limits import MAX_BUNDLE_CALLS
from nearkin.transport.rpcs import Metadata
from nearkin.v1.bundle_pb2 import AnswerBundleRequest

# A serialised request, and the future of its serialised reply or of the seconds left to go alone.
Waiting = tuple[bytes, asyncio.Future[bytes | float]]

_BUNDLES_IN_FLIGHT = 4  # of one line
_TIME_SHARE = 0.1  # of its calls' time that a bundle may take
_ADVICE_SECONDS = 10  # how long a server's best size, or a failure, is remembered


@dataclass
class _Line:
    """The calls of one RPC that have the same metadata."""

    path: str
    metadata: Metadata
    waiting: deque[Waiting] = field(default_factory=deque)
    in_flight: int = 0


class Bundler:
    """`call` starts an RPC, given its request, metadata and timeout."""

    def __init__(self, call: Callable[[Any, Metadata, float], Any], timeout: float) -> None:
        self._call, self._timeout = call, timeout
        self._loop = asyncio.get_running_loop()
        self._lines: dict[tuple[str, Metadata], _Line] = {}
        self._sizes: dict[str, tuple[int, float]] = {}  # by path: the best, and when that lapses
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, path: str, payload: bytes, metadata: Metadata) -> asyncio.Future[bytes | float]:
        """It goes on the event loop's next turn, with whatever else is waiting by then."""
        line = self._lines.get((path, metadata))
        if line is None:
            line = self._lines[path, metadata] = _Line(path, metadata)
        if not line.waiting:
            self._loop.call_soon(self._send_waiting, line)
        future = self._loop.create_future()
        line.waiting.append((payload, future))
        return future

    def _send_waiting(self, line: _Line) -> None:
        size, lapses = self._sizes.get(line.path, (0, 0))
        size, waiting = size if time.monotonic() < lapses else MAX_BUNDLE_CALLS, line.waiting
        while waiting and (line.in_flight < _BUNDLES_IN_FLIGHT or size == 1):
            calls = [waiting.popleft() for _ in range(min(size, len(waiting)))]
            if len(calls := [call for call in calls if not call[1].done()]) > 1:
                line.in_flight += 1
                self._tasks.add(task := self._loop.create_task(self._send(line, calls)))
                task.add_done_callback(self._tasks.discard)
            else:
                _go_alone(calls, self._timeout)
        if not line.in_flight and self._lines.get((line.path, line.metadata)) is line:
            del self._lines[line.path, line.metadata]

    async def _send(self, line: _Line, calls: list[Waiting]) -> None:
        request = AnswerBundleRequest(method=line.path, requests=[payload for payload, _ in calls])
        deadline, size = time.monotonic() + self._timeout, 1
        try:
            with suppress(grpc.RpcError, grpc.aio.UsageError):  # the latter once it is closed
                reply = await self._call(request, line.metadata, self._timeout * _TIME_SHARE)
                replies, size = reply.replies[:], min(reply.best_size or 1, MAX_BUNDLE_CALLS)
                _go_alone([calls[place] for place in reply.failed], deadline - time.monotonic())
                for (_, future), payload in zip(calls, replies, strict=False):
                    if not future.done():
                        future.set_result(payload)
                line.waiting.extendleft(reversed(calls[len(replies) :]))
                calls = []
        finally:
            if calls:  # the bundle failed, and those that waited for it have lost that time too
                _go_alone([*calls, *line.waiting], deadline - time.monotonic())
            self._sizes[line.path] = size, time.monotonic() + _ADVICE_SECONDS
            line.in_flight -= 1
            self._send_waiting(line)


def _go_alone(calls: Iterable[Waiting], seconds: float) -> None:
    for _, future in calls:
        if not future.done():
            future.set_result(seconds)
