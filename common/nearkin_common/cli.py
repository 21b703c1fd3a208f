"""`nearkin versions` and `nearkin rollback`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.cli.output import JsonFlag, print_json, print_table, say
from nearkin.errors import NearkinError
from nearkin_common.registry.folder import ModelFolder

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")]


def versions(folder: Folder, as_json: JsonFlag = False) -> None:
    """List the versions in a model folder."""
    model = ModelFolder(folder)
    current = model.current_name()
    listed: list[dict[str, Any]] = [
        {"version": name, "current": name == current} | _facts(model, name)
        for name in model.version_names()
    ]
    if as_json:
        print_json(listed)
        return
    print_table(
        ["version", "", "trained", "source", "settings"],
        (
            [
                entry["version"],
                "current" if entry["current"] else "",
                entry.get("created", ""),
                entry.get("source", ""),
                entry.get("error") or " ".join(f"{k}={v}" for k, v in entry["parameters"].items()),
            ]
            for entry in listed
        ),
    )


def rollback(
    folder: Folder,
    version: Annotated[
        str | None, typer.Argument(help="Such as v2. Default: the one before the current one.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make another version current. Running servers follow."""
    name = ModelFolder(folder).roll_back(version).name
    if as_json:
        print_json({"current": name})
        return
    say(f"{name} is now the current version of {folder}")


def _facts(model: ModelFolder, name: str) -> dict[str, Any]:
    try:
        version = model.version(name)
        version.load()
    except NearkinError as error:
        return {"error": str(error)}
    return {key: version.manifest[key] for key in ("created", "source", "parameters", "evaluation")}
