"""Who may call: bearer tokens and TLS."""

import hmac
import ssl

import grpc

from nearkin.addresses import Address
from nearkin.errors import InvalidInput, NearkinError, PermissionDenied, Unauthenticated
from nearkin.transport.channel import read_pem
from nearkin.transport.remote import checked_token
from nearkin_common.serving.options import ServerOptions


class Tokens:
    def __init__(self, options: ServerOptions) -> None:
        self._full, self._read = (
            b"" if token is None else checked_token(token).encode()
            for token in (options.token, options.read_token)
        )
        if self._full and self._full == self._read:
            raise InvalidInput("the read-only token must differ from the full one")
        self.required = bool(self._full or self._read)

    def refusal(self, authorization: str, writes: bool) -> NearkinError | None:
        """The error for a call with this authorization header, or None if it is allowed."""
        scheme, _, token = authorization.partition(" ")
        sent = token.strip().encode(errors="replace")
        if scheme.lower() != "bearer" or not sent:
            return Unauthenticated(
                "this server needs a token: set NEARKIN_TOKEN, or send the metadata "
                "'authorization: Bearer TOKEN'",
                reason="TOKEN_MISSING",
            )
        if hmac.compare_digest(sent, self._full):
            return None
        if not hmac.compare_digest(sent, self._read):
            return Unauthenticated("the token is not one of this server's", reason="TOKEN_WRONG")
        return PermissionDenied("this token can only read", reason="READ_ONLY") if writes else None


def server_credentials(options: ServerOptions) -> grpc.ServerCredentials | None:
    cert, key, client_ca = options.tls_cert, options.tls_key, options.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise InvalidInput("TLS needs both --tls-cert and --tls-key")
    pair = read_pem(key), read_pem(cert)
    try:  # gRPC would only say that it cannot bind
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError as error:
        raise InvalidInput(f"{key} is not the unencrypted key of the certificate {cert}") from error
    return grpc.ssl_server_credentials(
        [pair], read_pem(client_ca) if client_ca else None, require_client_auth=bool(client_ca)
    )


def check_access(address: Address, options: ServerOptions) -> None:
    """Refuse settings that do not work, or that expose the service without authentication."""
    server_credentials(options)
    guarded = Tokens(options).required or options.tls_client_ca
    if not (guarded or address.is_loopback or options.allow_unauthenticated):
        raise InvalidInput(
            f"anyone who can reach {address} could call this server; set NEARKIN_TOKEN, require "
            "client certificates with --tls-client-ca, or say --allow-unauthenticated",
            reason="OPEN_TO_NETWORK",
        )
