"""OpenTelemetry traces: a span for each admitted call, under the caller's `traceparent`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode

from nearkin.transport.channel import proxy_option
from nearkin_common.serving.router import Tracer

_EXPORT_TIMEOUT = 2  # seconds; also how long a dead collector can hold up a shutdown

# By the conventions for gRPC, a server's span is an error only with these statuses.
_FAULTS = {"UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"}


@contextmanager
def tracing(service: str, collector: str) -> Iterator[Tracer]:
    named = Resource.create({SERVICE_NAME: f"nearkin-{service}"})
    provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()))
    exporter = OTLPSpanExporter(
        collector, timeout=_EXPORT_TIMEOUT, channel_options=(proxy_option(),)
    )
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer = provider.get_tracer("nearkin")

    def trace(
        path: str, context: grpc.ServicerContext, code: grpc.StatusCode, seconds: float
    ) -> None:
        method = path.removeprefix("/")
        span = tracer.start_span(
            method,
            propagate.extract(dict(context.invocation_metadata())),
            SpanKind.SERVER,
            {
                "rpc.system.name": "grpc",
                "rpc.method": method,
                "rpc.response.status_code": code.name,
            },
            start_time=time.time_ns() - int(1e9 * seconds),
        )
        if code.name in _FAULTS:
            span.set_attribute("error.type", code.name)
            span.set_status(StatusCode.ERROR)
        span.end()

    try:
        yield trace
    finally:
        provider.shutdown()
