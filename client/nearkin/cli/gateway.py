"""`nearkin gateway`."""

import socket
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from typing import Annotated

import grpc
import typer
import uvicorn
import uvloop

from nearkin.addresses import DEFAULT_ADDRESSES, Address, address_of, parse_replicas
from nearkin.cli.options import Timeout
from nearkin.cli.output import say
from nearkin.errors import InvalidInput
from nearkin.gateway.app import create_app
from nearkin.gateway.protos import SERVICES
from nearkin.lifecycle import GRACE_SECONDS, StopRequest, cannot_listen
from nearkin.logs import LogFormat, start_logging
from nearkin.transport.channel import Tls
from nearkin.transport.remote import Stub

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
Format = Annotated[
    LogFormat, typer.Option(help="How to write the log.", envvar="NEARKIN_LOG_FORMAT")
]


def gateway(
    listen: Listen = DEFAULT_ADDRESSES["gateway"],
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
        stubs, tls = {}, Tls.from_environment()
        for name, server in servers.items():
            stubs[name] = Stub(grpc.aio, name, SERVICES[name], parse_replicas(server), tls, timeout)
            cleanup.push_async_callback(stubs[name].channel.close)
        config = uvicorn.Config(
            create_app(stubs, hosts),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        config.load()
        say(f"The gateway is serving on {address._replace(port=listener.getsockname()[1])}")
        await Stoppable(config).serve([listener])


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise cannot_listen(address, error) from error
