"""Sends requests to a server over gRPC. A request's type says which RPC it is for."""

import asyncio
import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from nearkin.addresses import Address, address_of, parse_replicas
from nearkin.errors import InvalidInput, NearkinError
from nearkin.transport.channel import Tls, open_channel
from nearkin.transport.rpcs import REVISION_KEY, rpcs_of

Metadata = tuple[tuple[str, str], ...]

_CALLS_IN_FLIGHT = 32  # more only lengthen the server's queue


def checked_token(token: str) -> str:
    """`token` without the blanks that files and shells add. An error never repeats it."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InvalidInput("a token must be printable ASCII, and not blank", reason="BAD_TOKEN")
    return token


class Stub:
    """A service's RPCs on a channel of `api`, which is `grpc` or `grpc.aio`."""

    def __init__(
        self,
        api: Any,
        service: str,
        descriptor: ServiceDescriptor,
        addresses: Sequence[Address],
        tls: Tls | None,
        timeout: float,
    ) -> None:
        self._api, self._service, self._descriptor = api, service, descriptor
        self._addresses, self._tls, self._timeout = addresses, tls, timeout
        self._open()

    def call(self, request: Message, metadata: Metadata) -> Any:
        """The reply, or under `grpc.aio` an awaitable of it. It raises `grpc.RpcError`."""
        return self._rpcs[type(request)](request, timeout=self._timeout, metadata=metadata)

    def error(self, failure: grpc.RpcError) -> NearkinError:
        from nearkin.transport.status import from_status  # its imports would slow every query

        return from_status(failure, self._service, ",".join(map(str, self._addresses)), self._tls)

    def renew(self) -> None:
        """Open another channel if the TLS files have changed."""
        with suppress(InvalidInput):  # they are half written
            if self._tls and self._tls.read() != self._files:
                self._open()

    def _open(self) -> None:
        files = self._tls and self._tls.read()
        channel = open_channel(self._api, self._addresses, self._tls)
        self._rpcs = {
            request: channel.unary_unary(path, request.SerializeToString, response.FromString)
            for path, _, request, response, _ in rpcs_of(self._descriptor)
        }
        self.channel, self._files = channel, files

    def _renew(self, failure: grpc.RpcError, channel: Any) -> bool:
        """Whether a call that failed on `channel` should be tried again, with renewed TLS files."""
        if self._tls and failure.code() is grpc.StatusCode.UNAVAILABLE:
            self.renew()
            return channel is not self.channel
        return False


class BlockingStub(Stub):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(grpc, *arguments)

    def send(self, request: Message, metadata: Metadata) -> Any:
        while True:
            channel = self.channel
            try:
                return self.call(request, metadata)
            except grpc.RpcError as failure:
                if not self._renew(failure, channel):
                    raise self.error(failure) from None


class AsyncStub(Stub):
    """It belongs to the event loop that makes it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(grpc.aio, *arguments)

    async def send(self, request: Message, metadata: Metadata) -> Any:
        while True:
            channel = self.channel
            try:
                return await self.call(request, metadata)
            except grpc.RpcError as failure:
                if not self._renew(failure, channel):
                    raise self.error(failure) from None

    async def close(self) -> None:
        await self.channel.close()


class _Remote:
    """A client's session: its token, and its last write, which its later calls must see."""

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
        self._stub = BlockingStub(*self._settings)

    def send(self, request: Message) -> Any:
        reply = self._stub.send(request, self._metadata)
        if type(request) in self._writes:
            self._note_write(reply)
        return reply

    def close(self) -> None:
        self._stub.channel.close()


class AsyncRemote(_Remote):
    _stub: AsyncStub | None = None

    async def send(self, request: Message) -> Any:
        if self._stub is None:
            self._stub = AsyncStub(*self._settings)
            self._slots = asyncio.Semaphore(_CALLS_IN_FLIGHT)
        async with self._slots:
            reply = await self._stub.send(request, self._metadata)
        if type(request) in self._writes:
            self._note_write(reply)
        return reply

    async def close(self) -> None:
        if self._stub is not None:
            await self._stub.close()
