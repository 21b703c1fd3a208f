"""Sends requests to a server over gRPC. A request's type says which RPC it is for."""

import asyncio
import functools
import os
import threading
import warnings
from collections.abc import Sequence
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
        self.channel = open_channel(api, addresses, tls)
        self._service, self._addresses, self._timeout = service, addresses, timeout
        self._rpcs = {
            request: self.channel.unary_unary(path, request.SerializeToString, response.FromString)
            for path, _, request, response, _ in rpcs_of(descriptor)
        }

    def call(self, request: Message, metadata: Metadata) -> Any:
        """The reply, or under `grpc.aio` an awaitable of it. It raises `grpc.RpcError`."""
        return self._rpcs[type(request)](request, timeout=self._timeout, metadata=metadata)

    def error(self, failure: grpc.RpcError) -> NearkinError:
        from nearkin.transport.status import from_status  # its imports would slow every query

        return from_status(failure, self._service, ",".join(map(str, self._addresses)))


class _Remote:
    """A client's session: its token, and its last write, which its later calls must see."""

    api: Any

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
        tls = Tls.from_environment() if tls is None else Tls() if tls is True else tls or None
        token = os.environ.get("NEARKIN_TOKEN") if token is None else token
        self._token: Metadata = (
            (("authorization", f"Bearer {checked_token(token)}"),) if token else ()
        )
        self._metadata: Metadata = self._token
        self._revision, self._revision_lock = 0, threading.Lock()
        self._writes = {rpc.request for rpc in rpcs_of(descriptor) if rpc.writes}
        self._connect = functools.partial(
            Stub, self.api, service, descriptor, self._addresses, tls, timeout
        )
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
    api = grpc

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._stub = self._connect()

    def send(self, request: Message) -> Any:
        try:
            reply = self._stub.call(request, self._metadata)
        except grpc.RpcError as failure:
            raise self._stub.error(failure) from None
        if type(request) in self._writes:
            self._note_write(reply)
        return reply

    def close(self) -> None:
        self._stub.channel.close()


class AsyncRemote(_Remote):
    api = grpc.aio
    _stub: Stub | None = None

    async def send(self, request: Message) -> Any:
        if self._stub is None:  # a channel belongs to the event loop that opens it
            self._stub, self._slots = self._connect(), asyncio.Semaphore(_CALLS_IN_FLIGHT)
        try:
            async with self._slots:
                reply = await self._stub.call(request, self._metadata)
        except grpc.RpcError as failure:
            raise self._stub.error(failure) from None
        if type(request) in self._writes:
            self._note_write(reply)
        return reply

    async def close(self) -> None:
        if self._stub is not None:
            await self._stub.channel.close()
