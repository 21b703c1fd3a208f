"""Where a model's rating store is: in its folder, unless it was last served with another."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nearkin.errors import Unavailable
from nearkin_common.registry import ModelFolder
from nearkin_recommender.live.changes import Changes

if TYPE_CHECKING:
    from nearkin_recommender.live.store import Store

_OWN_FILE = "ratings.db"
_REMEMBERED = "store.url"  # without the password


def present_store(folder: ModelFolder) -> str | Path | None:
    """The store that the model has used so far, if any."""
    remembered, own = folder.path / _REMEMBERED, folder.path / _OWN_FILE
    return remembered.read_text().strip() if remembered.exists() else own if own.exists() else None


@contextlib.contextmanager
def opened(folder: ModelFolder, url: str | None, *, adopt: bool = False) -> Iterator["Store"]:
    """The store at `url`, or else the model's present one, or else a new one in its folder."""
    from nearkin_recommender.live.database import Database  # a first training needs no SQLAlchemy
    from nearkin_recommender.live.store import Store

    location = url or present_store(folder) or folder.path / _OWN_FILE
    with contextlib.closing(Database(location)) as database:
        try:
            store = Store(database, folder.id if folder.exists() else None, adopt=adopt)
        except Unavailable as error:
            if url:
                raise
            hint = "name the model's store, with its password if it has one, with --store"
            raise Unavailable(f"{error}; {hint}", reason=error.reason) from None
        yield store


def remember(folder: ModelFolder, store: "Store") -> None:
    """Make `store` the default, so that leaving out --store cannot bring forgotten users back."""
    file, url = folder.path / _REMEMBERED, str(store.database)
    with contextlib.suppress(OSError):  # replicas may have the folder read-only
        if url == f"sqlite:///{(folder.path / _OWN_FILE).resolve()}":
            file.unlink(missing_ok=True)
        elif url != present_store(folder):
            file.write_text(url + "\n")


def stored_changes(folder: ModelFolder, url: str | None) -> Changes:
    changes = Changes()
    if url or present_store(folder):
        with opened(folder, url) as store:
            changes.apply(store.since(0))
    return changes
