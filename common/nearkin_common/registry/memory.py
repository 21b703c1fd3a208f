"""A served model's files, as copies in memory.

A map of the files themselves would crash the server when one is overwritten in place, as `cp` does.
The workers of one server share each copy. It has no name on any disk, and goes with its last user.
"""

import fcntl
import mmap
import multiprocessing
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from nearkin_common.registry import disk

Content = bytes | mmap.mmap


@contextmanager
def copying(label: str) -> Iterator[Callable[[Path], Content]]:
    """Yields the function that copies a file. Files of one `label` and name have one content."""
    parent = multiprocessing.parent_process()
    if parent is None or not hasattr(os, "memfd_create"):
        yield Path.read_bytes
        return
    supervisor = Path(f"/proc/{parent.pid}")
    with disk.opened(supervisor) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # one worker copies, and the others find its copies
        yield partial(_shared, label, _open_files_of_children(supervisor))


def mapped(file: Path) -> Content:
    with file.open("rb") as opened:
        return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)


def _shared(label: str, copies: dict[str, Path], file: Path) -> Content:
    name = f"nearkin {label} {file.name}"
    with suppress(KeyError, OSError):
        return mapped(copies[f"/memfd:{name} (deleted)"])
    with file.open("rb") as source, os.fdopen(os.memfd_create(name), "w+b") as copy:
        shutil.copyfileobj(source, copy, 2**20)
        copy.flush()
        return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)  # the map keeps it open


def _open_files_of_children(process: Path) -> dict[str, Path]:
    """For the name of each, the path that opens it again."""
    found = {}
    for children in process.glob("task/*/children"):
        with suppress(OSError):  # processes and their files come and go
            for child in children.read_text().split():
                for link in Path(f"/proc/{child}/fd").glob("*"):
                    with suppress(OSError):
                        found[str(link.readlink())] = link
    return found
