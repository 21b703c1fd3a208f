"""The limits that aiohttp leaves open: on the number of connections, and on their bytes."""

import asyncio
from collections.abc import Callable
from typing import Any

from nearkin.errors import Overloaded
from nearkin.gateway.limits import MAX_HELD_BYTES, SMALL_BYTES
from nearkin.gateway.metrics import NoMetrics


class Connections:
    """With too many, the one that has been silent longest is closed, unless it awaits an answer."""

    def __init__(self, most: int, transfer_seconds: float, metrics: NoMetrics) -> None:
        self.most, self.transfer_seconds, self.metrics = most, transfer_seconds, metrics
        self.open: dict[object, Connection] = {}  # by transport, the latest heard from last
        self.held = 0  # bytes
        self.calls = 0
        metrics.watch("connections", "Connections that are open.", lambda: len(self.open))
        metrics.watch("held_bytes", "Bytes of requests and replies in flight.", lambda: self.held)

    def around(self, http: Callable[[], asyncio.Protocol]) -> Callable[[], asyncio.Protocol]:
        return lambda: Connection(self, http())


class Connection(asyncio.Protocol):
    """Passes each event on to the protocol that speaks HTTP, and keeps the accounts."""

    def __init__(self, everyone: Connections, http: asyncio.Protocol) -> None:
        self._all, self._http = everyone, http
        self.held = 0
        self._is_calling = self._is_discarding = False
        self._unread: asyncio.TimerHandle | None = None

    def hold(self, size: int) -> None:
        self._all.held += size - self.held
        self.held = size

    def check_room(self, size: int) -> None:
        if size > SMALL_BYTES and self._all.held - self.held >= MAX_HELD_BYTES:
            raise Overloaded("the gateway has no room for another large body now; try again")

    def discard(self) -> None:
        """The rest of a refused body is thrown away as it comes."""
        self._is_discarding = True
        self.hold(0)

    def begin_call(self) -> None:
        """Keep it open until `end_call`. Some are never kept, so that health checks get in."""
        if self._all.calls >= self._all.most * 3 // 4:
            raise Overloaded("too many calls are waiting for the servers; try again")
        self._all.calls += 1
        self._is_calling = True

    def end_call(self) -> None:
        self._all.calls -= 1
        self._is_calling = False

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._http.connection_made(transport)
        self._all.open[transport] = self
        if len(self._all.open) > self._all.most:
            next(each for each in self._all.open.values() if not each._is_calling)._drop("crowded")

    def data_received(self, data: bytes) -> None:
        self._all.open[self._transport] = self._all.open.pop(self._transport)
        if not self._is_discarding:
            self.hold(self.held + len(data))
        if self.held > SMALL_BYTES and self._all.held > 2 * MAX_HELD_BYTES:
            self._drop("memory")  # headers, say, which `check_room` never sees
        else:
            self._http.data_received(data)

    def pause_writing(self) -> None:
        self.hold(self.held + self._transport.get_write_buffer_size())
        loop = asyncio.get_running_loop()
        self._unread = loop.call_later(self._all.transfer_seconds, self._drop, "unread")
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._stop_waiting()
        self._http.resume_writing()

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._all.open.pop(self._transport, None)
        self._stop_waiting()
        self._http.connection_lost(error)

    def _stop_waiting(self) -> None:
        if self._unread:
            self._unread.cancel()
        if not self._is_calling:
            self.hold(0)

    def _drop(self, cause: str) -> None:
        self._all.metrics.dropped(cause)
        self._all.open.pop(self._transport, None)
        self._transport.abort()
