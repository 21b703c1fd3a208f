"""Headers: those that are checked here, those passed on to a server, and those of replies."""

import functools
from collections.abc import Collection, Iterable, Mapping

from aiohttp import web

from nearkin.addresses import Address
from nearkin.errors import InvalidInput, PermissionDenied, quoted
from nearkin.gateway.limits import MAX_HEADER_BYTES
from nearkin.transport.rpcs import REVISION_KEY, Metadata

JSON = "application/json"

_OF_REPLIES = {
    "cache-control": "no-store",
    "content-type": JSON,
    "server": "nearkin",
    "x-content-type-options": "nosniff",
}
_FORWARDED = ("authorization", REVISION_KEY, "traceparent", "tracestate")
_MAX_LENGTH = 1_024  # all of them together stay under gRPC's limit on metadata


def respond(body: bytes, status: int = 200, headers: Mapping[str, str] = {}) -> web.Response:
    return web.Response(body=body, status=status, headers={**_OF_REPLIES, **headers})


def check_size(lines: Iterable[tuple[bytes, bytes]]) -> None:
    if sum(len(name) + len(value) for name, value in lines) > MAX_HEADER_BYTES:
        limit = f"{MAX_HEADER_BYTES // 2**10} KiB"
        raise InvalidInput(f"headers may have at most {limit} in all", reason="HEADERS_TOO_LARGE")


def forwarded(headers: Mapping[str, str]) -> Metadata:
    """The call's gRPC metadata. The gateway adds no token of its own."""
    metadata = tuple([(name, headers[name]) for name in _FORWARDED if name in headers])
    for name, value in metadata:
        if not (value.isascii() and value.isprintable() and len(value) <= _MAX_LENGTH):
            raise InvalidInput(
                f"the header {name} must be at most {_MAX_LENGTH:,} characters of ASCII",
                reason="BAD_HEADER",
            )
    return metadata


class Guard:
    """Keeps other sites' pages from calling the gateway through a visitor's browser."""

    def __init__(self, own_host: str, allowed_hosts: Collection[str]) -> None:
        self._names = {_parsed(host)[0] for host in ("localhost", own_host, *allowed_hosts)}
        self._public = {host.lower() for host in allowed_hosts}  # a proxy may rewrite Host

    def check_host(self, headers: Mapping[str, str]) -> None:
        """Against DNS rebinding: a site can point its own name here, but not an IP address."""
        name, is_ip = _parsed(headers.get("host", "localhost"))
        if not (is_ip or name in self._names):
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
            own = not origin or origin.partition("://")[2] in {headers.get("host"), *self._public}
        if not own:
            raise PermissionDenied(
                "other sites' pages may not call this; behind a proxy, give --allow-host the name "
                "and any port that browsers use",
                reason="CROSS_ORIGIN",
            )


@functools.lru_cache(16)
def _parsed(host: str) -> tuple[str, bool]:
    """A Host header without its port, and whether that is an IP address."""
    name, _, port = host.rpartition(":")
    name = (name if name and port.isdecimal() else host).strip("[]").lower()
    return name, Address(name, 0).ip is not None
