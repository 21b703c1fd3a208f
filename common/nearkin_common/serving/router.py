"""Takes each call through access control and load shedding to its servicer, and maps errors."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from threading import current_thread
from time import perf_counter
from typing import Any

import grpc

from nearkin import limits
from nearkin.errors import DeadlineExceeded, InvalidInput, NearkinError, Unavailable
from nearkin.logs import log
from nearkin.transport.rpcs import BUNDLE, REVISION_KEY, Rpc
from nearkin.transport.status import to_status
from nearkin_common import caller
from nearkin_common.service import Loaded, Service
from nearkin_common.serving import affinity
from nearkin_common.serving.access import Role, Tokens, least_role
from nearkin_common.serving.metrics import Recorder
from nearkin_common.serving.pools import ConcurrencyLimit, Pool, overloaded
from nearkin_common.serving.routes import Route, answer_bundle
from nearkin_common.serving.stalls import Stalls

Behavior = Callable[..., Any]
Tracer = Callable[[str, grpc.ServicerContext, grpc.StatusCode, float], None]  # path, ..., seconds

_LARGE_BYTES = 2_048  # batches above this size run one at a time
_LARGE_CALLS = 16
_LARGE_REPLY_BYTES = 2**16  # a smaller one that is never read holds too little memory to track
_THREADS = 8
_QUICK_SECONDS = 0.005  # calls that take longer on average may use every core
_QUICK_BYTES = 2**16  # and so may larger ones
_OK = grpc.StatusCode.OK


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
        trace: Tracer | None,
    ) -> None:
        self.loaded = Loaded({})  # replaced when the model changes
        self.draining = False
        self._service, self._tokens, self._trace = service, tokens, trace
        self.stalls = Stalls(limits.MAX_SLOW_UPLOADS, limits.UPLOAD_SECONDS)
        self.probe_stalls = Stalls(8, 5)  # for tiny messages, which most callers need no token for
        self._reads = Pool("reads", _THREADS, max_calls)
        self._batches = Pool("batches", _THREADS + _LARGE_CALLS, max_calls)
        self._writes = Pool("writes", _THREADS, max_calls)
        self._ahead = Pool("ahead", _THREADS + _LARGE_CALLS, max_calls)  # they wait for the store
        self.pools = self._reads, self._batches, self._writes, self._ahead
        self._probes = Pool("probes", 2, sys.maxsize)
        self._refusals = Pool("refusals", 1, sys.maxsize)
        self._large = ConcurrencyLimit(_LARGE_CALLS)
        self._routes = {
            rpc.path: Route(rpc, self._pool_of(rpc), least_role(rpc), recorder(rpc.path))
            for rpc in service.rpcs()
        }
        self._routes[BUNDLE.path] = Route(BUNDLE, self._reads, Role.PUBLIC, recorder(BUNDLE.path))
        self._open: dict[str, Any] = {}
        self._handler = functools.cache(self._make_handler)

    @property
    def has_only_reads(self) -> bool:
        """Whether reads are waiting, and no other kind of call has run in the last second."""
        others = max(self._batches.last_busy, self._writes.last_busy)
        return self._reads.held > 1 and perf_counter() > others + 1

    def add_open(self, rpc: Rpc, handler: Any, pool: Pool) -> None:
        """Put another handler, which any token may call, behind the same load shedding."""
        self._routes[rpc.path] = Route(rpc, pool, Role.PUBLIC, lambda *_: None)
        self._open[rpc.path] = handler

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
        return self._handler(details.method, pool, role)

    def _pool_of(self, rpc: Rpc) -> Pool:
        if rpc.name in self._service.health_methods:
            return self._probes
        if rpc.name in self._service.batch_methods:
            return self._batches
        return self._writes if rpc.writes else self._reads

    def _refuse(self, error: NearkinError, record: Recorder) -> Any:
        """A handler that fails the call without waiting for its request."""
        arrival, status = perf_counter(), to_status(error)

        def refuse(requests: Iterator[bytes], context: grpc.ServicerContext) -> None:
            record(status.code, perf_counter() - arrival)
            context.abort_with_status(status)

        return grpc.stream_unary_rpc_method_handler(on_pool(self._refusals, refuse))

    def _make_handler(self, path: str, pool: Pool, role: Role) -> Any:
        """For calls on that pool, from such callers.

        It is a streaming one, so that it is called before its request has arrived.
        """
        if path in self._open:
            return self._open[path]
        route = self._routes[path]
        stalls = self.probe_stalls if pool is self._probes else self.stalls

        def behavior(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
            arrival: float = current_thread().arrival  # type: ignore[attr-defined]
            payload, status = stalls.receive(requests, context), None
            answered, count = route, 1  # a bundle counts as the calls in it
            pool.turns.get()
            caller.current.set(context)
            try:
                loaded = self._loaded_for(context, arrival)
                if payload is None:
                    raise InvalidInput("the call has no request", reason="MALFORMED")
                if route.rpc is BUNDLE:
                    reply, answered, count = answer_bundle(self._routes, loaded, payload, role)
                elif route.seconds < _QUICK_SECONDS and len(payload) <= _LARGE_BYTES:
                    reply = route.answer(loaded, payload, role)
                else:
                    reply = self._answer_long(route, loaded, payload, role)
            except NearkinError as error:
                status = to_status(error)
            except Exception:
                log.exception("a call failed", extra={"method": path})
                status = to_status(NearkinError("the server failed; see its log"))
            caller.current.set(None)  # freed later, a call would cost a fifth more
            pool.turns.put(None)
            code, seconds = status.code if status else _OK, perf_counter() - arrival
            for _ in range(count):
                answered.record(code, seconds)
                if self._trace:
                    self._trace(answered.rpc.path, context, code, seconds)
            if status:
                context.abort_with_status(status)
            if len(reply) > _LARGE_REPLY_BYTES:
                stalls.await_end(context)
            return reply

        return grpc.stream_unary_rpc_method_handler(on_pool(pool, behavior))

    def _answer_long(self, route: Route, loaded: Loaded, payload: bytes, role: Role) -> bytes:
        with ExitStack() as stack:
            if route.pool is self._batches and len(payload) > _LARGE_BYTES:
                stack.enter_context(self._large.acquire(caller.time_remaining()))
                caller.checker()()
            if route.seconds >= _QUICK_SECONDS or len(payload) > _QUICK_BYTES:
                stack.enter_context(affinity.on_every_core())
            return route.answer(loaded, payload, role)

    def _loaded_for(self, context: grpc.ServicerContext, arrival: float) -> Loaded:
        """The model, once it has the caller's last write, if there is still time to answer."""
        remaining = context.time_remaining()
        if remaining < perf_counter() - arrival:  # half its time has gone in waiting
            raise overloaded() if remaining > 0 else DeadlineExceeded("no time is left")
        loaded = self.loaded
        if loaded.replica:
            for key, value in context.invocation_metadata():
                if key == REVISION_KEY:
                    loaded.replica.wait_for(_revision(value))
        return loaded


def _revision(value: str | bytes) -> int:
    if not (value.isascii() and value.isdigit() and len(value) <= 20):
        raise InvalidInput(f"the metadata {REVISION_KEY} must be a write's revision")
    return int(value)
