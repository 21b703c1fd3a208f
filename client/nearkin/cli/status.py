"""`nearkin status`."""

from typing import Annotated, Literal

import typer

from nearkin.addresses import address_of
from nearkin.classifier.client import Classifier
from nearkin.classifier.results import ClassifierInfo
from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, remark, say
from nearkin.errors import InvalidInput, NearkinError
from nearkin.recommender.client import Recommender
from nearkin.recommender.results import RecommenderInfo

_LISTED = 12


@option_groups
def status(
    service: Annotated[
        Literal["classifier", "recommender"] | None, typer.Argument(help="Default: both.")
    ] = None,
    *,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Show what the servers are serving. It fails unless each of them answers."""
    if connection.server and not service:
        raise InvalidInput("with --server, say which service is there: classifier or recommender")
    report: dict[str, dict[str, object]] = {}
    for name in [service] if service else ["classifier", "recommender"]:
        address = connection.server or address_of(name)
        try:
            info = _ask(name, connection)
        except NearkinError as error:
            remark(f"error: {error}")
            report[name] = {"address": address, "serving": False, "error": str(error)}
            continue
        report[name] = {"address": address, "serving": True, "info": info}
        if not as_json:
            say(f"{name} at {address}: {describe(info)}")
            for heading, text in _details(info).items():
                if text:
                    say(f"  {heading:<9} {text}")
    if as_json:
        print_json(report)
    if not all(entry["serving"] for entry in report.values()):
        raise typer.Exit(1)


def describe(info: ClassifierInfo | RecommenderInfo) -> str:
    if isinstance(info, ClassifierInfo):
        size = f"{info.row_count:,} rows, {len(info.classes):,} classes"
    else:
        size = f"{info.rating_count:,} {info.feedback}, {info.user_count:,} users, "
        size += f"{info.item_count:,} items"
    return f"{info.model.source} {info.model.version}, {size}"


def _ask(service: str, connection: Connection) -> ClassifierInfo | RecommenderInfo:
    if service == "classifier":
        with connection.open(Classifier) as classifier:
            return classifier.info()
    with connection.open(Recommender) as recommender:
        return recommender.info()


def _details(info: ClassifierInfo | RecommenderInfo) -> dict[str, str]:
    model = info.model
    details = {
        "trained": f"{model.created:%Y-%m-%d %H:%M} UTC",
        "settings": ", ".join(f"{name}={value}" for name, value in model.parameters.items()),
        "measured": ", ".join(f"{name}={value:.3f}" for name, value in model.evaluation.items()),
    }
    if isinstance(info, ClassifierInfo):
        details["features"] = _listed([feature.name for feature in info.features])
        details["classes"] = _listed(info.classes)
    elif info.min_rating is not None:
        details["scale"] = f"{info.min_rating:g} to {info.max_rating:g}"
    return details


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + f", … ({len(names):,} in all)" * (len(names) > _LISTED)
