"""The gateway as an ASGI application."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from pathlib import Path

import grpc
import msgspec
from google.protobuf.message import Message
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route as Endpoint

from nearkin.errors import InvalidInput, NearkinError
from nearkin.gateway import bodies, openapi
from nearkin.gateway.errors import JSON, error_response
from nearkin.gateway.headers import Guard, forwarded
from nearkin.gateway.protos import ROUTES, Route
from nearkin.limits import MAX_REQUEST_BYTES
from nearkin.transport.remote import Stub

Handler = Callable[[Request], Awaitable[Response]]

_PAGE = Path(__file__).with_name("page")
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_REPLY_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_FILE_HEADERS = _REPLY_HEADERS | {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"
}


def create_app(stubs: Mapping[str, Stub], allowed_hosts: Collection[str]) -> Starlette:
    guard = Guard(allowed_hosts)
    endpoints = [
        Endpoint(route.path, _call(route, stubs[route.service], guard), methods=route.methods)
        for route in ROUTES
    ]
    fixed = {
        "/healthz": (b'{"status":"ok"}', JSON),
        "/openapi.json": (msgspec.json.encode(openapi.document()), JSON),
    }
    for file in _PAGE.rglob("*"):
        if media_type := _MEDIA_TYPES.get(file.suffix):
            name = file.relative_to(_PAGE).as_posix()
            path = "/" if name == "index.html" else f"/page/{name}"
            fixed[path] = file.read_bytes(), media_type
    endpoints += [Endpoint(path, _file(*content, guard)) for path, content in fixed.items()]
    handled = NearkinError, ClientDisconnect, 404, 405, 500
    app = Starlette(routes=endpoints, exception_handlers=dict.fromkeys(handled, error_response))
    app.router.redirect_slashes = False
    return app


def _call(route: Route, stub: Stub, guard: Guard) -> Handler:
    async def call(request: Request) -> Response:
        headers = dict(request.headers.items())
        guard.check_host(headers)
        guard.check_origin(headers)
        message = await _read(route.rpc.request, request, headers)
        try:
            reply = await stub.call(message, forwarded(headers))
        except grpc.RpcError as failure:
            raise stub.error(failure) from None
        return Response(bodies.to_json(reply), 200, _REPLY_HEADERS, JSON)

    return call


def _file(content: bytes, media_type: str, guard: Guard) -> Handler:
    async def send(request: Request) -> Response:
        guard.check_host(request.headers)
        return Response(content, 200, _FILE_HEADERS, media_type)

    return send


async def _read(kind: type[Message], request: Request, headers: Mapping[str, str]) -> Message:
    if request.method != "POST":
        query = request.query_params
        if len(query.multi_items()) > len(query):
            raise InvalidInput("a query parameter is given twice", reason="MALFORMED")
        return bodies.from_query(kind, dict(query))
    if request.scope["query_string"]:
        raise InvalidInput("a POST takes its fields in the body alone", reason="MALFORMED")
    _check_size(int(headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    if body and headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise InvalidInput(f"send the body with 'Content-Type: {JSON}'", reason="NOT_JSON")
    return bodies.from_json(kind, bytes(body))


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        limit = f"{MAX_REQUEST_BYTES // 2**20} MiB"
        raise InvalidInput(f"a body may have at most {limit}; split the batch", reason="TOO_LARGE")
