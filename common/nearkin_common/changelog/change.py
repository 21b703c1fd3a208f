"""An entry of the change log."""

import hashlib
from typing import NamedTuple

# The one kind of change that the log itself acts on. It deletes its subject's earlier changes, and
# keeps only a keyed hash of the subject.
ERASE = "erase"


class Change(NamedTuple):
    kind: str
    subject: str  # whose data this is, such as a user's id; empty for nobody's
    item: str = ""
    value: float | None = None
    time: int = 0  # seconds since 1970
    details: str = ""  # whatever else its kind needs
    revision: int = 0  # its place in the log, which gives it


def keyed_hash(key: bytes, subject: str) -> str:
    return hashlib.blake2b(subject.encode(), key=key, digest_size=16).hexdigest()
