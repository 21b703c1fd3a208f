"""The gateway's routes, as an aiohttp application."""

import asyncio
import functools
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from google.protobuf.message import Message

from nearkin.errors import InvalidInput
from nearkin.gateway import openapi, replies, requests
from nearkin.gateway.connections import Connection, Connections
from nearkin.gateway.errors import error_response
from nearkin.gateway.headers import JSON, Guard, check_size, forwarded, respond
from nearkin.gateway.limits import MAX_HEADER_BYTES, SMALL_BYTES
from nearkin.gateway.protos import ROUTES, Route
from nearkin.gateway.readiness import Readiness
from nearkin.limits import MAX_REQUEST_BYTES
from nearkin.transport.stubs import AsyncStub

Result = TypeVar("Result")

_AHEAD_BYTES = MAX_HEADER_BYTES + SMALL_BYTES  # that a client may have sent beside a body
_PAGE = Path(__file__).with_name("page")
_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_POLICY = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"


class Gateway:
    def __init__(
        self, stubs: Mapping[str, AsyncStub], guard: Guard, connections: Connections
    ) -> None:
        self._stubs, self._guard, self._connections = stubs, guard, connections
        self._large = ThreadPoolExecutor(1, "large bodies")

    def application(self, readiness: Readiness, prefix: str) -> web.Application:
        """Every route answers at the root, and under `prefix` for a proxy that leaves it on."""
        routes = [
            web.route(method, route.path, functools.partial(self._call, route))
            for route in ROUTES
            for method in route.methods
        ]
        routes.append(web.get("/readyz", readiness.respond))
        routes += [web.get(path, _file(*content)) for path, content in _files().items()]
        if prefix:
            routes += [web.route(each.method, prefix + each.path, each.handler) for each in routes]
            routes.append(web.get(prefix, _add_slash))
        app = web.Application(middlewares=[self._every_request])
        app.add_routes(routes)
        return app

    @web.middleware
    async def _every_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        start, connection = perf_counter(), self._connections.open.get(request.transport)
        if connection is None:  # the client has left
            return web.Response()
        try:
            if connection.held > MAX_HEADER_BYTES:
                check_size(request.raw_headers)
            self._guard.check_host(request.headers)
            response = await handler(request)
        except Exception as error:
            response = error_response(request, error)
        if not request.content.is_eof():
            response.force_close()
            connection.discard()
        elif request.transport and connection.held - request.content.total_bytes > _AHEAD_BYTES:
            response.force_close()  # what it has sent ahead stays on its account until then
        else:
            connection.hold(0)
        resource = request.match_info.route.resource
        route = resource.canonical if resource else "other"
        self._connections.metrics.answered(route, response.status, perf_counter() - start)
        return response

    async def _call(self, route: Route, request: web.Request) -> web.Response:
        connection, kind = self._connections.open[request.transport], route.rpc.request
        self._guard.check_origin(request.headers)
        metadata = forwarded(request.headers)
        read: Callable[[type[Message], bytes], Message]
        if request.method == "POST":
            read, given = requests.from_json, await self._body(request, connection)
        else:
            read, given = requests.from_query, request.rel_url.raw_query_string.encode()
        connection.begin_call()
        try:
            message = await self._convert(len(given), read, kind, given)
            reply = await self._stubs[route.service].send(message, metadata)
            if route.rpc.writes:  # it has been made, so its small reply must not be refused
                return respond(replies.to_json(reply))
            connection.check_room(size := reply.ByteSize())
            connection.hold(connection.held + size)
            body = await self._convert(size, replies.to_json, reply)
            connection.hold(connection.held - size)
            connection.check_room(len(body))
            return respond(body)
        finally:
            connection.end_call()

    async def _body(self, request: web.Request, connection: Connection) -> bytes:
        if request.rel_url.raw_query_string:
            raise InvalidInput("a POST takes its fields in the body alone", reason="MALFORMED")
        _check_length(request.content_length or 0)
        body = request.content.read_nowait()
        if not request.content.at_eof():
            body = await self._rest(request, connection, bytearray(body))
        if body and request.content_type != JSON:
            raise InvalidInput(f"send the body with 'Content-Type: {JSON}'", reason="NOT_JSON")
        return body

    async def _rest(self, request: web.Request, connection: Connection, body: bytearray) -> bytes:
        seconds = self._connections.transfer_seconds
        try:
            async with asyncio.timeout(seconds):
                async for chunk in request.content.iter_any():
                    body += chunk
                    _check_length(len(body))
                    connection.check_room(len(body))
        except TimeoutError:
            raise InvalidInput(f"a body must arrive in {seconds:g} s", reason="TOO_SLOW") from None
        return bytes(body)

    async def _convert(self, size: int, convert: Callable[..., Result], *given: Any) -> Result:
        """Large bodies take turns on a thread, which bounds their memory and lets others pass."""
        if size <= SMALL_BYTES:
            return convert(*given)
        return await asyncio.get_running_loop().run_in_executor(self._large, convert, *given)


def _check_length(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        limit = f"{MAX_REQUEST_BYTES // 2**20} MiB"
        raise InvalidInput(f"a body may have at most {limit}; split the batch", reason="TOO_LARGE")


def _files() -> dict[str, tuple[bytes, str]]:
    """What never changes, with its media type, by its path."""
    files = {
        "/healthz": (b'{"status":"ok"}', JSON),
        "/openapi.json": (msgspec.json.encode(openapi.document()), JSON),
    }
    for file in _PAGE.rglob("*"):
        if media_type := _MEDIA_TYPES.get(file.suffix):
            name = file.relative_to(_PAGE).as_posix()
            files["/" if name == "index.html" else f"/page/{name}"] = file.read_bytes(), media_type
    return files


def _file(content: bytes, media_type: str) -> Handler:
    async def send(request: web.Request) -> web.Response:
        return respond(
            content, 200, {"content-type": media_type, "content-security-policy": _POLICY}
        )

    return send


async def _add_slash(request: web.Request) -> web.Response:
    """The page's links are relative."""
    return respond(b"", 308, {"location": f"{request.rel_url.raw_path}/"})
