"""The standard services: health and reflection."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from nearkin.errors import InvalidInput
from nearkin.transport.status import to_status
from nearkin_common.serving.pools import Pool
from nearkin_common.serving.router import Router, on_pool, parse

_REFLECTION_SERVICES = ("grpc.reflection.v1.ServerReflection", reflection.SERVICE_NAME)


def add_health(server: grpc.Server, services: Sequence[str]) -> health.HealthServicer:
    """Health needs no token, and runs on the server's own threads, which no other call uses."""
    servicer = health.HealthServicer()
    for name in services:
        servicer.set(name, health_pb2.HealthCheckResponse.SERVING)

    def parsing(method: Any) -> Any:
        @functools.wraps(method)
        def behavior(payload: bytes, context: grpc.ServicerContext, *more: Any) -> Any:
            return method(_parsed(health_pb2.HealthCheckRequest, payload, context), context, *more)

        return behavior

    serialize = health_pb2.HealthCheckResponse.SerializeToString
    handlers: dict[str, Any] = {
        "Check": grpc.unary_unary_rpc_method_handler(parsing(servicer.Check), None, serialize),
        "Watch": grpc.unary_stream_rpc_method_handler(parsing(servicer.Watch), None, serialize),
    }
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(health.SERVICE_NAME, handlers)]
    )
    return servicer


def add_reflection(router: Router, services: Sequence[str]) -> None:
    """v1 and v1alpha have the same messages, so one servicer answers both."""
    servicer = reflection.ReflectionServicer(
        [*services, health.SERVICE_NAME, reflection.SERVICE_NAME]
    )

    def behavior(payloads: Iterator[bytes], context: grpc.ServicerContext) -> Any:
        kind = reflection_pb2.ServerReflectionRequest
        requests: Any = (_parsed(kind, payload, context) for payload in payloads)
        return servicer.ServerReflectionInfo(requests, context)

    pool = Pool("reflection", threads=16, capacity=16)  # a stream holds its thread until it ends
    handler: Any = grpc.stream_stream_rpc_method_handler(
        on_pool(pool, behavior), None, reflection_pb2.ServerReflectionResponse.SerializeToString
    )
    for name in _REFLECTION_SERVICES:
        router.add_open(f"/{name}/ServerReflectionInfo", handler, pool)


def _parsed(kind: type[Message], payload: bytes, context: grpc.ServicerContext) -> Message:
    try:
        return parse(kind, payload)
    except InvalidInput as error:
        context.abort_with_status(to_status(error))
