"""The errors of the client, the servers and training: the same classes on both sides of a call."""

from collections.abc import Sequence
from typing import ClassVar

_QUOTE_LENGTH = 60


class NearkinError(Exception):
    """Something went wrong, and the message says what.

    `reason` is a stable name for the cause, and `metadata` holds facts about it for programs.
    """

    default_reason: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, /, *, reason: str = "", **metadata: object) -> None:
        super().__init__(message)
        self.reason = reason or self.default_reason
        self.metadata = {key: str(value) for key, value in metadata.items()}


class InvalidInput(NearkinError, ValueError):
    """A request, file or option is wrong."""

    default_reason = "INVALID_INPUT"


class NotFound(NearkinError, LookupError):
    """An item, user, file or model does not exist."""

    default_reason = "NOT_FOUND"


class Unsupported(NearkinError):
    """The request is well formed, but this model, server or installation cannot answer it."""

    default_reason = "UNSUPPORTED"


class DamagedModel(NearkinError):
    """A model version is incomplete, or differs from what training wrote."""

    default_reason = "DAMAGED_MODEL"


class HeldBack(NearkinError):
    """Training stored a new version, but the release gate did not let it replace the current one.

    `metadata` has the `version`, the `current` one and the `cause`.
    """

    default_reason = "HELD_BACK"


class Unauthenticated(NearkinError):
    """The server wants a token, and none or a wrong one was sent."""

    default_reason = "UNAUTHENTICATED"


class PermissionDenied(NearkinError):
    """The caller may not do this."""

    default_reason = "PERMISSION_DENIED"


class Overloaded(NearkinError):
    """The server has no room for the call now."""

    default_reason = "OVERLOADED"


class Unavailable(NearkinError):
    """The server, or its rating store, cannot be reached."""

    default_reason = "UNAVAILABLE"


class DeadlineExceeded(NearkinError, TimeoutError):
    """No answer came in time."""

    default_reason = "DEADLINE_EXCEEDED"


def quoted(text: str) -> str:
    """Users' text for an error message: quoted, with control characters escaped, and cut short."""
    return repr(text[:_QUOTE_LENGTH]) + ("…" if len(text) > _QUOTE_LENGTH else "")


def listed(names: Sequence[str], most: int = 12) -> str:
    """Users' names for an error message. A long list is cut to its first `most`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest
