"""A request's headers: those that are checked here, and those that are passed on to a server."""

from collections.abc import Collection, Mapping

from nearkin.addresses import Address
from nearkin.errors import InvalidInput, PermissionDenied, quoted
from nearkin.transport.remote import Metadata
from nearkin.transport.rpcs import REVISION_KEY

_FORWARDED = ("authorization", REVISION_KEY, "traceparent", "tracestate")
_MAX_LENGTH = 1_024  # all of them together stay under gRPC's limit on metadata


def forwarded(headers: Mapping[str, str]) -> Metadata:
    """The call's gRPC metadata. The gateway adds no token of its own."""
    metadata = tuple((name, headers[name]) for name in _FORWARDED if name in headers)
    for name, value in metadata:
        if not (value.isascii() and value.isprintable() and len(value) <= _MAX_LENGTH):
            raise InvalidInput(
                f"the header {name} must be at most {_MAX_LENGTH:,} characters of ASCII",
                reason="BAD_HEADER",
            )
    return metadata


class Guard:
    """Keeps other sites' pages from calling the gateway through a visitor's browser."""

    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._names = {"localhost", *map(_name, allowed_hosts)}

    def check_host(self, headers: Mapping[str, str]) -> None:
        """Against DNS rebinding: a site can point its own name here, but not an IP address."""
        name = _name(headers.get("host", "localhost"))
        if name not in self._names and Address(name, 0).ip is None:
            raise PermissionDenied(
                f"this gateway does not answer to the name {quoted(name)}; if it should, start it "
                "with --allow-host",
                reason="UNKNOWN_HOST",
            )

    def check_origin(self, headers: Mapping[str, str]) -> None:
        """Browsers say where a request comes from, in one header or the other. Programs do not."""
        if site := headers.get("sec-fetch-site"):
            own = site in ("same-origin", "none")
        else:
            origin = headers.get("origin")
            own = origin is None or origin.partition("://")[2] == headers.get("host")
        if not own:
            raise PermissionDenied("other sites' pages may not call this", reason="CROSS_ORIGIN")


def _name(host: str) -> str:
    """A Host header without its port."""
    name, _, port = host.rpartition(":")
    return (name if name and port.isdecimal() else host).strip("[]").lower()
