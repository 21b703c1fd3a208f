"""`nearkin up`."""

import os
import socket
from contextlib import ExitStack
from typing import Annotated

import typer

from nearkin import extras
from nearkin.addresses import Address, address_of
from nearkin.cli.children import Child
from nearkin.cli.output import say
from nearkin.errors import Unavailable, Unsupported
from nearkin.gateway import DEFAULT_ADDRESS
from nearkin.stopping import StopRequest

Table = Annotated[
    str,
    typer.Option(
        help="The classifier's table or model folder.", metavar="DATA", envvar="NEARKIN_TABLE"
    ),
]
Ratings = Annotated[
    str,
    typer.Option(
        help="The recommender's ratings or model folder.", metavar="DATA", envvar="NEARKIN_RATINGS"
    ),
]


def up(table: Table = "iris", ratings: Ratings = "movielens") -> None:
    """Run both services, where clients look for them, until Ctrl-C.

    Each trains on its data once, and again only when that changes. With the 'gateway' extra, the
    gateway and its page run too.
    """
    extras.require("grpc_health", "server")
    environment = dict(os.environ)
    environment.pop("NEARKIN_METRICS", None)  # two servers cannot share its port
    with ExitStack() as running:
        children = [
            running.enter_context(
                Child(name, ["serve", name, data, "--listen", address_of(name)], environment)
            )
            for name, data in [("classifier", table), ("recommender", ratings)]
        ]
        servers = []
        for child in children:
            address = child.wait_until_serving()
            say(f"The {child.name} is serving on {address}")
            servers += [f"--{child.name}", address]
        if _has_gateway():
            arguments = ["gateway", "--listen", _gateway_address(), *servers]
            children.append(running.enter_context(Child("gateway", arguments, environment)))
            say(f"The gateway and its page are on http://{children[-1].wait_until_serving()}")
        request = StopRequest()
        say("Try `nearkin status` in another terminal. Ctrl-C stops everything.")
        while not request.wait():
            for child in children:
                if child.process.poll() is not None and not request.wait():
                    raise Unavailable(f"the {child.name} has stopped")
        for child in children:
            child.process.terminate()


def _has_gateway() -> bool:
    try:
        extras.require("nearkin.cli.gateway", "gateway")
    except Unsupported:
        return False
    return True


def _gateway_address() -> str:
    """Many programs like the default port, so where one has it, a free port does instead."""
    if chosen := os.environ.get("NEARKIN_GATEWAY"):
        return chosen
    address = Address.parse(DEFAULT_ADDRESS)
    try:
        socket.create_server(address).close()
    except OSError:
        address = address._replace(port=0)
    return str(address)
