"""Training a model folder again from its recipe, once or on a schedule."""

import re
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Any

from nearkin.errors import InvalidInput, quoted
from nearkin.lifecycle import StopRequest
from nearkin.progress import note
from nearkin_common.registry.folder import ModelFolder
from nearkin_common.registry.recipe import Recipe
from nearkin_common.tables.sql import is_database

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def plan(folder: ModelFolder, data: str | None) -> tuple[str, Mapping[str, Any]]:
    """The source and options of the current version, with `data` as the source if it is given."""
    if data and not (folder.exists() and folder.current_name()):
        folder.check_writable()
        return data, {}
    current = folder.current()
    recipe = Recipe.of(current)
    if source := data or (recipe and recipe.source):
        options = dict(recipe.options if recipe else {})
        if not is_database(source):
            options.pop("query", None)
        return source, options
    cause = (
        "was trained on a DataFrame or a pipe, which cannot be read again"
        if recipe
        else "is from a release that recorded no source or options"
    )
    raise InvalidInput(
        f"{current.name} of {folder.path} {cause}; train it once from a file, with its options: "
        f"nearkin train {folder.stored_kind} DATA --out {shlex.quote(str(folder.path))}",
        reason="NO_SOURCE",
    )


def seconds(interval: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd])", interval.strip().lower())
    if not found or not float(found[1]):
        raise InvalidInput(f"--every takes a time such as 30m, 24h or 7d, not {quoted(interval)}")
    return float(found[1]) * _UNITS[found[2]]


def repeat(command: Sequence[str], environment: Mapping[str, str], every: float) -> None:
    """Run `command` now, and then `every` seconds after each start, until SIGTERM or Ctrl-C.

    Each run is a process, so its memory goes back to the system, and its failure ends only itself.
    """
    stop = StopRequest()
    while True:
        due = time.monotonic() + every
        with subprocess.Popen(command, env=environment) as run:
            while run.poll() is None:
                if stop.wait():
                    run.terminate()
                    return
        outcome = f"ended with status {run.returncode}" if run.returncode else "is done"
        note(f"The run {outcome}; the next is in {max(due - time.monotonic(), 0):,.0f} s")
        while not (stopped := stop.wait()) and time.monotonic() < due:
            pass
        if stopped:
            return
