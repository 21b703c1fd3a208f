"""Files that are private, and on the disk before anything relies on them.

Only a model folder's owner can read what is put in it, unless the folder has the set-group-id bit,
as after `chmod 2750`. Then its group may do with each new file what it may do with the folder.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nearkin.errors import PermissionDenied, Unavailable

SHARING = "To share it with a group: chgrp -R GROUP DIR && chmod -R g+rX DIR && chmod g+s DIR"

_OWNER_ONLY = 0o700


def folder_mode(parent: Path) -> int:
    """The mode for a new folder in `parent`."""
    mode = parent.stat().st_mode if parent.exists() else 0
    return _OWNER_ONLY | (mode & (stat.S_ISGID | stat.S_IRWXG) if mode & stat.S_ISGID else 0)


def file_mode(parent: Path) -> int:
    """The mode for a new file in `parent`."""
    return folder_mode(parent) & 0o666


def make_private(path: Path) -> bool:
    """Create the folder, or close it to those it is not shared with. True if it was open."""
    path.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
    before = path.stat().st_mode
    with suppress(OSError):  # it is another user's, and our files in it are still private
        path.chmod(folder_mode(path))
    return bool(before & ~path.stat().st_mode & 0o077)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        path.mkdir(_OWNER_ONLY)
        inherit(path)


def inherit(path: Path) -> None:
    """Give `path` its folder's owner and access, so that root can train for a service's user."""
    parent = path.parent.stat()
    mode = folder_mode(path.parent) if path.is_dir() else file_mode(path.parent)
    with opened(path, os.O_NOFOLLOW) as descriptor:
        with suppress(OSError):  # some network file systems fix the owner or the mode
            os.fchown(descriptor, parent.st_uid if os.geteuid() == 0 else -1, parent.st_gid)
        with suppress(OSError):
            os.fchmod(descriptor, mode)


@contextmanager
def durable_file(path: Path) -> Iterator[BinaryIO]:
    """A new file, which is on the disk when the block ends."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        inherit(path)
        yield file
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Wait until the folder's list of names is on the disk."""
    with opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def opened(path: Path, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a refusal to read `path` into an error that names the way on."""
    try:
        yield
    except PermissionError as error:
        raise PermissionDenied(
            f"user {os.geteuid()} may not read {path}, as a model folder is private to its owner. "
            + SHARING,
            reason="FOLDER_NOT_READABLE",
        ) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write to `path` into an error that names the cause."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Unavailable(
                f"cannot write to {path}: {error.strerror}; make room, and try again",
                reason="DISK_FULL",
            ) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise PermissionDenied(
                f"user {os.geteuid()} cannot write to {path}: {error.strerror}",
                reason="FOLDER_NOT_WRITABLE",
            ) from error
        raise
