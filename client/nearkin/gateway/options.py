"""The options of `nearkin gateway`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from nearkin.addresses import DEFAULT_ADDRESSES
from nearkin.gateway.limits import MAX_CONNECTIONS, TRANSFER_SECONDS
from nearkin.logs import LogFormat
from nearkin.options import Option


def _server(service: str) -> Option:
    about = f"The server, or several with commas between. Default: {DEFAULT_ADDRESSES[service]}."
    return Option(about, "HOST:PORT", envvar=f"NEARKIN_{service.upper()}")


@dataclass(frozen=True)
class GatewayOptions:
    listen: Annotated[
        str,
        Option("Where to listen; port 0 takes a free one.", "HOST:PORT", envvar="NEARKIN_GATEWAY"),
    ] = DEFAULT_ADDRESSES["gateway"]
    classifier: Annotated[str | None, _server("classifier")] = None
    recommender: Annotated[str | None, _server("recommender")] = None
    allow_remote: Annotated[
        bool,
        Option("Listen beyond loopback.", flag="--allow-remote", envvar="NEARKIN_ALLOW_REMOTE"),
    ] = False
    allow_host: Annotated[
        Sequence[str],
        Option(
            "A name to answer to, besides localhost and IP addresses. May be repeated.",
            "NAME",
            envvar="NEARKIN_ALLOWED_HOSTS",
        ),
    ] = ()
    path_prefix: Annotated[
        str,
        Option(
            "A path that a proxy leaves in front of every route, such as /nearkin.",
            "PATH",
            envvar="NEARKIN_PATH_PREFIX",
        ),
    ] = ""
    timeout: Annotated[float, Option("Each call's deadline.", "SECONDS", min=0.001, max=1e6)] = 30
    transfer_timeout: Annotated[
        float,
        Option("How long a client may take to send a body, or take a reply.", "SECONDS", min=0.1),
    ] = TRANSFER_SECONDS
    max_connections: Annotated[int, Option("Connections to keep open at once.", "N", min=8)] = (
        MAX_CONNECTIONS
    )
    metrics: Annotated[
        str | None,
        Option("Serve Prometheus metrics here.", "HOST:PORT", envvar="NEARKIN_GATEWAY_METRICS"),
    ] = None
    log_format: Annotated[
        LogFormat, Option("How to write the log.", envvar="NEARKIN_LOG_FORMAT")
    ] = LogFormat.TEXT
    parent: Annotated[int | None, Option("Stop when this process ends.", hidden=True)] = None
