"""A client's session with a server, over gRPC."""

import os
import threading
import warnings
from collections.abc import Awaitable, Sequence
from typing import Any

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from nearkin.addresses import address_of, parse_replicas
from nearkin.errors import InvalidInput
from nearkin.transport.rpcs import REVISION_KEY, Metadata, rpcs_of
from nearkin.transport.stubs import AsyncStub, Stub
from nearkin.transport.tls import Tls

_CALLS_IN_FLIGHT = 32  # more only lengthen the server's queue


def checked_token(token: str) -> str:
    """`token` without the blanks that files and shells add. An error never repeats it."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InvalidInput("a token must be printable ASCII, and not blank", reason="BAD_TOKEN")
    return token


class _Remote:
    """It holds the token, and the last write, which later calls must see."""

    def __init__(
        self,
        service: str,
        descriptor: ServiceDescriptor,
        address: str | Sequence[str] | None,
        *,
        timeout: float,
        token: str | None,
        tls: Tls | bool | None,
    ) -> None:
        self._addresses = parse_replicas(address or address_of(service))
        tls = Tls.of(tls)
        token = os.environ.get("NEARKIN_TOKEN") if token is None else token
        self._token: Metadata = (
            (("authorization", f"Bearer {checked_token(token)}"),) if token else ()
        )
        self._metadata: Metadata = self._token
        self._revision, self._revision_lock = 0, threading.Lock()
        self._writes = {rpc.request for rpc in rpcs_of(descriptor) if rpc.writes}
        self._settings = service, descriptor, self._addresses, tls, timeout
        if token and not tls and not all(each.is_loopback for each in self._addresses):
            warnings.warn(f"sending the token to {self} without TLS", stacklevel=3)

    def __str__(self) -> str:
        return ",".join(map(str, self._addresses))

    def _note_write(self, reply: Any) -> None:
        """Make later calls see this write, whichever replica answers them."""
        with self._revision_lock:
            if reply.revision > self._revision:
                self._revision = reply.revision
                self._metadata = (*self._token, (REVISION_KEY, str(reply.revision)))


class Remote(_Remote):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._stub = Stub(*self._settings)

    def send(self, request: Message) -> Any:
        reply = self._stub.send(request, self._metadata)
        if type(request) in self._writes:
            self._note_write(reply)
        return reply

    def close(self) -> None:
        self._stub.channel.close()


class AsyncRemote(_Remote):
    _stub: AsyncStub | None = None

    def send(self, request: Message) -> Awaitable[Any]:
        if self._stub is None:
            self._stub = AsyncStub(*self._settings, most_in_flight=_CALLS_IN_FLIGHT)
        sending = self._stub.send(request, self._metadata)
        return self._write(sending) if type(request) in self._writes else sending

    async def _write(self, sending: Awaitable[Any]) -> Any:
        self._note_write(reply := await sending)
        return reply

    async def close(self) -> None:
        if self._stub is not None:
            await self._stub.close()
