"""The commands on a model's rating store."""

from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.output import say
from nearkin_common.registry import ModelFolder
from nearkin_recommender.live import location

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A recommender's model folder.")]
Url = Annotated[str, typer.Argument(metavar="URL", help="sqlite:///FILE or postgresql://…")]


def move(
    folder: Folder,
    url: Url,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="URL", help="The present store, if it needs a password."),
    ] = None,
) -> None:
    """Copy a model's live ratings into an unused database, which becomes its store.

    Stop the model's servers first. The old store is left as it was.
    """
    model = ModelFolder(folder, "recommender")
    model.current()
    with location.opened(model, source) as old, location.opened(model, url) as new:
        changes = old.since(0)
        new.fill(changes)
        location.remember(model, new)
    say(f"Copied {len(changes):,} changes to {new.database}. You can now delete {old.database}.")


def adopt(folder: Folder, url: Url) -> None:
    """Hand another model's store, with its live ratings, to this model."""
    model = ModelFolder(folder, "recommender")
    model.current()
    with location.opened(model, url, adopt=True) as store:
        location.remember(model, store)
    say(f"{store.database} is now the store of {folder}.")
