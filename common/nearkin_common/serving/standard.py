"""The standard services: health and reflection."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from nearkin.errors import InvalidInput, NotFound
from nearkin.limits import MAX_CONNECTIONS
from nearkin.transport.rpcs import rpcs_of
from nearkin.transport.status import to_status
from nearkin_common.serving.pools import Pool
from nearkin_common.serving.router import Router, on_pool
from nearkin_common.serving.routes import parse
from nearkin_common.serving.stalls import Stalls

_REFLECTION_SERVICES = ("grpc.reflection.v1.ServerReflection", reflection.SERVICE_NAME)

Send = Callable[[bytes], None]


class Health:
    """It needs no token, and has threads of its own.

    grpc_health's servicer would not do: while one watcher reads nothing, it answers nobody.
    """

    def __init__(self, router: Router, services: Sequence[str]) -> None:
        self.watches = Stalls(MAX_CONNECTIONS, math.inf)
        self._services, self._status = {"", *services}, "SERVING"
        self._stalls, self._pool = router.probe_stalls, Pool("health", 4, sys.maxsize)
        self._watchers: dict[grpc.ServicerContext, Callable[[], None]] = {}

        def check(*arguments: Any) -> bytes:
            return self._check(*arguments)

        def watch(*arguments: Any) -> None:
            self._watch(*arguments)

        watch.experimental_non_blocking = True  # type: ignore[attr-defined]
        handlers: dict[str, Any] = {
            "Check": grpc.stream_unary_rpc_method_handler(on_pool(self._pool, check)),
            "Watch": grpc.stream_stream_rpc_method_handler(on_pool(self._pool, watch)),
        }
        self.handler = grpc.method_handlers_generic_handler(health.SERVICE_NAME, handlers)

    def stop_serving(self) -> None:
        self._status = "NOT_SERVING"
        for tell in list(self._watchers.values()):
            self._pool.submit(tell)

    def _check(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        if not self._asks_for_ours(requests, context):
            context.abort_with_status(to_status(NotFound("this server has no such service")))
        return _reply(self._status)

    def _watch(self, requests: Iterator[bytes], context: grpc.ServicerContext, send: Send) -> None:
        is_ours, one_at_a_time = self._asks_for_ours(requests, context), threading.Lock()

        def tell() -> None:
            with one_at_a_time, self._stalls.sending(context):
                send(_reply(self._status if is_ours else "SERVICE_UNKNOWN"))

        def leave() -> None:
            self._watchers.pop(context, None)

        self._watchers[context] = tell
        if not context.add_callback(leave):
            leave()
        self.watches.await_end(context)
        tell()

    def _asks_for_ours(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> bool:
        payload = self._stalls.receive(requests, context) or b""
        request = _parsed(health_pb2.HealthCheckRequest, payload, context)
        return request.service in self._services


def _reply(status: str) -> bytes:
    return health_pb2.HealthCheckResponse(status=status).SerializeToString()


def add_reflection(router: Router, services: Sequence[str]) -> None:
    """v1 and v1alpha have the same messages, so one servicer answers both."""
    servicer: Any = reflection.ReflectionServicer(
        [*services, health.SERVICE_NAME, reflection.SERVICE_NAME]
    )

    def behavior(payloads: Iterator[bytes], context: grpc.ServicerContext) -> Any:
        while (payload := router.probe_stalls.receive(payloads, context)) is not None:
            request = _parsed(reflection_pb2.ServerReflectionRequest, payload, context)
            with router.probe_stalls.sending(context):
                yield from servicer.ServerReflectionInfo([request], context)

    pool = Pool("reflection", threads=16, capacity=16)  # a stream holds its thread until it ends
    handler: Any = grpc.stream_stream_rpc_method_handler(
        on_pool(pool, behavior), None, reflection_pb2.ServerReflectionResponse.SerializeToString
    )
    descriptor: Any = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]
    (rpc,) = rpcs_of(descriptor)
    for name in _REFLECTION_SERVICES:
        router.add_open(rpc._replace(path=f"/{name}/ServerReflectionInfo"), handler, pool)


def _parsed(kind: type[Message], payload: bytes, context: grpc.ServicerContext) -> Any:
    try:
        return parse(kind, payload)
    except InvalidInput as error:
        context.abort_with_status(to_status(error))
