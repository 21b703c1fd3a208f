"""Takes each call through access control and load shedding to its servicer, and maps errors."""

import functools
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError, Message

from nearkin.errors import DeadlineExceeded, InvalidInput, NearkinError, Unavailable
from nearkin.logs import log
from nearkin.transport.rpcs import REVISION_KEY, Rpc
from nearkin.transport.status import to_status
from nearkin_common.service import Loaded, Service
from nearkin_common.serving.access import Tokens
from nearkin_common.serving.metrics import Recorder
from nearkin_common.serving.pools import ConcurrencyLimit, Pool, overloaded

Behavior = Callable[[Any, grpc.ServicerContext], Any]

_LARGE_BYTES = 2_048  # batches above this size run one at a time
_LARGE_CALLS = 16
_THREADS = 8


def parse(kind: type[Message], payload: bytes) -> Message:
    try:
        return kind.FromString(payload)
    except DecodeError as error:
        raise InvalidInput(
            f"the request is not a well-formed {kind.DESCRIPTOR.full_name}", reason="MALFORMED"
        ) from error


def on_pool(pool: Pool, behavior: Behavior) -> Behavior:
    behavior.experimental_thread_pool = pool  # type: ignore[attr-defined]
    return behavior


class Router(grpc.GenericRpcHandler):
    """Finds the handler of every call but health checks.

    gRPC calls `service` on its one polling thread, before it reads the request. A call that is
    refused there costs little, and takes no place in a pool.
    """

    def __init__(
        self,
        service: Service,
        tokens: Tokens,
        max_calls: int,
        recorder: Callable[[str], Recorder],
        wrap: Callable[[str, Behavior], Behavior],
    ) -> None:
        self.loaded = Loaded({})  # replaced when the model changes
        self.draining = False
        self._service, self._tokens = service, tokens
        self._reads = Pool("reads", _THREADS, max_calls)
        self._batches = Pool("batches", _THREADS + _LARGE_CALLS, max_calls)
        self._writes = Pool("writes", _THREADS, max_calls)
        self.pools = self._reads, self._batches, self._writes
        self._probes = Pool("probes", 2, sys.maxsize)
        self._refusals = Pool("refusals", 1, sys.maxsize)
        self._large = ConcurrencyLimit(_LARGE_CALLS)
        self._routes: dict[str, tuple[Any, Pool, bool, Recorder]] = {}
        for rpc in service.rpcs():
            pool = self._pool_of(rpc)
            record = recorder(rpc.path)
            behavior = on_pool(pool, wrap(rpc.path, self._behavior(rpc, pool, record)))
            handler: Any = grpc.unary_unary_rpc_method_handler(behavior)
            self._routes[rpc.path] = handler, pool, rpc.writes, record

    def add_read(self, path: str, handler: Any, pool: Pool) -> None:
        """Put another handler behind the same tokens and load shedding."""
        self._routes[path] = handler, pool, False, lambda code, seconds: None

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        route = self._routes.get(details.method)
        if route is None:
            return None
        handler, pool, writes, record = route
        if self._tokens.required and pool is not self._probes:
            authorization = dict(details.invocation_metadata).get("authorization", "")
            if refusal := self._tokens.refusal(str(authorization), writes):
                return self._refuse(refusal, record)
        if self.draining:
            return self._refuse(
                Unavailable("the server is shutting down", reason="DRAINING"), record
            )
        return self._refuse(overloaded(), record) if pool.full else handler

    def _pool_of(self, rpc: Rpc) -> Pool:
        if rpc.name in self._service.health_methods:
            return self._probes
        if rpc.name in self._service.batch_methods:
            return self._batches
        return self._writes if rpc.writes else self._reads

    def _refuse(self, error: NearkinError, record: Recorder) -> Any:
        """A handler that fails the call. As a streaming one, it does not wait for the request."""
        refuse = functools.partial(_abort, error, record, perf_counter())
        return grpc.stream_unary_rpc_method_handler(
            on_pool(self._refusals, lambda requests, context: refuse(context))
        )

    def _behavior(self, rpc: Rpc, pool: Pool, record: Recorder) -> Behavior:
        def answer(payload: bytes, context: grpc.ServicerContext) -> bytes:
            request = parse(rpc.request, payload)
            return self.loaded.answer(request, _revision(context)).SerializeToString()

        def behavior(payload: bytes, context: grpc.ServicerContext) -> bytes:
            arrival = pool.call.arrival
            try:
                remaining = context.time_remaining()
                if remaining < perf_counter() - arrival:  # half its time has gone in waiting
                    raise overloaded() if remaining > 0 else DeadlineExceeded("no time is left")
                if pool is self._batches and len(payload) > _LARGE_BYTES:
                    with self._large.acquire(remaining):
                        if not context.is_active():
                            raise DeadlineExceeded("the caller has stopped waiting")
                        reply = answer(payload, context)
                else:
                    reply = answer(payload, context)
            except NearkinError as error:
                _abort(error, record, arrival, context)
            except Exception:
                log.exception("a call failed", extra={"method": rpc.path})
                _abort(NearkinError("the server failed; see its log"), record, arrival, context)
            record(grpc.StatusCode.OK, perf_counter() - arrival)
            return reply

        return behavior


def _revision(context: grpc.ServicerContext) -> int:
    for key, value in context.invocation_metadata():
        if key == REVISION_KEY:
            if not (value.isascii() and value.isdigit() and len(value) <= 20):
                raise InvalidInput(f"the metadata {REVISION_KEY} must be a write's revision")
            return int(value)
    return 0


def _abort(
    error: NearkinError, record: Recorder, arrival: float, context: grpc.ServicerContext
) -> NoReturn:
    status = to_status(error)
    record(status.code, perf_counter() - arrival)
    context.abort_with_status(status)
