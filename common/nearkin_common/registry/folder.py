"""A model folder: numbered versions, and a pointer to the current one.

    nearkin.json     {"kind": "classifier", "id": "…", "current": "v2"}
    versions/v1/
    versions/v2/

A version is written under a draft name, renamed when whole, and made current by one atomic rename
of the pointer. A writer that is killed at any point leaves the current version as it was.
"""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from nearkin.errors import DamagedModel, InvalidInput, NotFound, quoted
from nearkin_common.registry.version import (
    Contents,
    Version,
    durable_file,
    sync_folder,
    write_version,
)

KEPT_VERSIONS = 5

_POINTER = "nearkin.json"
_NEXT_POINTER = ".nearkin.json.next"
_LOCK = ".nearkin.lock"


class ModelFolder:
    """The versions of one model. `kind` is "classifier" or "recommender", or None for either."""

    def __init__(self, path: Path, kind: str | None = None) -> None:
        self.path = path
        self.kind = kind
        self._versions = path / "versions"

    def exists(self) -> bool:
        return (self.path / _POINTER).is_file()

    @property
    def id(self) -> str:
        """What tells this model from every other, through all its versions."""
        return str(self._pointer()["id"])

    def current_name(self) -> str | None:
        name: str | None = self._pointer()["current"]
        return name

    def id_and_current(self) -> tuple[str, str | None]:
        """`id` and `current_name()` from one read, so that both are of the same model."""
        pointer = self._pointer()
        return str(pointer["id"]), pointer["current"]

    def current(self) -> Version:
        name = self.current_name()
        if name is None:
            raise NotFound(f"{self.path} holds no trained model yet", reason="NO_MODEL")
        return self.version(name)

    def version(self, name: str) -> Version:
        return Version.open(self._versions / name)

    def version_names(self) -> list[str]:
        """Oldest first."""
        names = (path.name for path in self._versions.glob("v*"))
        return sorted((name for name in names if re.fullmatch(r"v\d+", name)), key=_number)

    def check_writable(self) -> None:
        """Refuse a path that holds anything but a model of this kind. Call it before training."""
        if self.exists():
            self._pointer()
        elif self.path.exists() and not (
            self.path.is_dir()
            and {entry.name for entry in self.path.iterdir()} <= {_LOCK, _NEXT_POINTER}
        ):
            raise InvalidInput(
                f"{self.path} exists and is not a model folder; name a new or empty folder",
                reason="NOT_A_MODEL_FOLDER",
            )

    def publish(self, contents: Contents) -> Version:
        """Store a new version, make it current, and delete all but the newest few."""
        self.check_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            if not self.exists():
                self._point({"kind": self.kind, "id": uuid.uuid4().hex, "current": None})
            replaced = self.current_name()
            older = self.version_names()
            name = f"v{_number(older[-1]) + 1 if older else 1}"
            with self._scratch() as draft:
                draft.mkdir(parents=True)
                write_version(draft, contents)
                draft.rename(self._versions / name)
            sync_folder(self._versions)
            self._point(self._pointer() | {"current": name})
            for old in older[: 1 - KEPT_VERSIONS]:
                if old != replaced:
                    with self._scratch() as trash:
                        (self._versions / old).rename(trash)
        return self.version(name)

    def roll_back(self, name: str | None = None) -> Version:
        """Make the version `name` current, by default the one before the current one."""
        self._pointer()
        with self._locked():
            names = self.version_names()
            if name is None:
                current = _number(self.current_name() or "v0")
                name = max((n for n in names if _number(n) < current), key=_number, default=None)
                if name is None:
                    raise NotFound(f"{self.path} has no version before the current one")
            if name not in names:
                raise NotFound(
                    f"{self.path} has no version {quoted(name)}: only {', '.join(names)}"
                )
            version = self.version(name)
            version.load()  # a damaged version must not become current
            self._point(self._pointer() | {"current": name})
        return version

    def _locked(self) -> FileLock:
        return FileLock(self.path / _LOCK)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """A free path among the versions, cleared of whatever a killed writer left there."""
        path = self._versions / ".draft"
        shutil.rmtree(path, ignore_errors=True)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def _pointer(self) -> dict[str, Any]:
        file = self.path / _POINTER
        if not file.is_file():
            raise NotFound(f"{self.path} is not a model folder", reason="NOT_A_MODEL_FOLDER")
        try:
            stored = json.loads(file.read_bytes())
            pointer = {key: stored[key] for key in ("kind", "id", "current")}
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedModel(f"{file} is damaged: {error!r}") from error
        if self.kind not in (None, pointer["kind"]):
            raise InvalidInput(
                f"{self.path} holds a {pointer['kind']}, not a {self.kind}", reason="WRONG_MODEL"
            )
        return pointer

    def _point(self, pointer: dict[str, Any]) -> None:
        with durable_file(self.path / _NEXT_POINTER) as file:
            file.write(json.dumps(pointer).encode() + b"\n")
        (self.path / _NEXT_POINTER).replace(self.path / _POINTER)
        sync_folder(self.path)


def _number(name: str) -> int:
    return int(name.removeprefix("v"))
