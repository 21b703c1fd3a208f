"""What a model folder knows of its store. Reading it needs no database library."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nearkin.errors import DamagedModel
from nearkin_common.registry import ModelFolder

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog

# By the kind of model. Both kinds may run in one environment, and each needs its own database.
STORE_VARIABLES = {"classifier": "NEARKIN_CLASSIFIER_STORE", "recommender": "NEARKIN_STORE"}
OWN_FILES = {"classifier": "examples.db", "recommender": "ratings.db"}

_RECORD = "store.json"
_FORMAT_1_RECORD = "store.url"


class Record(NamedTuple):
    url: str | None  # without the password; None for the folder's own file
    store_id: str | None = None  # format 1 had none
    revision: int = 0  # that the store has reached at least


def own_file(folder: ModelFolder) -> Path:
    return (folder.path / OWN_FILES[folder.kind or folder.stored_kind]).resolve()


def named_store(folder: ModelFolder, url: str | None) -> str | None:
    """`url`, or else the one that the environment names for this kind of model."""
    return url or os.environ.get(STORE_VARIABLES[folder.kind or folder.stored_kind]) or None


@contextmanager
def log_for_training(folder: ModelFolder, url: str | None) -> Iterator["ChangeLog | None"]:
    """The model's log, if it has one. Once the folder exists, this sets up the store at `url`."""
    if not (url or read_record(folder)):
        yield None
        return
    from nearkin_common.changelog import location  # a first training needs no SQLAlchemy

    if url and not folder.exists():
        location.check_unused(url)
        yield None
        return
    with location.opened(folder, url) as log:
        yield log


def read_record(folder: ModelFolder) -> Record | None:
    """None for a model that has never had a store."""
    file, older = folder.path / _RECORD, folder.path / _FORMAT_1_RECORD
    if file.exists():
        try:
            return Record(**json.loads(file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise DamagedModel(f"{file} is damaged; delete it, and name the store") from error
    if older.exists():
        return Record(older.read_text().strip())
    return Record(None) if own_file(folder).exists() else None


def write_record(folder: ModelFolder, record: Record) -> None:
    folder.write_file(_RECORD, json.dumps(record._asdict()).encode() + b"\n")
    (folder.path / _FORMAT_1_RECORD).unlink(missing_ok=True)
