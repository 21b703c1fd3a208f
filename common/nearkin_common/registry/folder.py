"""A model folder: numbered versions, and a pointer to the current one.

    nearkin.json     {"kind": "classifier", "id": "…", "current": "v2", "held": {"v3": "why"}}
    versions/v1/
    versions/v2/
    versions/v3/

A version is written under a draft name, renamed when whole, and made current by one atomic rename
of the pointer. A writer that is killed at any point leaves the current version as it was.
"""

import json
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from nearkin.errors import DamagedModel, InvalidInput, NotFound, quoted
from nearkin.progress import note
from nearkin_common.registry import disk
from nearkin_common.registry.version import MANIFEST, Contents, Version, write_version

KEPT_VERSIONS = 5

_POINTER = "nearkin.json"
_LOCK = ".nearkin.lock"
_ORIGIN = ("created", "recipe")  # what a version keeps when its contents are replaced


class ModelFolder:
    """The versions of one model. `kind` is "classifier" or "recommender", or None for either."""

    def __init__(self, path: Path, kind: str | None = None) -> None:
        self.path = path
        self.kind = kind
        self._versions = path / "versions"
        self._draft = self._versions / ".draft"  # a version on its way in or out
        self._aside = self._versions / ".aside"  # holds a version while another takes its name

    def exists(self) -> bool:
        with disk.reading(self.path):
            return (self.path / _POINTER).is_file()

    @property
    def id(self) -> str:
        """What tells this model from every other, through all its versions."""
        return str(self._pointer()["id"])

    @property
    def stored_kind(self) -> str:
        return str(self._pointer()["kind"])

    @property
    def file_mode(self) -> int:
        """The mode for a new private file in the folder."""
        return disk.file_mode(self.path)

    def current_name(self) -> str | None:
        name: str | None = self._pointer()["current"]
        return name

    def current(self) -> Version:
        name = self.current_name()
        if name is None:
            raise NotFound(f"{self.path} holds no trained model yet", reason="NO_MODEL")
        return self.version(name)

    def change_mark(self) -> object:
        """Quick to read, and different whenever the current version may be."""
        pointer = self._pointer()
        with disk.reading(self.path):
            file = self._place(str(pointer["current"])) / MANIFEST
            found = file.stat() if file.exists() else None
        return pointer, found and (found.st_ino, found.st_size, found.st_ctime_ns)

    def version(self, name: str) -> Version:
        with disk.reading(self.path):
            return Version.open(self._place(name))

    def version_names(self) -> list[str]:
        """Oldest first."""
        with disk.reading(self.path):
            places = filter(Path.is_dir, (self._versions, self._aside))
            names = {path.name for place in places for path in place.iterdir()}
        return sorted((name for name in names if re.fullmatch(r"v\d+", name)), key=version_number)

    def held_back(self) -> dict[str, str]:
        """The versions that the gate did not let through, and why."""
        held = self._pointer().get("held", {})
        return {name: held[name] for name in self.version_names() if name in held}

    def fallbacks(self) -> list[str]:
        """The versions before the current one that were not held back, newest first."""
        current, held = version_number(self.current_name() or "v0"), self.held_back()
        return [
            n
            for n in reversed(self.version_names())
            if version_number(n) < current and n not in held
        ]

    def check_writable(self) -> None:
        """Refuse a path that holds anything but a model of this kind. Call it before training."""
        is_used = self.path.exists() and not (
            self.path.is_dir() and all(map(_is_scratch, self.path.iterdir()))
        )
        if self.exists():  # asked last, as another writer may be making it a model folder
            self._pointer()
        elif is_used:
            raise InvalidInput(
                f"{self.path} exists and is not a model folder; name a new or empty folder",
                reason="NOT_A_MODEL_FOLDER",
            )
        nearest = next(filter(Path.exists, [self.path, *self.path.absolute().parents]))
        with disk.writing(self.path):
            tempfile.TemporaryFile(prefix=".", suffix=".next", dir=nearest).close()

    def make_private(self) -> None:
        """Create the folder, or close it to users whom it was not shared with on purpose."""
        with disk.writing(self.path):
            if disk.make_private(self.path) and self.exists():
                note(f"{self.path} was open to other users, and is now private. {disk.SHARING}")

    def publish(
        self,
        contents: Contents,
        recipe: Mapping[str, Any] | None = None,
        objection: Callable[[], str] = str,
    ) -> Version:
        """Store a new version, and delete all but the newest few.

        It becomes current, unless `objection` gives a reason to hold it back. No other writer is at
        work while that runs.
        """
        self.check_writable()
        self.make_private()
        with self._locked():
            if not self.exists():
                self._write_pointer({"kind": self.kind, "id": uuid.uuid4().hex, "current": None})
            replaced, reason = self.current_name(), objection()
            numbers = [
                self._pointer().get("removed", 0),
                *map(version_number, self.version_names()),
            ]
            name = f"v{max(numbers) + 1}"
            self._write_draft(contents, {"recipe": recipe} if recipe else {})
            self._point(held=self.held_back() | ({name: reason} if reason else {}))
            self._draft.rename(self._versions / name)
            disk.sync_folder(self._versions)
            if not reason:
                self._point(current=name)
            self._prune(replaced)
            return self.version(name)

    def promote(self, name: str | None = None) -> Version:
        """Make the version `name` current, by default the newest if that is held back."""

        def newest() -> str:
            if not (held := self.held_back().keys() & self.version_names()[-1:]):
                raise NotFound(f"the newest version of {self.path} is not held back; name one")
            return held.pop()

        return self._make_current(name, newest)

    def roll_back(self, name: str | None = None) -> Version:
        """Make the version `name` current, by default the last good one before the current one."""

        def previous() -> str:
            if not (names := self.fallbacks()):
                raise NotFound(f"{self.path} has no good version before the current one")
            return names[0]

        return self._make_current(name, previous)

    def replace(self, name: str, contents: Contents) -> Version:
        """Swap a version's contents. It keeps its name, time of creation, state and recipe."""
        self._pointer()
        with self._locked():
            manifest = self.version(self._known(name)).manifest
            self._write_draft(contents, {key: manifest[key] for key in _ORIGIN if key in manifest})
            disk.make_folder(self._aside)
            (self._versions / name).rename(self._aside / name)
            self._draft.rename(self._versions / name)
            disk.sync_folder(self._versions)
            return self.version(name)

    def remove(self, name: str) -> None:
        """Delete a version that is not current. Its name is not used again."""
        self._pointer()
        with self._locked():
            if self._known(name) == self.current_name():
                raise InvalidInput(f"{name} is the current version of {self.path}")
            self._point(removed=max(version_number(name), self._pointer().get("removed", 0)))
            self._delete(name)

    def copy_to(self, path: Path) -> "ModelFolder":
        """A private copy of the pointer and the versions as of one moment, in a new folder."""
        copy = ModelFolder(path, self.stored_kind)
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            raise InvalidInput(f"{path} exists; name a new or empty folder", reason="NOT_EMPTY")
        with self._locked(), disk.writing(path):
            disk.make_private(path)
            disk.make_folder(copy._versions)
            for name in self.version_names():
                disk.make_folder(target := copy._versions / name)
                for file in (self._versions / name).iterdir():
                    with file.open("rb") as source, disk.durable_file(target / file.name) as out:
                        shutil.copyfileobj(source, out)
                disk.sync_folder(target)
            disk.sync_folder(copy._versions)
            copy._write_pointer(self._pointer())  # last: half a copy is no model folder
        return copy

    def write_file(self, name: str, content: bytes) -> None:
        """Put a private file in the folder: whole or not at all, and on the disk on return."""
        draft = self.path / f".{name}.{uuid.uuid4().hex}.next"
        with disk.writing(self.path):
            try:
                with disk.durable_file(draft) as file:
                    file.write(content)
                draft.replace(self.path / name)
            finally:
                draft.unlink(missing_ok=True)
            disk.sync_folder(self.path)

    def _make_current(self, name: str | None, default: Callable[[], str]) -> Version:
        self._pointer()
        with self._locked():
            version = self.version(self._known(name or default()))
            version.load(in_place=True)  # a damaged version must not become current
            held = {other: why for other, why in self.held_back().items() if other != version.name}
            self._point(current=version.name, held=held)
        return version

    def _known(self, name: str) -> str:
        if name not in (names := self.version_names()):
            raise NotFound(f"{self.path} has no version {quoted(name)}: only {', '.join(names)}")
        return name

    def _place(self, name: str) -> Path:
        usual, aside = self._versions / name, self._aside / name
        return aside if not usual.exists() and aside.exists() else usual

    def _write_draft(self, contents: Contents, origin: Mapping[str, Any]) -> None:
        disk.make_folder(self._versions)
        disk.make_folder(self._draft)
        write_version(self._draft, contents, origin)

    def _prune(self, replaced: str | None) -> None:
        names, held = self.version_names(), self.held_back()
        good = [name for name in names if name not in held]
        kept = {*names[-KEPT_VERSIONS:], *good[-KEPT_VERSIONS:], replaced}
        for name in set(names) - kept:
            self._delete(name)

    def _delete(self, name: str) -> None:
        (self._versions / name).rename(self._draft)
        disk.sync_folder(self._versions)
        shutil.rmtree(self._draft)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Be the only writer, and find and leave nothing half done."""
        with disk.writing(self.path), FileLock(self.path / _LOCK, mode=self.file_mode):
            disk.inherit(self.path / _LOCK)
            self._tidy()
            try:
                yield
            finally:
                self._tidy()

    def _tidy(self) -> None:
        for version in self._aside.glob("v*"):
            if not (self._versions / version.name).exists():
                version.rename(self._versions / version.name)
        for leftover in filter(Path.exists, (self._aside, self._draft)):
            shutil.rmtree(leftover)
        for draft in self.path.glob(f".{_POINTER}*.next"):
            draft.unlink()

    def _pointer(self) -> dict[str, Any]:
        file = self.path / _POINTER
        if not self.exists():
            raise NotFound(f"{self.path} is not a model folder", reason="NOT_A_MODEL_FOLDER")
        try:
            with disk.reading(self.path):
                stored = json.loads(file.read_bytes())
            pointer: dict[str, Any] = {
                key: stored[key] for key in ("kind", "id", "current")
            } | stored
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedModel(f"{file} is damaged: {error!r}") from error
        if self.kind not in (None, pointer["kind"]):
            raise InvalidInput(
                f"{self.path} holds a {pointer['kind']}, not a {self.kind}", reason="WRONG_MODEL"
            )
        return pointer

    def _point(self, **changes: object) -> None:
        self._write_pointer(self._pointer() | changes)

    def _write_pointer(self, pointer: Mapping[str, Any]) -> None:
        self.write_file(_POINTER, json.dumps(pointer).encode() + b"\n")


def _is_scratch(path: Path) -> bool:
    return path.name == _LOCK or path.match(".*.next")


def version_number(name: str) -> int:
    """3 for "v3"."""
    return int(name.removeprefix("v"))
