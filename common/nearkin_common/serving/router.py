"""Takes each call through access control and load shedding to its servicer, and maps errors."""

import functools
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple, NoReturn

import grpc
from google.protobuf.message import DecodeError, Message

from nearkin.errors import DeadlineExceeded, InvalidInput, NearkinError, Unavailable
from nearkin.logs import log
from nearkin.transport.rpcs import REVISION_KEY, Rpc
from nearkin.transport.status import to_status
from nearkin_common import caller
from nearkin_common.service import Loaded, Service
from nearkin_common.serving import public
from nearkin_common.serving.access import Role, Tokens, least_role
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


class Route(NamedTuple):
    pool: Pool
    least_role: Role
    record: Recorder
    handler: Callable[[Pool, Role], Any]  # for a call on that pool, from such a caller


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
        self._service, self._tokens, self._wrap = service, tokens, wrap
        self._reads = Pool("reads", _THREADS, max_calls)
        self._batches = Pool("batches", _THREADS + _LARGE_CALLS, max_calls)
        self._writes = Pool("writes", _THREADS, max_calls)
        self._ahead = Pool("ahead", _THREADS + _LARGE_CALLS, max_calls)  # they wait for the store
        self.pools = self._reads, self._batches, self._writes, self._ahead
        self._probes = Pool("probes", 2, sys.maxsize)
        self._refusals = Pool("refusals", 1, sys.maxsize)
        self._large = ConcurrencyLimit(_LARGE_CALLS)
        self._routes: dict[str, Route] = {}
        for rpc in service.rpcs():
            record = recorder(rpc.path)
            handler = functools.cache(functools.partial(self._handler, rpc, record))
            self._routes[rpc.path] = Route(self._pool_of(rpc), least_role(rpc), record, handler)

    def add_open(self, path: str, handler: Any, pool: Pool) -> None:
        """Put another handler, which any token may call, behind the same load shedding."""
        self._routes[path] = Route(pool, Role.PUBLIC, lambda *_: None, lambda *_: handler)

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        route = self._routes.get(details.method)
        if route is None:
            return None
        pool, role, metadata = route.pool, Role.FULL, dict(details.invocation_metadata)
        try:
            if self._tokens.required and pool is not self._probes:
                role = self._tokens.admit(str(metadata.get("authorization", "")), route.least_role)
            if self.draining:
                raise Unavailable("the server is shutting down", reason="DRAINING")
            if REVISION_KEY in metadata and pool in (self._reads, self._batches):
                revision, replica = _revision(metadata[REVISION_KEY]), self.loaded.replica
                if replica and revision > replica.revision:
                    pool = self._ahead
            if pool.full:
                raise overloaded()
        except NearkinError as error:
            return self._refuse(error.with_traceback(None), route.record)
        return route.handler(pool, role)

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

    def _handler(self, rpc: Rpc, record: Recorder, pool: Pool, role: Role) -> Any:
        is_batch, is_public = rpc.name in self._service.batch_methods, role is Role.PUBLIC

        def answer(loaded: Loaded, payload: bytes) -> bytes:
            request = parse(rpc.request, payload)
            if is_public:
                public.check_request(request)
            reply = loaded.answer(request)
            if is_public:
                public.redact(reply)
            return reply.SerializeToString()

        def behavior(payload: bytes, context: grpc.ServicerContext) -> bytes:
            arrival = pool.call.arrival
            caller.current.set(context)
            try:
                remaining = context.time_remaining()
                if remaining < perf_counter() - arrival:  # half its time has gone in waiting
                    raise overloaded() if remaining > 0 else DeadlineExceeded("no time is left")
                loaded = self.loaded
                if loaded.replica:
                    for key, value in context.invocation_metadata():
                        if key == REVISION_KEY:
                            loaded.replica.wait_for(_revision(value))
                if is_batch and len(payload) > _LARGE_BYTES:
                    with self._large.acquire(context.time_remaining()):
                        caller.checker()()
                        reply = answer(loaded, payload)
                else:
                    reply = answer(loaded, payload)
            except NearkinError as error:
                _abort(error, record, arrival, context)
            except Exception:
                log.exception("a call failed", extra={"method": rpc.path})
                _abort(NearkinError("the server failed; see its log"), record, arrival, context)
            finally:
                caller.current.set(None)  # freed later, a call would cost a fifth more
            record(grpc.StatusCode.OK, perf_counter() - arrival)
            return reply

        return grpc.unary_unary_rpc_method_handler(on_pool(pool, self._wrap(rpc.path, behavior)))


def _revision(value: str | bytes) -> int:
    if not (value.isascii() and value.isdigit() and len(value) <= 20):
        raise InvalidInput(f"the metadata {REVISION_KEY} must be a write's revision")
    return int(value)


def _abort(
    error: NearkinError, record: Recorder, arrival: float, context: grpc.ServicerContext
) -> NoReturn:
    status = to_status(error)
    record(status.code, perf_counter() - arrival)
    context.abort_with_status(status)
