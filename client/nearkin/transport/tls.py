"""TLS settings, and the files that they name."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from nearkin.errors import InvalidInput, quoted

File = str | Path | None

_SWITCH = "NEARKIN_TLS"
_ON, _OFF = ("1", "on", "true", "yes", "t", "y"), ("", "0", "off", "false", "no", "f", "n")
_CLIENT_VARIABLES = [
    f"{_SWITCH}_{name}" for name in ("CA", "CLIENT_CERT", "CLIENT_KEY", "SERVER_NAME")
]
_SERVER_VARIABLES = [f"{_SWITCH}_{name}" for name in ("CERT", "KEY", "CLIENT_CA")]
_HUNG_UP = ("Socket closed", "Connection reset", "Broken pipe")


@dataclass(frozen=True)
class Tls:
    """How to reach a server over TLS. Files are in PEM format."""

    ca: File = None  # the authorities to trust; by default the public ones
    cert: File = None  # the client's certificate, for mutual TLS
    key: File = None  # and its private key
    server_name: str | None = None  # the name in the server's certificate, if not the address's

    @classmethod
    def of(cls, given: "Tls | bool | None") -> "Tls | None":
        """What a client's argument `tls` asks for."""
        if given is None:
            return cls.from_environment()
        if isinstance(given, Tls):
            return given
        if given not in (True, False):
            raise InvalidInput("tls is True, False or a Tls, as in Tls(ca='ca.pem')")
        return cls() if given else None

    @classmethod
    def from_environment(cls) -> Self | None:
        values = [os.environ.get(name) or None for name in _CLIENT_VARIABLES]
        return cls(*values) if is_wanted() or any(values) else None

    def read(self) -> "PemFiles":
        return PemFiles.read(self.ca, self.key, self.cert)


def is_wanted() -> bool:
    """Whether NEARKIN_TLS is on. A slip in its value, or in a like name, never means plain text."""
    value = os.environ.get(_SWITCH, "").strip().lower()
    if value not in _ON + _OFF:
        raise InvalidInput(f"{_SWITCH} must be on or off, not {quoted(value)}")
    given = {name for name in os.environ if name.startswith((_SWITCH, "NEARKIN_SSL"))}
    unknown = given - {_SWITCH, *_CLIENT_VARIABLES, *_SERVER_VARIABLES}
    if unknown and not any(map(os.environ.get, given - unknown)):
        known = ", ".join([_SWITCH, *_CLIENT_VARIABLES, *_SERVER_VARIABLES])
        raise InvalidInput(f"there is no variable {min(unknown)}; those for TLS are {known}")
    return value in _ON


class PemFiles(NamedTuple):
    """The contents of one side's files, in the order that gRPC takes them."""

    ca: bytes | None
    key: bytes | None
    cert: bytes | None

    @classmethod
    def read(cls, ca: File, key: File, cert: File) -> Self:
        return cls(*(read_pem(path) if path else None for path in (ca, key, cert)))

    @staticmethod
    def check(ca: File, key: File, cert: File) -> None:
        """Name a file that is wrong. gRPC would only fail to listen or to connect."""
        import ssl

        if bool(cert) != bool(key):
            raise InvalidInput("mutual TLS needs both the client's certificate and its key")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            if ca:
                context.load_verify_locations(ca)
        except OSError as error:
            raise InvalidInput(f"{ca} holds no certificate of an authority") from error
        try:
            if cert:
                context.load_cert_chain(cert, key, password="")
        except OSError as error:
            raise InvalidInput(
                f"{key} is not the unencrypted key of the certificate {cert}"
            ) from error


def read_pem(path: str | Path) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from error
    if b"-----BEGIN " not in content:
        raise InvalidInput(f"{path} is not a PEM file")
    return content


def failure_cause(text: str, tls: Tls | None) -> str | None:
    """What gRPC's account of a failed connection says of TLS, if anything, and the way on."""
    verdict = text.partition("CERTIFICATE_VERIFY_FAILED: ")[2].removesuffix(": OK")
    if "expired" in verdict:
        return "its certificate has expired"
    if "not yet valid" in verdict:
        return "its certificate is not yet valid; check the clocks"
    if tls and verdict:
        trusted = f"an authority in {tls.ca}" if tls.ca else "a public authority"
        return f"its certificate is not from {trusted} ({verdict}); set NEARKIN_TLS_CA to its own"
    if "Hostname Verification" in text:
        return "its certificate is for another name; use that, or set NEARKIN_TLS_SERVER_NAME"
    if "WRONG_VERSION_NUMBER" in text:
        return "it does not use TLS; give it a certificate, or unset the NEARKIN_TLS variables"
    # A server does not say why it refuses a client.
    if "failed to connect" in text and any(each in text for each in _HUNG_UP):
        if not tls:
            return (
                "it hung up, as a server that uses TLS does; set NEARKIN_TLS=on or NEARKIN_TLS_CA"
            )
        if not tls.cert:
            return (
                "it hung up, as a server that requires a client certificate does; set "
                "NEARKIN_TLS_CLIENT_CERT and NEARKIN_TLS_CLIENT_KEY"
            )
        return (
            f"it hung up, as a server does if the client certificate {tls.cert} has expired, or is "
            "not from the authority that it trusts"
        )
    return None
