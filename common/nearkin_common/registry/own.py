"""The model folders that `serve DATA` and `up` keep for themselves, one for each data set."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_data_path

from nearkin.progress import note
from nearkin_common.registry.folder import ModelFolder

_STAMP = "source.json"


def home() -> Path:
    """Where Nearkin keeps the models that it trains by itself, and its downloads."""
    return Path(os.environ.get("NEARKIN_HOME") or user_data_path("nearkin"))


def folder_for(kind: str, data: str, train: Callable[[Path], object]) -> ModelFolder:
    """`data` if it is a model folder; otherwise our folder for it, trained if the data changed."""
    path = Path(data).expanduser()
    if (given := ModelFolder(path, kind)).exists():
        return given
    name = re.sub(r"[^\w.-]+", "-", path.resolve().name)[:60]
    if path.exists():
        name += "-" + hashlib.sha256(bytes(path.resolve())).hexdigest()[:8]
    folder = ModelFolder(home() / "models" / kind / name, kind)
    stamp, state = folder.path / _STAMP, json.dumps(_state(path))
    if folder.exists() and stamp.is_file() and stamp.read_text() == state:
        note(f"Using the {kind} trained on {data} in {folder.path}")
    else:
        note(f"Training the {kind} on {data} into {folder.path}")
        train(folder.path)
        stamp.write_text(state)
    return folder


def _state(path: Path) -> list[tuple[str, int, int]]:
    """The name, size and time of change of the file, or of each file in the folder."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
