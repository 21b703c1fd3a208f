"""Runs the gateway: its port, its channels to the servers, and its orderly end."""

import asyncio
import logging
import socket
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack

from aiohttp import web

from nearkin.addresses import Address, address_of, parse_replicas
from nearkin.gateway import limits
from nearkin.gateway.app import Gateway
from nearkin.gateway.connections import Connections
from nearkin.gateway.headers import Guard
from nearkin.gateway.metrics import NoMetrics, exporting
from nearkin.gateway.options import GatewayOptions
from nearkin.gateway.protos import SERVICES
from nearkin.gateway.readiness import Readiness
from nearkin.lifecycle import GRACE_SECONDS, StopRequest, allow_open_files, cannot_listen
from nearkin.transport.stubs import AsyncStub
from nearkin.transport.tls import Tls

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

_BACKLOG = 2_048


def serve(options: GatewayOptions, on_ready: Callable[[Address], None]) -> None:
    """Answer until told to stop."""
    sys.setswitchinterval(0.001)  # a small call needs the GIL while a large body is converted
    logging.getLogger("aiohttp.server").disabled = True  # it logs bad requests, with their headers
    run(_serve(options, on_ready))


async def _serve(options: GatewayOptions, on_ready: Callable[[Address], None]) -> None:
    stop = StopRequest(options.parent, on_hangup=lambda: None)  # channels reload by themselves
    address, metrics = Address.parse(options.listen), NoMetrics()
    async with AsyncExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(address))
        if options.metrics:
            metrics = cleanup.enter_context(exporting(Address.parse(options.metrics)))
        named = {name: server for name in SERVICES if (server := getattr(options, name))}
        stubs, tls = {}, Tls.from_environment()
        for name, service in SERVICES.items():
            replicas = parse_replicas(named.get(name) or address_of(name))
            stubs[name] = AsyncStub(name, service, replicas, tls, options.timeout)
            cleanup.push_async_callback(stubs[name].close)

        most = min(options.max_connections, allow_open_files())
        connections = Connections(most, options.transfer_timeout, metrics)
        gateway = Gateway(stubs, Guard(address.host, options.allow_host or ()), connections)
        prefix = f"/{options.path_prefix.strip('/')}".removesuffix("/")
        runner = _runner(gateway.application(Readiness(stubs, required=named), prefix))
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        assert runner.server
        server = await asyncio.get_running_loop().create_server(
            connections.around(runner.server), sock=listener, backlog=_BACKLOG
        )
        cleanup.callback(server.close)

        on_ready(address._replace(port=server.sockets[0].getsockname()[1]))
        while not stop.wait(0):
            await asyncio.sleep(0.1)


def _runner(app: web.Application) -> web.AppRunner:
    return web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=limits.IDLE_SECONDS,  # until a request's headers are complete
        max_field_size=limits.MAX_LINE_BYTES,
        max_headers=limits.MAX_HEADERS,
        max_line_size=limits.MAX_LINE_BYTES,
        shutdown_timeout=GRACE_SECONDS,
    )


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise cannot_listen(address, error) from error
