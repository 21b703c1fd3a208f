"""Who may call: bearer tokens and TLS."""

import hmac
import ssl
from enum import IntEnum

import grpc

from nearkin.addresses import Address
from nearkin.errors import InvalidInput, PermissionDenied, Unauthenticated
from nearkin.transport.channel import read_pem
from nearkin.transport.remote import checked_token
from nearkin.transport.rpcs import Rpc
from nearkin_common.serving import public
from nearkin_common.serving.options import ServerOptions


class Role(IntEnum):
    """What a token may do. Each role may do all that the ones before it may."""

    PUBLIC = 0
    READ = 1
    FULL = 2


def least_role(rpc: Rpc) -> Role:
    if rpc.writes or rpc.name == "list_examples":
        return Role.FULL
    return Role.PUBLIC if rpc.name in public.OPEN_RPCS else Role.READ


class Tokens:
    def __init__(self, options: ServerOptions) -> None:
        given = zip(Role, (options.public_token, options.read_token, options.token), strict=True)
        self._tokens = {
            role: checked_token(token).encode() for role, token in given if token is not None
        }
        if len(set(self._tokens.values())) < len(self._tokens):
            raise InvalidInput("the full, the read-only and the public token must all differ")
        self.required = bool(self._tokens)

    def admit(self, authorization: str, least: Role) -> Role:
        """The role of a call with this authorization header, which must be `least` or more."""
        scheme, _, text = authorization.partition(" ")
        sent = text.strip().encode(errors="replace")
        if scheme.lower() != "bearer" or not sent:
            raise Unauthenticated(
                "this server needs a token: set NEARKIN_TOKEN, or send the metadata "
                "'authorization: Bearer TOKEN'",
                reason="TOKEN_MISSING",
            )
        for role, token in self._tokens.items():
            if hmac.compare_digest(sent, token):
                if role >= least:
                    return role
                if role is Role.PUBLIC:
                    raise public.refusal("write, list users or histories, or ask for many users")
                raise PermissionDenied(
                    "this token may not write, or list examples", reason="READ_ONLY"
                )
        raise Unauthenticated("the token is not one of this server's", reason="TOKEN_WRONG")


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
