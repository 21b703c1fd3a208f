"""Prometheus metrics. Workers write them to files in one folder, and the supervisor adds them up.

prometheus_client reads that folder's name as it is imported, so it is imported late.
"""

import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from nearkin.addresses import Address
from nearkin.lifecycle import cannot_listen
from nearkin_common.monitoring.ledger import Ledger
from nearkin_common.registry.folder import version_number

Recorder = Callable[[grpc.StatusCode, float], None]  # takes a call's status and seconds

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = [step * 10.0**power for power in range(-4, 2) for step in (1, 2.5, 5)]


class NoMetrics:
    def recorder(self, path: str) -> Recorder:
        return lambda code, seconds: None

    def model_loaded(self, version: str) -> None:
        pass

    def model_refused(self) -> None:
        pass

    def store_polled(self, reachable: bool) -> None:
        pass

    def certificate_loaded(self, expiry: float) -> None:
        pass


class Metrics(NoMetrics):
    """What one worker measures."""

    def __init__(self) -> None:
        from prometheus_client import Counter, Gauge, Histogram

        self._calls = Histogram(
            "grpc_server_call_duration_seconds",
            "Time from a call's arrival to its answer.",
            ["grpc_method", "grpc_status"],
            buckets=[round(bound, 5) for bound in _BUCKETS],
        )
        self._refusals = Counter("nearkin_model_refusals", "Model versions that a worker refused.")
        Gauge("nearkin_workers", "Workers that run.", multiprocess_mode="livesum").set(1)

    def recorder(self, path: str) -> Recorder:
        @functools.cache
        def observer(code: grpc.StatusCode) -> Any:
            return self._calls.labels(path.removeprefix("/"), code.name).observe

        return lambda code, seconds: observer(code)(seconds)

    def model_loaded(self, version: str) -> None:
        about = "The lowest version number that a worker serves."
        _least("nearkin_model_version", about).set(version_number(version))

    def model_refused(self) -> None:
        self._refusals.inc()

    def store_polled(self, reachable: bool) -> None:
        about = "1 while every worker's last poll of the store succeeded, else 0."
        _least("nearkin_store_reachable", about).set(reachable)

    def certificate_loaded(self, expiry: float) -> None:
        about = "When the TLS certificate that a worker serves expires."
        _least("nearkin_certificate_expiry_timestamp_seconds", about).set(expiry)


@functools.cache
def _least(name: str, about: str) -> Any:
    """A gauge of the workers' least value. Made on first use, or it would report 0 until then."""
    from prometheus_client import Gauge

    return Gauge(name, about, multiprocess_mode="livemin")


@contextmanager
def exporting(address: Address, ledger: Ledger | None = None) -> Iterator[Address]:
    """Serve the metrics of this process and its children over HTTP. Yields the address taken."""
    with tempfile.TemporaryDirectory(prefix="nearkin-metrics-") as folder:
        os.environ[_FOLDER_VARIABLE] = folder
        from prometheus_client import CollectorRegistry, multiprocess, start_http_server

        from nearkin_common.monitoring.metrics import LedgerCollector

        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        registry.register(LedgerCollector(ledger or Ledger()))
        try:
            server, _ = start_http_server(address.port, address.host, registry)
        except OSError as error:
            raise cannot_listen(address, error, "--metrics") from error
        yield address._replace(port=server.server_port)
        server.shutdown()


def drop_gauges(pid: int) -> None:
    """Stop counting a dead worker's gauges. Its calls stay in the totals."""
    from prometheus_client import multiprocess

    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
