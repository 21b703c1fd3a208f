"""`/readyz`: whether the servers behind the gateway answer their health checks."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any

import grpc
import msgspec
from aiohttp import web
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from nearkin.gateway.headers import respond
from nearkin.gateway.protos import SERVICES
from nearkin.transport.stubs import AsyncStub

_TIMEOUT_SECONDS = 2


class Readiness:
    """The gateway is ready while all `required` services answer, and at least one does."""

    def __init__(self, stubs: Mapping[str, AsyncStub], required: Collection[str]) -> None:
        self._stubs, self._required = stubs, required
        self._check: asyncio.Future[list[bool]] | None = None

    async def respond(self, request: web.Request) -> web.Response:
        """Callers that ask at the same time share one check."""
        if self._check is None or self._check.done():
            self._check = asyncio.gather(*map(self._is_serving, self._stubs))
        answers = await self._check
        services = dict(zip(self._stubs, answers, strict=True))
        is_ready = any(answers) and all(services[name] for name in self._required)
        body = {"status": "ok" if is_ready else "unavailable", "services": services}
        return respond(msgspec.json.encode(body), 200 if is_ready else 503)

    async def _is_serving(self, name: str) -> bool:
        request = HealthCheckRequest(service=SERVICES[name].full_name)
        health: Any = HealthStub(self._stubs[name].channel)
        try:
            reply = await health.Check(request, timeout=_TIMEOUT_SECONDS)
        except grpc.RpcError:
            self._stubs[name].renew()  # while it is not ready, no call may come to do this
            return False
        return bool(reply.status == HealthCheckResponse.SERVING)
