"""`nearkin status`."""

import dataclasses
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

import typer

from nearkin.addresses import Address, address_of, parse_replicas
from nearkin.classifier.client import Classifier
from nearkin.classifier.results import ClassifierInfo
from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, remark, say
from nearkin.cli.traffic import combined, describe_overview, listed, print_placements
from nearkin.errors import (
    DeadlineExceeded,
    InvalidInput,
    NearkinError,
    PermissionDenied,
    Unavailable,
)
from nearkin.overview import Overview
from nearkin.recommender.client import Recommender
from nearkin.recommender.results import RecommenderInfo
from nearkin.transport.channel import Tls


@dataclasses.dataclass
class Replica:
    """One server's answer, or why it gave none."""

    address: Address
    info: ClassifierInfo | RecommenderInfo | None = None
    error: NearkinError | None = None
    overview: Overview[Any] | None = None
    refusal: str = ""  # why a server that answers gave no overview

    @property
    def problem(self) -> str:
        store = self.info.model.store if self.info else None
        if store and not store.reachable:
            return f"{self.address} has lost its store" + f": {store.failure}" * bool(store.failure)
        return str(self.error or "")

    @property
    def state(self) -> str:
        if self.info:
            return "cut off" if self.problem else "ok"
        return "down" if isinstance(self.error, Unavailable | DeadlineExceeded) else "refuses"

    def facts(self) -> dict[str, object]:
        return {
            "address": str(self.address),
            "state": self.state,
            "version": self.info and self.info.model.version,
            "store": self.info and self.info.model.store,
            "error": self.problem or None,
        }

    def row(self) -> list[object]:
        model = self.info and self.info.model
        stored = [model.store.revision, model.store.url] if model and model.store else ["", ""]
        return [f"  {self.address}", self.state, model.version if model else "", *stored]


@option_groups
def status(
    service: Annotated[
        Literal["classifier", "recommender"] | None, typer.Argument(help="Default: both.")
    ] = None,
    *,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Show what the servers serve and have answered. It fails unless every replica is well."""
    if connection.server and not service:
        raise InvalidInput("with --server, say which service is there: classifier or recommender")
    report: dict[str, dict[str, object]] = {}
    for name in [service] if service else ["classifier", "recommender"]:
        address = connection.server or address_of(name)
        replicas = _ask_all(name, parse_replicas(address), connection.timeout)
        info = next((replica.info for replica in replicas if replica.info), None)
        problems = [replica.problem for replica in replicas if replica.problem]
        overviews = {replica.address: replica.overview for replica in replicas}  # each once
        overview = combined([*filter(None, overviews.values())])
        report[name] = {
            "address": address,
            "serving": bool(info),
            **({"info": info} if info else {"error": problems[0]}),
            "overview": overview,
            "well": not problems,
            "replicas": [replica.facts() for replica in replicas],
        }
        if info and not as_json:
            say(f"{name} at {address}: {describe(info)}")
            details = _details(info) | (describe_overview(overview) if overview else {})
            details["figures"] = max(replica.refusal for replica in replicas)
            for heading, text in details.items():
                if text:
                    say(f"  {heading:<9} {text}")
            if overview:
                print_placements(overview)
            if info.model.store or len(replicas) > 1:
                columns = ["  replica", "state", "version", ">revision", "store"]
                columns = columns if info.model.store else columns[:3]
                print_table(columns, (replica.row()[: len(columns)] for replica in replicas))
        for problem in problems:
            remark(f"error: {problem}")
    if as_json:
        print_json(report)
    if not all(entry["well"] for entry in report.values()):
        raise typer.Exit(1)


def describe(info: ClassifierInfo | RecommenderInfo) -> str:
    if isinstance(info, ClassifierInfo):
        size = f"{info.row_count:,} rows, {len(info.classes):,} classes"
    else:
        size = f"{info.rating_count:,} {info.feedback}, {info.user_count:,} users, "
        size += f"{info.item_count:,} items"
    return f"{info.model.source} {info.model.version}, {size}".lstrip()


def _ask_all(service: str, addresses: list[Address], timeout: float) -> list[Replica]:
    """Ask each server behind `addresses` by itself, all at once."""
    tls = Tls.from_environment()
    if tls:  # as a client would, expect the name that was given in every certificate
        tls = dataclasses.replace(tls, server_name=tls.server_name or addresses[0].host)

    def ask(address: Address) -> Replica:
        kind = Classifier if service == "classifier" else Recommender
        try:
            client = kind(str(address), timeout=timeout, tls=tls)
            with client:
                replica = Replica(address, client.info())
                try:
                    replica.overview = client.overview()
                except PermissionDenied:
                    replica.refusal = "need the full token"
                except NearkinError as error:
                    replica.refusal = f"none from {address}: {error}"
                return replica
        except NearkinError as error:
            return Replica(address, error=error)

    def ask_name(name: Address) -> list[Replica]:
        """A name's IPv4 and IPv6 addresses are the same servers, so one family stands for both."""
        with ThreadPoolExecutor(32) as pool:
            families = [pool.map(ask, family) for family in _look_up(name)]
        answers = [list(family) for family in families]
        return max(answers, key=lambda replicas: any(replica.info for replica in replicas))

    with ThreadPoolExecutor(len(addresses)) as pool:
        return [replica for replicas in pool.map(ask_name, addresses) for replica in replicas]


def _look_up(name: Address) -> list[list[Address]]:
    """The name's addresses in each family, IPv4 first."""
    try:
        found = socket.getaddrinfo(*name, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return [[name]]  # the call then says what is wrong
    return [
        sorted({Address(str(entry[4][0]), name.port) for entry in found if entry[0] == family})
        for family in sorted({entry[0] for entry in found})
    ]


def _details(info: ClassifierInfo | RecommenderInfo) -> dict[str, str]:
    model = info.model
    details = {
        "trained": f"{model.created:%Y-%m-%d %H:%M} UTC",
        "settings": ", ".join(f"{name}={value}" for name, value in model.parameters.items()),
        "measured": ", ".join(f"{name}={value:.3f}" for name, value in model.evaluation.items()),
    }
    if isinstance(info, ClassifierInfo):
        details["features"] = listed([feature.name for feature in info.features])
        details["classes"] = listed(info.classes)
    elif info.min_rating is not None:
        details["scale"] = f"{info.min_rating:g} to {info.max_rating:g}"
    return details
