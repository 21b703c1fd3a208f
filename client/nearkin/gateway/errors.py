"""Errors as HTTP responses."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from nearkin.errors import InvalidInput, NearkinError, NotFound, quoted
from nearkin.transport.status import code_of

JSON = "application/json"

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
_BY_REASON = {"WRONG_METHOD": 405, "TOO_LARGE": 413, "NOT_JSON": 415, "WRONG_SERVER": 502}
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


async def error_response(request: Request, error: Exception) -> Response:
    """The response to any exception that a request raised."""
    match error:
        case NearkinError():
            return _response(error)
        case ClientDisconnect():
            return _response(InvalidInput("the body broke off", reason="MALFORMED"))
        case HTTPException(status_code=404):
            message = f"there is no route {quoted(request.scope['path'])}; /openapi.json lists them"
            return _response(NotFound(message, reason="NO_ROUTE"))
        case HTTPException(status_code=405, headers={"Allow": allowed}):
            response = _response(InvalidInput(f"this route takes {allowed}", reason="WRONG_METHOD"))
            response.headers["allow"] = allowed
            return response
    return _response(NearkinError("the gateway failed; see its log"))


def _response(error: NearkinError) -> Response:
    code = code_of(error).name
    status = _BY_REASON.get(error.reason) or _BY_CODE.get(code, 500)
    body = Failure(Error(code, error.reason, str(error), error.metadata))
    return Response(msgspec.json.encode(body), status, _HEADERS.get(status), JSON)
