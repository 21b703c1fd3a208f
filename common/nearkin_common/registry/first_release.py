"""What can be told of a folder that `serve DATA` made in the first release.

It recorded no path and no options. Each time it had trained, it wrote a stamp: the name, size and
time of change of the file as it was typed, or of each file at the top of the folder.
"""

import json
from pathlib import Path

from nearkin_common.registry.folder import ModelFolder
from nearkin_common.registry.recipe import Stamp
from nearkin_common.registry.version import MANIFEST

_STAMP = "source.json"


def has_stamp_of(folder: ModelFolder, path: Path) -> bool:
    return bool(stamp := _stamp(folder)) and stamp == _state(path)


def has_name_of(folder: ModelFolder, path: Path) -> bool:
    names = [name for name, *_ in _stamp(folder) or []]
    return names == [path.name] or folder.path.name[:-9] == path.name


def targets(folder: ModelFolder, link: Path) -> list[Path]:
    """What `link` may have pointed to, if `folder`, which is named after that, was made for it."""
    if not link.is_symlink() or not (link.is_dir() or has_name_of(folder, link)):
        return []
    name, now = folder.path.name[:-9], link.resolve()
    places = [link.parent.resolve(), now.parent]
    if not link.is_dir():
        places += now.parent.parent.glob("*/")  # as in 2026-01/ratings.csv
    return [place / name for place in places]


def is_fresh(folder: ModelFolder, source: str, files: Stamp) -> bool:
    """Whether `source`, of which training reads `files`, is as it was."""
    if _stamp(folder) != (_state(Path(source)) if files else []):
        return False
    return all(time <= (folder.path / _STAMP).stat().st_mtime_ns for *_, time in files)


def has_defaults(folder: ModelFolder) -> bool:
    """Whether `serve` trained the current version, and so with no options."""
    current, stamp = folder.current(), folder.path / _STAMP
    if current.name == "v1":
        return True
    if not stamp.exists():
        return False
    times = {n: (folder.version(n).path / MANIFEST).stat().st_mtime for n in folder.version_names()}
    return [name for name in times if times[name] <= stamp.stat().st_mtime][-1:] == [current.name]


def _stamp(folder: ModelFolder) -> Stamp | None:
    try:
        stamp: Stamp = json.loads((folder.path / _STAMP).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return stamp


def _state(path: Path) -> Stamp:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [[f.name, f.stat().st_size, f.stat().st_mtime_ns] for f in files if f.is_file()]
