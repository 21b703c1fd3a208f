"""Network addresses, written HOST:PORT."""

import ipaddress
import os
from collections.abc import Sequence
from typing import NamedTuple, Self

from nearkin.errors import InvalidInput, quoted

DEFAULT_ADDRESSES = {
    "classifier": "127.0.0.1:50051",
    "recommender": "127.0.0.1:50052",
    "gateway": "127.0.0.1:8080",
}


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        host, _, port = text.strip().rpartition(":")
        if not (
            host and "/" not in host and port.isdecimal() and len(port) < 6 and int(port) < 2**16
        ):
            raise InvalidInput(
                f"{quoted(text)} is not an address; write HOST:PORT, as in 127.0.0.1:50051",
                reason="BAD_ADDRESS",
            )
        return cls(host.strip("[]"), int(port))

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        """The host as an IP address, or None where it is a name."""
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        return self.ip.is_loopback if self.ip else self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_replicas(given: str | Sequence[str]) -> list[Address]:
    """One address or several, as a list or with commas between."""
    texts = given.split(",") if isinstance(given, str) else given
    return [Address.parse(text.removeprefix("dns:///")) for text in texts]


def address_of(service: str) -> str:
    """Where clients look for the "classifier" or the "recommender" unless told otherwise."""
    return os.environ.get(f"NEARKIN_{service.upper()}") or DEFAULT_ADDRESSES[service]
