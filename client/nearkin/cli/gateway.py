"""`nearkin gateway`."""

import socket
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from typing import Annotated

import typer
import uvicorn
import uvloop

from nearkin.addresses import Address, address_of
from nearkin.cli.output import say
from nearkin.errors import InvalidInput, Unavailable
from nearkin.gateway import DEFAULT_ADDRESS
from nearkin.gateway.app import create_app
from nearkin.gateway.backend import Backend
from nearkin.logs import LogFormat, start_logging
from nearkin.stopping import StopRequest

_GRACE_SECONDS = 25  # for running calls; under the 30 s after which Kubernetes kills
_IDLE_SECONDS = 75  # a proxy must be the one to close an idle connection; most do at 60 s

Listen = Annotated[
    str,
    typer.Option(
        help="Where to listen; port 0 takes a free one.",
        metavar="HOST:PORT",
        envvar="NEARKIN_GATEWAY",
    ),
]
Server = Annotated[
    str | None,
    typer.Option(
        help="The server, or several with commas between. Default: where clients look for it.",
        metavar="HOST:PORT",
    ),
]
AllowRemote = Annotated[
    bool,
    typer.Option("--allow-remote", help="Listen beyond loopback.", envvar="NEARKIN_ALLOW_REMOTE"),
]
AllowHost = Annotated[
    list[str] | None,
    typer.Option(
        help="A name to answer to, besides localhost and IP addresses. May be repeated.",
        metavar="NAME",
        envvar="NEARKIN_ALLOWED_HOSTS",
    ),
]
Timeout = Annotated[
    float, typer.Option(help="Each call's deadline.", metavar="SECONDS", min=0.001, max=1e6)
]
Format = Annotated[
    LogFormat, typer.Option(help="How to write the log.", envvar="NEARKIN_LOG_FORMAT")
]


def gateway(
    listen: Listen = DEFAULT_ADDRESS,
    classifier: Server = None,
    recommender: Server = None,
    allow_remote: AllowRemote = False,
    allow_host: AllowHost = None,
    timeout: Timeout = 30,
    log_format: Format = LogFormat.TEXT,
    parent: Annotated[int | None, typer.Option(hidden=True)] = None,  # stop when this process ends
) -> None:
    """Offer both services over HTTP and JSON, with a page for trying them.

    It holds no token: each caller's Authorization header goes on to the server.
    """
    address = Address.parse(listen)
    if not (address.is_loopback or allow_remote):
        raise InvalidInput(
            f"anyone who can reach {address} could call the servers through this gateway, in "
            "plain HTTP; give the servers a token, and say --allow-remote",
            reason="OPEN_TO_NETWORK",
        )
    start_logging("gateway", log_format, "info")
    given = {"classifier": classifier, "recommender": recommender}
    servers = {name: server or address_of(name) for name, server in given.items()}
    hosts = [address.host, *(allow_host or ())]
    uvloop.run(_serve(address, servers, hosts, timeout, StopRequest(parent)))


async def _serve(
    address: Address,
    servers: Mapping[str, str],
    hosts: Collection[str],
    timeout: float,
    stop: StopRequest,
) -> None:
    class Stoppable(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or stop.wait(0)

    async with AsyncExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(address))
        backends = {name: Backend(name, server, timeout) for name, server in servers.items()}
        for backend in backends.values():
            cleanup.push_async_callback(backend.close)
        config = uvicorn.Config(
            create_app(backends, hosts),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        config.load()
        say(f"The gateway is serving on {address._replace(port=listener.getsockname()[1])}")
        await Stoppable(config).serve([listener])


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise Unavailable(
            f"cannot listen on {address}: {cause}; choose another address with --listen",
            reason="CANNOT_LISTEN",
        ) from error
