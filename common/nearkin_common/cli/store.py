"""The commands on a model's live changes: `purge`, `backup` and `store`."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.output import JsonFlag, print_json, say
from nearkin.export import write_csv
from nearkin.plugins import plugin
from nearkin_common.changelog import location
from nearkin_common.changelog.change import Change
from nearkin_common.changelog.database import Database
from nearkin_common.changelog.purge import purge as purge_folder
from nearkin_common.changelog.record import named_store, own_file, read_record
from nearkin_common.cli.models import Folder, Store
from nearkin_common.registry import ModelFolder

_URL = "sqlite:///FILE or postgresql://…"
_ERASED = {"classifier": "removed examples", "recommender": "forgotten users"}


def purge(folder: Folder, store: Store = None, as_json: JsonFlag = False) -> None:
    """Leave nothing of forgotten users or removed examples in a model's versions or store.

    Each version that holds one is fitted again without them. Running servers follow.
    """
    model = _model(folder)
    purged = purge_folder(plugin(model.stored_kind).trainer, model, named_store(model, store))
    if as_json:
        print_json(purged._asdict())
        return
    for what, names in zip(["Fitted again without them", "Removed"], purged, strict=True):
        if names:
            say(f"{what}: {', '.join(names)}")
    say(f"{folder} and its store hold nothing of {_ERASED[model.stored_kind]}.")


def backup(
    folder: Folder,
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="A new folder.")],
    store: Store = None,
) -> None:
    """Copy a model and its live changes, while it is served, into a model folder of their own."""
    model = _model(folder)
    if not read_record(model):
        model.copy_to(copy)
        say(f"Copied {folder} to {copy}.")
        return
    with location.opened(model, named_store(model, store)) as log:
        copied = model.copy_to(copy)  # first, so that the log has all that a version includes
        with closing(Database(own_file(copied))) as database:
            revision = location.copy(log, copied, database).revision
    say(f"Copied {folder} to {copy}, with its live changes up to revision {revision:,}.")


def export(
    folder: Folder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The CSV file to write.")],
    store: Store = None,
) -> None:
    """Write a model's live changes as a table, oldest first."""
    model, count = _model(folder), 0

    def changes() -> Iterator[Change]:
        nonlocal count
        for page in log.since(0):
            count += len(page.changes)
            yield from page.changes

    with location.opened(model, named_store(model, store)) as log:
        rows = plugin(model.stored_kind).trainer.exported(changes())
        write_csv(file, next(rows), rows, mode=0o600)
    say(f"Wrote {count:,} changes to {file}")


def move(
    folder: Folder,
    url: Annotated[str, typer.Argument(metavar="URL", help=_URL)],
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="URL", help="The present store, if it needs a password."),
    ] = None,
) -> None:
    """Copy a model's live changes into an unused database, which becomes its store.

    From then on the old store refuses writes. Running servers follow, unless they name it.
    """
    model = _model(folder)
    with location.opened(model, source) as old:
        new = location.move(model, old, url)
    say(f"{new.database} is now the store of {folder}. You can delete {old.database}.")


def adopt(
    folder: Folder,
    url: Annotated[
        str | None, typer.Argument(metavar="[URL]", help=f"{_URL} Default: the present one.")
    ] = None,
) -> None:
    """Make a database the model's store as it stands: another model's, an older copy, or empty.

    Live changes that it lacks are lost at the next training, and the users or examples that it has
    not erased come back.
    """
    log = location.adopt(_model(folder), url)
    say(f"{log.database} is now the store of {folder}, at revision {log.revision:,}.")


def _model(folder: Path) -> ModelFolder:
    model = ModelFolder(folder)
    model.current()
    return model
