"""What a model folder knows of its store. Reading it needs no database library."""

import json
from pathlib import Path
from typing import NamedTuple

from nearkin.errors import DamagedModel
from nearkin_common.registry import ModelFolder

_RECORD = "store.json"
_FORMAT_1_RECORD = "store.url"


class Record(NamedTuple):
    url: str | None  # without the password; None for the folder's own file
    store_id: str | None = None  # format 1 had none
    revision: int = 0  # that the store has reached at least


def own_file(folder: ModelFolder) -> Path:
    return (folder.path / "ratings.db").resolve()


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
