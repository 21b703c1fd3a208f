"""The commands on a model's live ratings: `purge`, `backup` and `store`."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.output import JsonFlag, print_json, say
from nearkin.export import write_csv
from nearkin_common.changelog import location
from nearkin_common.changelog.change import ERASE
from nearkin_common.changelog.database import Database
from nearkin_common.changelog.record import own_file, read_record
from nearkin_common.registry import ModelFolder
from nearkin_recommender.live.changes import EVENT
from nearkin_recommender.live.items import ITEM_KINDS

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")]
Store = Annotated[
    str | None,
    typer.Option(
        metavar="URL", envvar="NEARKIN_STORE", help="Its store, if that needs a password."
    ),
]
_URL = "sqlite:///FILE or postgresql://…"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def purge(folder: Folder, store: Store = None, as_json: JsonFlag = False) -> None:
    """Leave nothing of forgotten users in any version of a model, or in its store.

    Each version that holds one is fitted again without them. Running servers follow.
    """
    from nearkin_recommender.training.purge import purge

    purged = purge(_model(folder), store)
    if as_json:
        print_json(purged._asdict())
        return
    for what, names in zip(["Fitted again without them", "Removed"], purged, strict=True):
        if names:
            say(f"{what}: {', '.join(names)}")
    say(f"{folder} and its store hold nothing of forgotten users.")


def backup(
    folder: Folder,
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="A new folder.")],
    store: Store = None,
) -> None:
    """Copy a model and its live ratings, while it is served, into a model folder of their own."""
    model = ModelFolder(folder)
    model.current()
    if not read_record(model):
        model.copy_to(copy)
        say(f"Copied {folder} to {copy}.")
        return
    with location.opened(model, store) as log:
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
    count = 0

    def rows() -> Iterator[list[object]]:
        nonlocal count
        for page in log.since(0):
            count += len(page.changes)
            for kind, subject, item, value, time, details, revision in page.changes:
                event, order, details = ("", details, "") if subject else ("", "", details)
                if kind == ERASE:
                    kind, subject = "forget", ""
                elif kind.startswith(EVENT):
                    kind, event = "record", kind.removeprefix(EVENT)
                elif kind in ITEM_KINDS:
                    value = None
                elif not subject:
                    kind, value = "hide" if value else "show", None
                when = (_EPOCH + timedelta(seconds=time)).isoformat()
                yield [revision, when, kind, subject, item, event, value, order, details]

    with location.opened(_model(folder), store) as log:
        columns = [
            "revision",
            "time",
            "change",
            "user",
            "item",
            "event",
            "value",
            "order",
            "details",
        ]
        write_csv(file, columns, rows(), mode=0o600)
    say(f"Wrote {count:,} changes to {file}")


def move(
    folder: Folder,
    url: Annotated[str, typer.Argument(metavar="URL", help=_URL)],
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="URL", help="The present store, if it needs a password."),
    ] = None,
) -> None:
    """Copy a model's live ratings into an unused database, which becomes its store.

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

    Live ratings that it lacks are lost at the next training, and users whom it has not forgotten
    come back.
    """
    log = location.adopt(_model(folder), url)
    say(f"{log.database} is now the store of {folder}, at revision {log.revision:,}.")


def _model(folder: Path) -> ModelFolder:
    model = ModelFolder(folder, "recommender")
    model.current()
    return model
