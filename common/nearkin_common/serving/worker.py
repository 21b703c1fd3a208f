"""One process that answers calls, from loading its model to draining."""

import ctypes
import gc
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NoReturn, Protocol

from nearkin import extras
from nearkin.addresses import Address
from nearkin.lifecycle import GRACE_SECONDS, StopRequest
from nearkin.logs import log
from nearkin_common.service import Service
from nearkin_common.serving.access import Tokens
from nearkin_common.serving.certificates import Certificates
from nearkin_common.serving.metrics import Metrics, NoMetrics
from nearkin_common.serving.options import ServerOptions
from nearkin_common.serving.port import Port
from nearkin_common.serving.reloading import Reloader
from nearkin_common.serving.router import Router

_LINGER_SECONDS = 0.5  # for the last replies to leave, and for clients to pick another replica
# M_ARENA_MAX, M_TRIM_THRESHOLD and M_MMAP_THRESHOLD: two heaps, which each keep 32 MiB when free.
_MALLOC_SETTINGS = {-8: 2, -1: 32 * 2**20, -3: 16 * 2**20}


class Children(Protocol):
    """The workers that a server's first one has started."""

    def tend(self, calls_wait: bool) -> None: ...
    def hang_up(self) -> None: ...
    def terminate(self) -> None: ...


def run_worker(
    service: Service,
    address: Address,
    options: ServerOptions,
    on_ready: Callable[[], None],
    cleanup: ExitStack,
    release_port: Callable[[], None] = lambda: None,
    children: Children | None = None,
) -> NoReturn:
    """Serve until told to stop, then run `cleanup` and end the process.

    The port opens only once the model is loaded and its kernels are compiled.
    """
    _reuse_memory()
    with cleanup:
        metrics = Metrics() if options.metrics else NoMetrics()
        trace = None
        if options.traces:
            with extras.needing("tracing"):
                from nearkin_common.serving.tracing import tracing
            trace = cleanup.enter_context(tracing(service.kind, options.traces))
        router = Router(service, Tokens(options), options.max_calls, metrics.recorder, trace)
        reloader = Reloader(service, router, metrics)
        reloader.start()
        cleanup.callback(lambda: router.loaded.close())
        certificates = Certificates.of(options, metrics)

        def reload() -> None:
            """The model folder needs no asking: it is looked at ten times a second."""
            log.info("reloading")
            if certificates:
                certificates.check(now=True)
            if children:
                children.hang_up()

        if certificates:
            certificates.check()
        release_port()
        credentials = certificates.credentials() if certificates else None
        names = [descriptor.full_name for descriptor in service.descriptors]
        port = Port(router, names, address, credentials, shared=(options.workers or 1) > 1)
        gc.freeze()  # a full collection of everything imported would stall all calls
        stop = StopRequest(options.parent, on_hangup=reload)
        port.start()
        on_ready()
        while not stop.wait():
            reloader.check()
            router.loaded.sum_up()
            if certificates:
                certificates.check()
            if replica := router.loaded.replica:
                metrics.store_polled(not replica.failure)
            if children:
                children.tend(any(pool.held > 1 for pool in router.pools))

        log.info("stopping")
        port.health.stop_serving()
        if children:
            children.terminate()
        _drain(router)
    # `server.stop` would answer CANCELLED to the calls that arrive just then. A connection that
    # closes gives them UNAVAILABLE, which every client retries.
    os._exit(0)


def _reuse_memory() -> None:
    """glibc would hand a batch's memory back each time, and take a third longer to get it again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, value in _MALLOC_SETTINGS.items():
            mallopt(setting, value)


def _drain(router: Router) -> None:
    """Refuse new calls with UNAVAILABLE, which clients retry, until the running ones are done."""
    router.draining = True
    deadline = time.perf_counter() + GRACE_SECONDS
    while (now := time.perf_counter()) < deadline:
        if now > max(pool.last_busy for pool in router.pools) + _LINGER_SECONDS:
            return
        time.sleep(0.02)
