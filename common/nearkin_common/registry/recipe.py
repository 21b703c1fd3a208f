"""What a version was trained from, so that it can be trained again."""

import dataclasses
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from nearkin.errors import InvalidInput, NearkinError
from nearkin.options import from_keywords
from nearkin.plugins import Data
from nearkin_common.registry.facts import Facts
from nearkin_common.registry.version import Contents, Version
from nearkin_common.tables import sql

if TYPE_CHECKING:
    from nearkin_common.changelog.change import Change
    from nearkin_common.changelog.log import ChangeLog

Purger = Callable[[Contents], Contents | None]
Options = TypeVar("Options")
Stamp = list[list[Any]]  # the name, size and time of change of some files

_UNRECORDED = {"force", "store"}  # they are for one run, and a store's URL may hold a password
_STREAM = re.compile(r"/dev/(stdin|fd/.*)|/proc/.*")


@dataclass(frozen=True)
class Recipe:
    source: str | None  # a path, a data set's name or a URL; None for a DataFrame or a pipe
    options: Mapping[str, Any]  # those that the user gave
    stamp: Stamp  # of the files, just before they were read

    @classmethod
    def of(cls, version: Version) -> Self | None:
        """None for a version of the first release, which recorded none."""
        stored = version.manifest.get("recipe")
        return cls(stored["source"], stored["options"], stored["stamp"]) if stored else None


class Trainer(ABC, Generic[Options]):
    """What the registry needs of a service in order to judge its versions and train new ones."""

    kind: ClassVar[str]
    options: type[Options]
    file_options: ClassVar[Sequence[str]] = ()  # those that name a file

    @abstractmethod
    def train(self, data: Data, out: Path, options: Options) -> Version: ...

    @abstractmethod
    def facts(self, contents: Contents) -> Facts: ...

    @abstractmethod
    def is_named(self, data: str) -> bool:
        """Whether `data` is the name of a data set, and not a path."""

    @abstractmethod
    def purger(self, log: "ChangeLog") -> Purger:
        """Gives a version's contents without what `log` has erased, or None if it holds none."""

    @abstractmethod
    def exported(self, changes: Iterable["Change"]) -> Iterator[Sequence[object]]:
        """The names of a table's columns, and then a row for each change."""

    def files(self, path: Path, options: Mapping[str, Any]) -> Sequence[Path]:
        """The files that training on `path` reads, but for those that `options` name."""
        return [path]

    def recipe(self, data: Data, options: Options) -> Recipe:
        """Take it before reading, so that a file that changes meanwhile counts as changed."""
        given = {}
        for field in dataclasses.fields(options):  # type: ignore[arg-type]
            value = getattr(options, field.name)
            if field.name not in _UNRECORDED and value != field.default:
                is_file = field.name in self.file_options
                given[field.name] = str(absolute(value)) if is_file else _plain(value)
        if sql.is_database(data):
            return Recipe(sql.without_password(data), given, [])
        if isinstance(data, str) and self.is_named(data):
            return Recipe(data, given, self.stamp(data, given))
        if isinstance(data, str | os.PathLike) and _can_be_read_again(path := absolute(data)):
            return Recipe(str(path), given, self.stamp(str(path), given))
        return Recipe(None, given, [])

    def stamp(self, source: str, options: Mapping[str, Any]) -> Stamp:
        """Empty if the files cannot be found, in which case training will say why."""
        named = [Path(options[name]) for name in self.file_options if name in options]
        try:
            files = [] if self.is_named(source) else self.files(Path(source), options)
            found = [(file.resolve().name, file.stat()) for file in [*files, *named]]
        except (NearkinError, OSError):
            return []
        return [[name, status.st_size, status.st_mtime_ns] for name, status in found]

    def train_again(self, data: str, out: Path, options: Mapping[str, Any], **once: Any) -> Version:
        """Train with recorded `options`, and with those that hold for this run only."""
        for name in self.file_options:
            if name in options and not _can_be_read_again(Path(options[name])):
                raise InvalidInput(
                    f"{out} was trained with --{name} {options[name]}, which cannot be read again",
                    reason="NO_SOURCE",
                )
        known = {field.name for field in dataclasses.fields(self.options)}  # type: ignore[arg-type]
        keywords = {**options, **{name: once[name] for name in once.keys() & known}}
        return self.train(data, out, from_keywords(self.options, keywords))


def absolute(path: str | os.PathLike[str]) -> Path:
    """`path` from the root, with its symbolic links left in: they may be repointed."""
    if Path(path).is_absolute():
        return Path(path)
    shells = Path(os.environ.get("PWD", ""))  # it keeps the links in the working directory
    is_current = shells.is_absolute() and shells.exists() and shells.samefile(".")
    return (shells if is_current else Path.cwd()) / path


def _can_be_read_again(path: Path) -> bool:
    is_stored = os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113, as these never raise
    return is_stored and not _STREAM.fullmatch(str(path))


def _plain(value: Any) -> Any:
    """An option's value as JSON gives it back."""
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    return value.item() if hasattr(value, "item") else value  # a numpy number
