"""The options of `nearkin serve`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from nearkin.logs import LogFormat
from nearkin.options import Option


def option(name: str, help: str, metavar: str | None = None, **settings: Any) -> Option:
    """The option --some-name, which the variable NEARKIN_SOME_NAME also sets."""
    variable = "NEARKIN_" + name.upper().replace("-", "_")
    return Option(help, metavar, flag=f"--{name}", envvar=variable, **settings)


@dataclass(frozen=True)
class ServerOptions:
    listen: Annotated[
        str | None,
        option(
            "listen",
            "Where to listen; port 0 takes a free one. Default: 127.0.0.1, on 50051 for the "
            "classifier and 50052 for the recommender.",
            "HOST:PORT",
        ),
    ] = None
    workers: Annotated[
        int | None,
        option(
            "workers",
            "Processes that answer. Default: one, and more under lasting load, within the cores "
            "and memory that it may use.",
            "N",
            min=1,
            max=256,
        ),
    ] = None
    max_calls: Annotated[
        int, option("max-calls", "Calls of a kind that a worker holds at once.", "N", min=1)
    ] = 256
    token: Annotated[
        str | None,
        option("token", "The bearer token for every call. Prefer the variable.", "TOKEN"),
    ] = field(default=None, repr=False)
    read_token: Annotated[
        str | None, option("read-token", "A bearer token that cannot write.", "TOKEN")
    ] = field(default=None, repr=False)
    public_token: Annotated[
        str | None,
        option("public-token", "A bearer token for answers alone: no users or rows.", "TOKEN"),
    ] = field(default=None, repr=False)
    tls_cert: Annotated[Path | None, option("tls-cert", "The server's certificate.", "PEM")] = None
    tls_key: Annotated[Path | None, option("tls-key", "Its private key.", "PEM")] = None
    tls_client_ca: Annotated[
        Path | None, option("tls-client-ca", "Require client certificates signed by this.", "PEM")
    ] = None
    allow_unauthenticated: Annotated[
        bool,
        option("allow-unauthenticated", "Listen beyond loopback though anyone may call."),
    ] = False
    metrics: Annotated[
        str | None, option("metrics", "Serve Prometheus metrics here.", "HOST:PORT")
    ] = None
    traces: Annotated[
        str | None, option("traces", "Send traces to this OTLP/gRPC collector.", "URL")
    ] = field(default=None, repr=False)
    log_format: Annotated[LogFormat, option("log-format", "How to write the log.")] = LogFormat.TEXT
    log_level: Annotated[
        Literal["info", "warning", "error"], option("log-level", "The least that is logged.")
    ] = "info"
    parent: Annotated[int | None, Option("Stop when this process ends.", hidden=True)] = None
