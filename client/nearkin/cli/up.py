"""`nearkin up`, which runs the servers as child processes."""

import os
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Self

import typer

from nearkin import extras
from nearkin.addresses import DEFAULT_ADDRESSES, Address, address_of
from nearkin.classifier.options import FitOptions as ClassifierFit
from nearkin.cli.options import option_groups
from nearkin.cli.output import say
from nearkin.errors import Unavailable, Unsupported
from nearkin.lifecycle import StopRequest
from nearkin.options import ReadOptions, as_flags, given
from nearkin.own_servers import client_variables
from nearkin.recommender.options import FitOptions as RecommenderFit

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


class Child:
    """A server that stops with this block, or when this process ends in any way."""

    def __init__(self, name: str, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave the block, as on Ctrl-C
        self.name, self._line = name, ""
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nearkin", *arguments, "--parent", str(os.getpid())],
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
        )

    def wait_until_serving(self) -> str:
        """Its address, which ends the one line that a server prints."""
        assert self.process.stdout
        self._line = self._line or self.process.stdout.readline()
        if not self._line:
            raise Unavailable(f"the {self.name} could not start")
        return self._line.split()[-1]

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self)
            if sys.stderr.isatty():  # one at a time, or their progress bars would mix
                self.wait_until_serving()
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        self.process.communicate()


@dataclass(frozen=True, kw_only=True)
class Training(ClassifierFit, RecommenderFit):
    """The options of both services."""

    def flags(self, service: str, data: str) -> list[str]:
        """Those of one service. How to read a file is not said of the built-in data."""
        keywords = given(self)
        if data in ("iris", "movielens"):
            keywords = {k: v for k, v in keywords.items() if not hasattr(ReadOptions, k)}
        return as_flags(ClassifierFit if service == "classifier" else RecommenderFit, keywords)


@option_groups
def up(table: Table = "iris", ratings: Ratings = "movielens", *, training: Training) -> None:
    """Run both services, where clients look for them, until Ctrl-C.

    Each trains on its data once, and again only when that changes. With the 'gateway' extra, the
    gateway and its page run too.
    """
    extras.require("grpc_health", "server")
    environment = dict(os.environ)
    environment.pop("NEARKIN_METRICS", None)  # two servers cannot share its port
    with ExitStack() as running:
        children = []
        for name, data in [("classifier", table), ("recommender", ratings)]:
            command = ["serve", name, data, "--listen", address_of(name)]
            child = Child(name, [*command, *training.flags(name, data)], environment)
            children.append(running.enter_context(child))
        servers = []
        for child in children:
            address = child.wait_until_serving()
            say(f"The {child.name} is serving on {address}")
            servers += [f"--{child.name}", address]
        if trust := client_variables(environment):
            settings = (f"{name}={shlex.quote(value)}" for name, value in trust.items())
            say(f"They use TLS. Clients here reach them with {' '.join(settings)}")
        if _can_run_gateway(environment):
            command = ["gateway", "--listen", _gateway_address(), *servers]
            children.append(running.enter_context(Child("gateway", command, environment | trust)))
            say(f"The gateway and its page are on http://{children[-1].wait_until_serving()}")
        request = StopRequest()
        say("Try `nearkin status` in another terminal. Ctrl-C stops everything.")
        while not request.wait():
            for child in children:
                if child.process.poll() is not None and not request.wait():
                    raise Unavailable(f"the {child.name} has stopped")
        for child in children:
            child.process.terminate()


def _can_run_gateway(environment: Mapping[str, str]) -> bool:
    try:
        extras.require("nearkin.cli.gateway", "gateway")
    except Unsupported:
        return False
    if environment.get("NEARKIN_TLS_CLIENT_CA") and not environment.get("NEARKIN_TLS_CLIENT_CERT"):
        say(
            "The gateway is left out, as the servers want a client certificate. Give it one with "
            "NEARKIN_TLS_CLIENT_CERT and NEARKIN_TLS_CLIENT_KEY; it then acts for all its callers."
        )
        return False
    return True


def _gateway_address() -> str:
    """Many programs use the default port. If one has taken it, use a free port."""
    if chosen := os.environ.get("NEARKIN_GATEWAY"):
        return chosen
    address = Address.parse(DEFAULT_ADDRESSES["gateway"])
    try:
        socket.create_server(address).close()
    except OSError:
        address = address._replace(port=0)
    return str(address)
