"""A service's RPCs on one channel, blocking or under asyncio. A request's type says which it is."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from nearkin.addresses import Address
from nearkin.errors import InvalidInput
from nearkin.limits import MAX_BUNDLED_BYTES
from nearkin.transport.bundles import Bundler
from nearkin.transport.channel import open_channel
from nearkin.transport.rpcs import BUNDLE, Metadata, rpcs_of
from nearkin.transport.tls import Tls


class _Stub:
    api: Any

    def __init__(
        self,
        service: str,
        descriptor: ServiceDescriptor,
        addresses: Sequence[Address],
        tls: Tls | None,
        timeout: float,
    ) -> None:
        self._service, self._rpcs = service, rpcs_of(descriptor)
        self._addresses, self._tls, self._timeout = addresses, tls, timeout
        self._open()

    def renew(self) -> None:
        """Open another channel if the TLS files have changed."""
        with suppress(InvalidInput):  # they are half written
            if self._tls and self._tls.read() != self._files:
                self._open()

    def _open(self) -> None:
        files = self._tls and self._tls.read()
        channel = open_channel(self.api, self._addresses, self._tls)
        self._calls = {
            request: channel.unary_unary(path, request.SerializeToString, response.FromString)
            for path, _, request, response, _ in [*self._rpcs, BUNDLE]
        }
        self.channel, self._files = channel, files

    def _call(self, request: Message, metadata: Metadata, timeout: float) -> Any:
        return self._calls[type(request)](request, timeout=timeout, metadata=metadata)

    def _recover(self, failure: grpc.RpcError, channel: Any) -> None:
        """Raise the error of a call that failed on `channel`, unless renewed files may mend it."""
        from nearkin.transport.status import from_status  # its imports would slow every query

        if failure.code() is grpc.StatusCode.UNAVAILABLE:
            self.renew()
            if channel is not self.channel:
                return
        addresses = ",".join(map(str, self._addresses))
        raise from_status(failure, self._service, addresses, self._tls) from None


class Stub(_Stub):
    api = grpc

    def send(self, request: Message, metadata: Metadata) -> Any:
        while True:
            channel = self.channel
            try:
                return self._call(request, metadata, self._timeout)
            except grpc.RpcError as failure:
                self._recover(failure, channel)


class AsyncStub(_Stub):
    """It belongs to the event loop that makes it. Calls beyond `most_in_flight` wait their turn."""

    api = grpc.aio

    def __init__(self, *arguments: Any, most_in_flight: int = sys.maxsize) -> None:
        super().__init__(*arguments)
        self._bundled = {rpc.request: rpc for rpc in self._rpcs if rpc.may_bundle}
        self._bundler = Bundler(self._call, self._timeout)
        self._slots = asyncio.Semaphore(most_in_flight)
        self._under_way = 0

    async def send(self, request: Message, metadata: Metadata) -> Any:
        """A lone call goes at once. Small reads that are made beside others go in bundles."""
        rpc, timeout = self._bundled.get(type(request)), self._timeout
        self._under_way += 1
        try:
            if rpc and self._under_way > 1:
                payload = request.SerializeToString()
                if len(payload) <= MAX_BUNDLED_BYTES:
                    outcome = await self._bundler.add(rpc.path, payload, metadata)
                    if isinstance(outcome, bytes):
                        return rpc.response.FromString(outcome)
                    timeout = outcome
            async with self._slots:
                return await self._send_alone(request, metadata, timeout)
        finally:
            self._under_way -= 1

    async def close(self) -> None:
        await self.channel.close()

    async def _send_alone(self, request: Message, metadata: Metadata, timeout: float) -> Any:
        while True:
            channel = self.channel
            try:
                return await self._call(request, metadata, timeout)
            except grpc.RpcError as failure:
                self._recover(failure, channel)
