"""The model folders that `serve DATA` and `up` keep for themselves, one for each data set.

A folder lists the paths that it is served under, so it stays with a link that is repointed. Once
those paths are gone, it goes with the same files under a new path.
"""

import hashlib
import itertools
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from nearkin.errors import DamagedModel, HeldBack, InvalidInput, NotFound, Unsupported
from nearkin.options import given
from nearkin.progress import note
from nearkin_common.registry import first_release
from nearkin_common.registry.folder import ModelFolder
from nearkin_common.registry.gate import held_back
from nearkin_common.registry.recipe import Recipe, Trainer, absolute
from nearkin_common.tables.sql import is_database

_PATHS = "paths.json"
_STORE_FILES = ("*.db", "store.*")


def home() -> Path:
    """Where Nearkin keeps the models that it trains by itself, and its downloads."""
    return Path(os.environ.get("NEARKIN_HOME") or user_data_path("nearkin"))


def folder_for(trainer: Trainer[Any], data: str, options: Any = None, **once: Any) -> ModelFolder:
    """`data` if it is a model folder; otherwise our folder for it, trained if the data changed.

    `options` of training, if any is given, replace the recorded ones. `once` are never recorded.
    """
    if is_database(data) or data == "-":
        raise InvalidInput(
            "a query or standard input cannot be served as it is; first train on it with "
            f"`nearkin train {trainer.kind} DATA --out DIR`, and then serve DIR"
        )
    kind, path = trainer.kind, absolute(Path(data).expanduser())
    asked = trainer.recipe(data, options).options if options and given(options) else {}
    if (folder := ModelFolder(Path(data).expanduser(), kind)).exists():
        if asked:
            raise InvalidInput(f"{data} is trained already; options of training need a data file")
        return folder
    if trainer.is_named(data):
        folder = ModelFolder(home() / "models" / kind / data, kind)
        _refresh(trainer, folder, data, asked, once)
        return folder
    if not path.exists():
        raise NotFound(f"there is no file or model folder {data}")
    folder = _find(trainer, path)
    _refresh(trainer, folder, str(path), asked, once)
    if path not in (paths := _paths(folder)):
        kept = [str(each) for each in [*paths, path] if each.exists()]
        folder.write_file(_PATHS, json.dumps(kept).encode())
    return folder


def _refresh(
    trainer: Trainer[Any],
    folder: ModelFolder,
    source: str,
    options: Mapping[str, Any],
    once: dict[str, Any],
) -> None:
    """Train, with `options` or the current version's, unless that has been done on these files."""
    if folder.exists() and (current := folder.current_name()):
        folder.make_private()
        if excuse := _why_not_train(trainer, folder, source, options):
            note(excuse)
            return
        if not options and (recipe := _recipes(folder).get(current)):
            options = recipe.options
    note(f"Training the {folder.kind} on {source} into {folder.path}")
    try:
        trainer.train_again(source, folder.path, options, **once)
    except (HeldBack, InvalidInput) as error:
        if isinstance(error, InvalidInput) and error.reason != "CHANGES_DO_NOT_APPLY":
            raise
        note(str(error))  # the current version is served


def _why_not_train(
    trainer: Trainer[Any], folder: ModelFolder, source: str, options: Mapping[str, Any]
) -> str:
    using = f"Using the {folder.kind} trained on {source} in {folder.path}"
    if trained := _trained_on(trainer, folder, source, options):
        return str(held_back(folder, trained)) if trained in folder.held_back() else using
    current = folder.current_name()
    if options or (current, None) not in _recipes(folder).items():
        return ""
    if first_release.is_fresh(folder, source, trainer.stamp(source, {})):
        return using
    if first_release.has_defaults(folder):
        return ""
    return (
        f"{source} has changed, but the options of {current} were not recorded, so it is served "
        f"as it is. Train it once with them: {_train_command(folder, source)}"
    )


def _trained_on(
    trainer: Trainer[Any], folder: ModelFolder, source: str, options: Mapping[str, Any] = {}
) -> str | None:
    """The current version or a later one, if it was trained on the files as they are now, and
    with the `options`, if there are any."""
    recipes, current, is_named = _recipes(folder), folder.current_name(), trainer.is_named(source)
    for name in itertools.dropwhile(lambda name: name != current, recipes):
        recipe = recipes[name]
        if recipe and options and recipe.options != options:
            continue
        is_comparable = recipe and (recipe.source == source if is_named else recipe.stamp)
        if recipe and is_comparable and recipe.stamp == trainer.stamp(source, recipe.options):
            return name
    return None


def _recipes(folder: ModelFolder) -> dict[str, Recipe | None]:
    """Those of the versions that can be read, oldest first."""
    recipes = {}
    for name in folder.version_names():
        with suppress(DamagedModel, Unsupported):
            recipes[name] = Recipe.of(folder.version(name))
    return recipes


def _find(trainer: Trainer[Any], path: Path) -> ModelFolder:
    """The folder that has served `path`, or else a new one."""
    root = home() / "models" / trainer.kind
    found = (ModelFolder(each, trainer.kind) for each in root.glob("*-" + "[0-9a-f]" * 8))
    last_used_first = sorted(filter(_is_readable, found), key=lambda f: -f.path.stat().st_mtime)
    folders = {folder: _paths(folder) for folder in last_used_first}
    unlisted = [folder for folder, paths in folders.items() if not paths]
    left = [f for f, paths in folders.items() if paths and not any(p.exists() for p in paths)]
    matches = itertools.chain(
        (f for f, paths in folders.items() if path in paths),
        (f for f, paths in folders.items() if path.resolve() in map(Path.resolve, paths)),
        (f for f in unlisted if f.path.name in (_name(path), _name(path.resolve()))),
        (
            f
            for f in unlisted
            if any(_name(t) == f.path.name for t in first_release.targets(f, path))
        ),
        (f for f in left if _trained_on(trainer, f, str(path))),
        (f for f in [*left, *unlisted] if first_release.has_stamp_of(f, path)),
    )
    folder = next(matches, None) or next(_free_folders(root, path, folders))
    if path not in folders.get(folder, []):
        namesakes = [f for f in unlisted if first_release.has_name_of(f, path)]
        for other in [*left, *namesakes]:
            if other is not folder and any(any(other.path.glob(name)) for name in _STORE_FILES):
                note(
                    f"{other.path} holds the live changes of data that is gone or has moved, and "
                    f"is not used here. If it is this data's, run {_train_command(other, path)} "
                    "and serve that folder"
                )
    return ModelFolder(folder.path, trainer.kind)


def _free_folders(root: Path, path: Path, taken: dict[ModelFolder, Any]) -> Iterator[ModelFolder]:
    names = {folder.path.name for folder in taken}
    for attempt in itertools.count():
        if (name := _name(path, attempt)) not in names:
            yield ModelFolder(root / name)


def _name(path: Path, attempt: int = 0) -> str:
    digest = hashlib.sha256(bytes(path) + b"/" * attempt).hexdigest()
    return re.sub(r"[^\w.-]+", "-", path.name)[:60] + "-" + digest[:8]


def _paths(folder: ModelFolder) -> list[Path]:
    file = folder.path / _PATHS
    return [*map(Path, json.loads(file.read_bytes()))] if file.exists() else []


def _is_readable(folder: ModelFolder) -> bool:
    return os.access(folder.path, os.R_OK | os.X_OK) and folder.exists()


def _train_command(folder: ModelFolder, source: Path | str) -> str:
    return shlex.join(
        ["nearkin", "train", str(folder.kind), str(source), "--out", str(folder.path)]
    )
