"""Who may call: bearer tokens, and the check that a server is not left open."""

import hmac
from enum import IntEnum

from nearkin.addresses import Address
from nearkin.errors import InvalidInput, PermissionDenied, Unauthenticated
from nearkin.transport.remote import checked_token
from nearkin.transport.rpcs import Rpc
from nearkin_common.serving import public
from nearkin_common.serving.certificates import Certificates
from nearkin_common.serving.metrics import NoMetrics
from nearkin_common.serving.options import ServerOptions


class Role(IntEnum):
    """What a token may do. Each role may do all that the ones before it may."""

    PUBLIC = 0
    READ = 1
    FULL = 2


def least_role(rpc: Rpc) -> Role:
    if rpc.writes or rpc.name in public.FULL_TOKEN_RPCS:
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
                raise PermissionDenied("this needs the full token", reason="READ_ONLY")
        raise Unauthenticated("the token is not one of this server's", reason="TOKEN_WRONG")


def check_access(address: Address, options: ServerOptions) -> None:
    """Refuse settings that do not work, or that expose the service without authentication."""
    Certificates.of(options, NoMetrics())
    guarded = Tokens(options).required or options.tls_client_ca
    if not (guarded or address.is_loopback or options.allow_unauthenticated):
        raise InvalidInput(
            f"anyone who can reach {address} could call this server; set NEARKIN_TOKEN, require "
            "client certificates with --tls-client-ca, or say --allow-unauthenticated",
            reason="OPEN_TO_NETWORK",
        )
