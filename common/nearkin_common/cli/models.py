"""The commands on a model's versions."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.cli.output import JsonFlag, print_json, print_table, say
from nearkin.errors import InvalidInput, NearkinError
from nearkin.plugins import plugin
from nearkin_common.changelog.record import STORE_VARIABLES, named_store
from nearkin_common.registry import retraining
from nearkin_common.registry.folder import ModelFolder

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")]
Store = Annotated[
    str | None,
    typer.Option(
        help="The database of the model's live changes, if they are not in its folder. Default: "
        "NEARKIN_STORE for a recommender, and NEARKIN_CLASSIFIER_STORE for a classifier.",
        metavar="URL",
    ),
]


def versions(folder: Folder, as_json: JsonFlag = False) -> None:
    """List the versions in a model folder, with the size, score and state of each."""
    model = ModelFolder(folder)
    current, held = model.current_name(), model.held_back()
    listed = [
        {
            "version": name,
            "current": name == current,
            "state": "current" if name == current else "held back" if name in held else "good",
            "reason": held.get(name),
            **_described(model, name),
        }
        for name in model.version_names()
    ]
    if as_json:
        print_json(listed)
        return
    print_table(
        ["version", "state", "trained", "source", "size", ">score", "settings"],
        (
            [
                entry["version"],
                entry["state"],
                entry.get("created", ""),
                entry.get("source", ""),
                ", ".join(f"{count:,} {what}" for what, count in entry.get("size", {}).items()),
                "-" if entry.get("score") is None else f"{entry['score']:.3f}",
                " ".join(f"{name}={value}" for name, value in entry.get("parameters", {}).items()),
            ]
            for entry in listed
        ),
    )
    for entry in listed:
        if cause := entry.get("error") or entry["reason"]:
            say(f"{entry['version']} is {entry['state']}: {cause}")


def promote(
    folder: Folder,
    version: Annotated[str | None, typer.Argument(help="Such as v2. Default: the newest.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a version current although it was held back. Running servers follow."""
    _say_current(folder, ModelFolder(folder).promote(version).name, as_json)


def rollback(
    folder: Folder,
    version: Annotated[
        str | None, typer.Argument(help="Such as v2. Default: the last good one before this.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make another version current. Running servers follow."""
    _say_current(folder, ModelFolder(folder).roll_back(version).name, as_json)


def _source(kind: str) -> Any:
    help = f"Train the {kind} on this, not on the recorded source. DIR may then be new."
    return typer.Option(help=help, metavar="DATA")


def retrain(
    folder: Folder,
    every: Annotated[
        str | None, typer.Option(help="Repeat until stopped: 30m, 24h, 7d.", metavar="TIME")
    ] = None,
    table: Annotated[str | None, _source("classifier")] = None,
    ratings: Annotated[str | None, _source("recommender")] = None,
    store: Store = None,
    force: Annotated[bool, typer.Option("--force", help="Skip the release gate.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Train again on the current version's source, with its options and the live changes."""
    if table and ratings:
        raise InvalidInput("give --table for a classifier or --ratings for a recommender, not both")
    model = ModelFolder(folder, "classifier" if table else "recommender" if ratings else None)
    source, options = retraining.plan(model, table or ratings)
    kind, store = model.kind or model.stored_kind, named_store(model, store)
    if every is not None:
        flags = {"--table": table, "--ratings": ratings, "--force": force, "--json": as_json}
        given = [flag if v is True else f"{flag}={v}" for flag, v in flags.items() if v]
        command = [sys.executable, "-P", "-m", "nearkin", "retrain", *given, "--", str(folder)]
        secret = {STORE_VARIABLES[kind]: store} if store else {}  # any user can read a command line
        retraining.repeat(command, os.environ | secret, retraining.seconds(every))
        return
    trainer = plugin(kind).trainer
    name = trainer.train_again(source, folder, options, store=store, force=force).name
    _say_current(folder, name, as_json)


def _say_current(folder: Path, name: str, as_json: bool) -> None:
    if as_json:
        print_json({"current": name})
    else:
        say(f"{name} is now the current version of {folder}")


def _described(model: ModelFolder, name: str) -> dict[str, Any]:
    try:
        version = model.version(name)
        facts = plugin(model.stored_kind).trainer.facts(version.load(in_place=True))
    except NearkinError as error:
        return {"state": "unusable", "error": str(error)}
    manifest = version.manifest
    return {
        "size": {size.name: size.count for size in facts.sizes},
        "score": manifest["evaluation"].get(facts.headline),
        **{key: manifest[key] for key in ("created", "source", "parameters", "evaluation")},
    }
