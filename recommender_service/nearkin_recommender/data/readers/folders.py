"""Finds the ratings and the titles in a folder or an archive, such as MovieLens comes in."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple

from nearkin.errors import InvalidInput, listed
from nearkin_common.tables import files
from nearkin_common.tables.files import File
from nearkin_recommender.data.readers import names
from nearkin_recommender.data.readers.names import type_in_name

_ENDINGS: tuple[str, ...] = (
    ".csv",
    ".tsv",
    ".dat",
    ".txt",
    ".parquet",
    ".xlsx",
    ".xls",
    ".ods",
    ".arff",
)
_ENDINGS += (".json", ".jsonl", ".ndjson", ".gz", ".bz2", ".xz", ".zip")
_ATOMIC = {".inter": "interactions", ".item": "items"}  # RecBole tells a file's role by its ending
_ADVICE = "give the file itself, or name the parts of one table alike, as part-1 and part-2"
_COUNTER = re.compile(r"[0-9a-f][0-9a-f-]{31,}|\d+")  # what tells one part's name from the next
_PARTITION = re.compile(r".+=.*|[\d_-]+")  # a folder such as year=2024, or 2024


class Located(NamedTuple):
    parts: Sequence[File]
    items: File | None
    types: Sequence[str] = ()  # of the parts, where their names tell them
    left_out: Sequence[str] = ()  # tables beside those parts


@contextmanager
def located(path: Path, member: str | None) -> Iterator[Located]:
    """The file of ratings that `path` is or holds, or its parts; and the items file, if any."""
    if path.is_dir() and (by_type := _by_type(path)):
        yield by_type
        return
    with ExitStack() as stack:
        ratings: File = path
        found: Sequence[File] = []
        parts: Sequence[File] = []
        if path.is_dir():
            found = _files_in(path)
            if not (parts := _parts_of_ratings(path, found)):
                ratings = _ratings_among(found, path, _ADVICE)
        elif path.is_file() and zipfile.is_zipfile(path):
            archive = zipfile.ZipFile(stack.enter_context(files.opened(path)).stream)
            if not files.is_workbook(archive) and len(files.members(archive)) > 1:
                found = files.members(archive)
                chosen = [file for file in files.members(archive) if member in (file.name, file.at)]
                ratings = chosen[0] if chosen else _ratings_among(found, path, "give --sheet NAME")
        if (parts or not found) and _stem(path).endswith(names.RATINGS_FILES):
            found = [*found, *_files_in(path.parent)]
        beside = [file for file in _named(found, names.ITEMS_FILES) if file != ratings]
        beside.sort(key=lambda file: file.stem != ratings.stem)
        yield Located(parts or [ratings], beside[0] if beside else None)


def _by_type(folder: Path) -> Located | None:
    """A file, or a folder of parts, for each of several types of event."""
    entries = _entries(folder)
    if len(entries) == 1 and entries[0].is_dir():
        entries = _entries(entries[0])
    beside = _named([entry for entry in entries if entry.is_file()], names.ITEMS_FILES)
    types = {entry: type_in_name(entry.name) for entry in entries if entry not in beside}
    has_log = any(_stem(entry) in names.RATINGS_FILES and not types[entry] for entry in types)
    if has_log or len(set(types.values()) - {"", "rating"}) < 2:
        return None
    parts = {
        part: name
        for entry, name in types.items()
        for part in (_partitioned(entry) if entry.is_dir() else [entry])
        if name
    }
    left_out = [entry.name for entry, name in types.items() if not name]
    return Located([*parts], beside[0] if beside else None, [*parts.values()], left_out)


def _parts_of_ratings(folder: Path, found: Sequence[File]) -> list[Path]:
    """The parts in `folder`, or in a folder within it that is named as ratings are."""
    if any(file.parent == folder for file in _named(found, names.RATINGS_FILES)):
        return []
    inner = [entry for entry in _entries(folder) if entry.is_dir()]
    named = [entry for entry in inner if _stem(entry) in names.RATINGS_FILES]
    if len(named) == 1:
        folder = named[0]
    parts = [file for file in _partitioned(folder) if _stem(file) not in names.ITEMS_FILES]
    if len({_COUNTER.sub("0", _stem(part)) for part in parts}) == 1:
        return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(40), str(part)))
    if any(part.parent != folder for part in parts) and not _named(found, names.RATINGS_FILES):
        unlike = {_COUNTER.sub("0", _stem(part)): str(part.relative_to(folder)) for part in parts}
        raise _doubt(folder, list(unlike.values()), _ADVICE)
    return []


def _partitioned(folder: Path) -> Iterator[Path]:
    """The files in `folder` and in the partitions under it."""
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry
        elif _PARTITION.fullmatch(entry.name):
            yield from _partitioned(entry)


def _entries(folder: Path) -> list[Path]:
    """All but hidden files and markers such as _SUCCESS."""
    return sorted(filter(files.may_hold_table, folder.glob("[!._]*")))


def _files_in(folder: Path) -> list[Path]:
    """The files of `folder`, or of the one folder that unpacking an archive left in it."""
    entries = _entries(folder)
    if len(entries) == 1 and entries[0].is_dir():
        entries = sorted(filter(files.may_hold_table, entries[0].glob("*")))
    return [entry for entry in entries if entry.is_file()]


def _ratings_among(found: Sequence[File], path: Path, advice: str) -> File:
    others = [file for file in found if _stem(file) not in names.ITEMS_FILES]
    candidates = _named(found, names.RATINGS_FILES) or others
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InvalidInput(f"{path} holds no file of ratings")
    raise _doubt(path, [file.name for file in candidates], advice)


def _doubt(path: Path, among: Sequence[str], advice: str) -> InvalidInput:
    return InvalidInput(
        f"{path}: cannot tell which of {listed(among)} holds the ratings; {advice}",
        reason="AMBIGUOUS_FILE",
    )


def _named(found: Sequence[File], stems: Sequence[str]) -> list[File]:
    """The files with the earliest of `stems` that any has."""
    matches = ([file for file in found if _stem(file) == stem] for stem in stems)
    return next(filter(None, matches), [])


def _stem(file: File) -> str:
    name = file.name.lower()
    while name.endswith(_ENDINGS):
        name = name.rpartition(".")[0]
    return _ATOMIC.get(PurePath(name).suffix, name)
