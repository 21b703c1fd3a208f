"""The gRPC port, with its limits on connections and messages."""

import itertools
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc

from nearkin import limits
from nearkin.addresses import Address
from nearkin.lifecycle import allow_open_files, cannot_listen
from nearkin.logs import log
from nearkin.transport.channel import KEEPALIVE_MS
from nearkin_common.serving import affinity
from nearkin_common.serving.pools import PoolThread
from nearkin_common.serving.router import Router
from nearkin_common.serving.stalls import TICK_SECONDS, Stalls
from nearkin_common.serving.standard import Health, add_reflection

_CONNECTION_AGE_MS = 60_000  # then a client reconnects, and so finds new replicas and workers
_CONNECTION_GRACE_MS = 600_000  # for the calls that still run on the old connection
_CALLS_A_CONNECTION = 1_000
# Seconds with the GIL. A small call needs it several times, so a batch or a write must yield it
# often. Among reads alone that would only cost a fifth of their rate.
_SHORT_TURN, _LONG_TURN = 0.0005, 0.005


class Port:
    """Listens at once, and answers from `start` on."""

    def __init__(
        self,
        router: Router,
        services: Sequence[str],
        address: Address,
        credentials: grpc.ServerCredentials | None,
        *,
        shared: bool,
    ) -> None:
        self._router, self.health = router, Health(router, services)
        add_reflection(router, services)
        settings = {
            "grpc.so_reuseport": shared,  # by default any second server shares the port
            "grpc.max_allowed_incoming_connections": allow_open_files(),
            "grpc.server_handshake_timeout_ms": limits.HANDSHAKE_SECONDS * 1000,
            "grpc.max_connection_age_ms": _CONNECTION_AGE_MS,
            "grpc.max_connection_age_grace_ms": _CONNECTION_GRACE_MS,
            "grpc.max_concurrent_streams": _CALLS_A_CONNECTION,
            "grpc.max_metadata_size": limits.MAX_HEADER_BYTES,
            "grpc.absolute_max_metadata_size": limits.MAX_HEADER_BYTES,
            "grpc.max_receive_message_length": limits.MAX_REQUEST_BYTES,
            "grpc.http2.min_ping_interval_without_data_ms": KEEPALIVE_MS // 2,
        }
        unused = ThreadPoolExecutor(1)  # each handler names its own pool
        handlers = [router, self.health.handler]
        self._server = grpc.server(unused, handlers, options=list(settings.items()))
        try:
            if credentials:
                self._server.add_secure_port(str(address), credentials)
            else:
                self._server.add_insecure_port(str(address))
        except RuntimeError as error:
            raise cannot_listen(address, error) from error

    def start(self) -> None:
        before = set(threading.enumerate())
        self._server.start()
        polling = set(threading.enumerate()) - before  # the one that gRPC has started
        threading.Thread(target=self._tend, args=[polling], name="port", daemon=True).start()

    def _tend(self, polling: set[threading.Thread]) -> None:
        router = self._router
        all_stalls: list[Stalls] = [router.stalls, router.probe_stalls, self.health.watches]
        for tick in itertools.count():
            try:
                if tick % 10 == 0:
                    affinity.gather(lambda each: each in polling or isinstance(each, PoolThread))
                sys.setswitchinterval(_LONG_TURN if router.has_only_reads else _SHORT_TURN)
                for stalls in all_stalls:
                    stalls.tick()
            except Exception:  # as when no thread can be started
                log.exception("the port's upkeep failed")
            time.sleep(TICK_SECONDS)
