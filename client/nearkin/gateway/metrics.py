"""The gateway's Prometheus metrics. No label holds anything that a caller chose."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nearkin.addresses import Address
from nearkin.lifecycle import cannot_listen
from nearkin.logs import log

_BUCKETS = [round(step * 10.0**power, 5) for power in range(-4, 2) for step in (1, 2.5, 5)]


class NoMetrics:
    def answered(self, route: str, status: int, seconds: float) -> None:
        pass

    def dropped(self, cause: str) -> None:
        pass

    def watch(self, name: str, description: str, value: Callable[[], float]) -> None:
        pass


class Metrics(NoMetrics):
    def __init__(self) -> None:
        from prometheus_client import Counter, Histogram

        requests = Histogram(
            "http_server_request_duration_seconds",
            "Time from a request's headers to its answer.",
            ["http_route", "http_response_status_code"],
            buckets=_BUCKETS,
        )
        self._requests: Any = functools.cache(requests.labels)
        self._drops = Counter(
            "nearkin_gateway_dropped_connections", "Connections closed at a limit.", ["cause"]
        )

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).observe(seconds)

    def dropped(self, cause: str) -> None:
        self._drops.labels(cause).inc()

    def watch(self, name: str, description: str, value: Callable[[], float]) -> None:
        from prometheus_client import Gauge

        Gauge(f"nearkin_gateway_{name}", description).set_function(value)


@contextmanager
def exporting(address: Address) -> Iterator[Metrics]:
    from prometheus_client import start_http_server

    try:
        server, _ = start_http_server(address.port, address.host)
    except OSError as error:
        raise cannot_listen(address, error, "--metrics") from error
    url = f"http://{address._replace(port=server.server_port)}/metrics"
    log.info("serving metrics", extra={"url": url})
    yield Metrics()
    server.shutdown()
