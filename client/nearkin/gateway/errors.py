"""Errors as HTTP responses."""

from typing import Annotated

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from msgspec import Meta, Struct

from nearkin.errors import InvalidInput, NearkinError, NotFound, quoted
from nearkin.gateway.headers import respond
from nearkin.logs import log
from nearkin.transport.status import code_of

_BY_CODE = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_BY_REASON = {
    "WRONG_METHOD": 405,
    "TOO_SLOW": 408,
    "TOO_LARGE": 413,
    "NOT_JSON": 415,
    "HEADERS_TOO_LARGE": 431,
    "WRONG_SERVER": 502,
}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}

STATUSES = sorted({*_BY_CODE.values(), *_BY_REASON.values(), 500})


class Error(Struct):
    """Why a call failed."""

    status: Annotated[str, Meta(description="The gRPC status code, such as NOT_FOUND.")]
    reason: Annotated[str, Meta(description="A stable name for the cause.")]
    message: Annotated[str, Meta(description="The cause, for people.")]
    metadata: Annotated[dict[str, str], Meta(description="Facts about it, such as `max_rows`.")]


class Failure(Struct):
    """The body of every response but a 200."""

    error: Error


def error_response(request: web.Request, failure: Exception) -> web.Response:
    """The response to any exception that a request raised."""
    error = _explained(request, failure)
    code = code_of(error).name
    status = _BY_REASON.get(error.reason) or _BY_CODE.get(code, 500)
    headers = {"allow": error.metadata["allow"]} if status == 405 else _HEADERS.get(status, {})
    body = Failure(Error(code, error.reason, str(error), error.metadata))
    return respond(msgspec.json.encode(body), status, headers)


def _explained(request: web.Request, failure: Exception) -> NearkinError:
    match failure:
        case NearkinError():
            return failure
        case ConnectionError() | web.RequestPayloadError() | HttpProcessingError():
            return InvalidInput("the body broke off", reason="MALFORMED")
        case web.HTTPNotFound():
            message = f"there is no route {quoted(request.path)}; openapi.json lists them"
            return NotFound(message, reason="NO_ROUTE")
        case web.HTTPMethodNotAllowed():
            allowed = ", ".join(sorted(failure.allowed_methods))
            return InvalidInput(f"this route takes {allowed}", reason="WRONG_METHOD", allow=allowed)
    log.exception("a request failed")
    return NearkinError("the gateway failed; see its log")
