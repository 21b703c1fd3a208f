"""An entry of the change log."""

import hashlib
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from nearkin.limits import check_range

# The one kind of change that the log itself acts on. It deletes its subject's earlier changes, and
# keeps only a keyed hash of the subject.
ERASE = "erase"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_REQUEST_ID_LENGTH = 64


class Change(NamedTuple):
    kind: str
    subject: str  # whose data this is, such as a user's id; empty for nobody's
    item: str = ""
    value: float | None = None
    time: int = 0  # seconds since 1970
    details: str = ""  # whatever else its kind needs
    revision: int = 0  # its place in the log, which gives it

    @property
    def moment(self) -> str:
        """Its time, in ISO 8601."""
        return (_EPOCH + timedelta(seconds=self.time)).isoformat()


def digest_of(request: Any) -> str:
    """What the log knows a retry by, or "" for a request that has no `request_id`.

    It is of the whole request, so that a reused id loses no other write.
    """
    if not check_range(
        "the request id's length", len(request.request_id), 0, _MAX_REQUEST_ID_LENGTH
    ):
        return ""
    content = request.SerializeToString(deterministic=True)
    return hashlib.sha256(request.DESCRIPTOR.name.encode() + content).hexdigest()


def keyed_hash(key: bytes, subject: str) -> str:
    return hashlib.blake2b(subject.encode(), key=key, digest_size=16).hexdigest()
