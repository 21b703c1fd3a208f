"""One process that answers calls, from loading its model to draining."""

import gc
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NoReturn

import grpc

from nearkin import extras
from nearkin.addresses import Address
from nearkin.lifecycle import GRACE_SECONDS, StopRequest, cannot_listen
from nearkin.limits import MAX_REQUEST_BYTES
from nearkin.logs import log
from nearkin.transport.channel import KEEPALIVE_MS
from nearkin_common.service import Service
from nearkin_common.serving.access import Tokens, server_credentials
from nearkin_common.serving.metrics import Metrics, NoMetrics
from nearkin_common.serving.options import ServerOptions
from nearkin_common.serving.reloading import Reloader
from nearkin_common.serving.router import Behavior, Router
from nearkin_common.serving.standard import add_health, add_reflection

_LINGER_SECONDS = 0.5  # for the last replies to leave, and for clients to pick another replica
_CONNECTION_AGE_MS = 60_000  # then a client reconnects, and so finds new replicas and workers


def run_worker(
    service: Service,
    address: Address,
    options: ServerOptions,
    on_ready: Callable[[], None],
    cleanup: ExitStack,
    release_port: Callable[[], None] = lambda: None,
) -> NoReturn:
    """Serve until told to stop, then run `cleanup` and end the process.

    The port opens only once the model is loaded and its kernels are compiled.
    """
    with cleanup:
        metrics = Metrics() if options.metrics else NoMetrics()
        wrap: Callable[[str, Behavior], Behavior] = lambda path, behavior: behavior  # noqa: E731
        if options.traces:
            with extras.needing("tracing"):
                from nearkin_common.serving.tracing import tracing
            wrap = cleanup.enter_context(tracing(service.kind, options.traces))
        router = Router(service, Tokens(options), options.max_calls, metrics.recorder, wrap)
        reloader = Reloader(service, router, metrics)
        reloader.start()
        cleanup.callback(lambda: router.loaded.close())

        release_port()
        server = _build_server(router, address, options)
        names = [descriptor.full_name for descriptor in service.descriptors]
        health = add_health(server, names)
        add_reflection(router, names)
        _favour_short_calls()
        stop = StopRequest(options.parent)
        server.start()
        on_ready()
        while not stop.wait():
            reloader.check()
            if replica := router.loaded.replica:
                metrics.store_polled(not replica.failure)

        log.info("stopping")
        health.enter_graceful_shutdown()
        _drain(router)
    # `server.stop` would answer CANCELLED to the calls that arrive just then. A connection that
    # closes gives them UNAVAILABLE, which every client retries.
    os._exit(0)


def _build_server(router: Router, address: Address, options: ServerOptions) -> grpc.Server:
    settings = {
        "grpc.so_reuseport": options.workers > 1,  # by default any second server shares the port
        "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
        "grpc.max_connection_age_ms": _CONNECTION_AGE_MS,
        "grpc.http2.min_ping_interval_without_data_ms": KEEPALIVE_MS // 2,
    }
    server = grpc.server(ThreadPoolExecutor(4, "health"), [router], options=list(settings.items()))
    credentials = server_credentials(options)
    try:
        if credentials:
            server.add_secure_port(str(address), credentials)
        else:
            server.add_insecure_port(str(address))
    except RuntimeError as error:
        raise cannot_listen(address, error) from error
    return server


def _favour_short_calls() -> None:
    sys.setswitchinterval(0.0005)  # a call needs the GIL several times, and a batch may hold it
    gc.freeze()  # a full collection of everything imported would stall all calls


def _drain(router: Router) -> None:
    """Refuse new calls with UNAVAILABLE, which clients retry, until the running ones are done."""
    router.draining = True
    deadline = time.perf_counter() + GRACE_SECONDS
    while (now := time.perf_counter()) < deadline:
        if now > max(pool.last_busy for pool in router.pools) + _LINGER_SECONDS:
            return
        time.sleep(0.02)
