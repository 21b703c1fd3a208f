"""The gateway's limits, met by clients that are slow, idle or greedy."""

import json
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import psutil
import pytest

from nearkin.addresses import Address
from nearkin.gateway import limits
from nearkin.lifecycle import allow_open_files
from nearkin.limits import MAX_REQUEST_BYTES
from tests.interfaces.conftest import client_of, gateway_for
from tests.servers import eventually

CLASSIFY, BATCH = "/v1/classifier/classify", "/v1/classifier/classify-batch"
FLOWER = b'{"values": [5.1, 3.5, 1.4, 0.2]}'
JSON = {"content-type": "application/json"}
HEALTH = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"
MOST = 16


@pytest.fixture(scope="module")
def strict(iris_server, films_server):
    """A gateway with little patience, and room for few connections."""
    options = ["--transfer-timeout", 0.7, "--max-connections", MOST, "--metrics", "127.0.0.1:0"]
    with gateway_for(iris_server.address, films_server.address, *options) as server:
        yield server
        assert '"level": "error"' not in server.log


@pytest.fixture
def connect():
    def connect(gateway, sent=b""):
        address = Address.parse(gateway.address)
        connection = cleanup.enter_context(socket.create_connection(address, timeout=60))
        connection.sendall(sent)
        return connection

    with ExitStack() as cleanup:
        yield connect


def post(path, length, body=b""):
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json"
    return f"{head}\r\ncontent-length: {length}".encode() + b"\r\n\r\n" + body


def outcome(connection):
    """The next response's status, with its reason if it is an error."""
    response = HTTPResponse(connection)
    response.begin()
    body = json.loads(response.read())
    return (response.status, body["error"]["reason"]) if "error" in body else response.status


def figure(gateway, name):
    lines = (line.rpartition(" ") for line in gateway.metrics().splitlines())
    return next((float(value) for key, _, value in lines if key == f"nearkin_gateway_{name}"), 0)


def memory(gateway):
    return psutil.Process(gateway.process.pid).memory_info().rss


def test_headers_are_limited(gateway, connect):
    def with_headers(lines):
        return connect(gateway, HEALTH[:-2] + lines + b"\r\n")

    cookie = b"cookie: " + b"x" * 15_000 + b"\r\n"
    assert outcome(with_headers(cookie * 2)) == 200
    assert outcome(with_headers(cookie * 3)) == (431, "HEADERS_TOO_LARGE")
    for lines in b"cookie: " + b"x" * 17_000 + b"\r\n", b"a: b\r\n" * 101:
        assert b" 400 " in with_headers(lines).recv(100)


def test_unfinished_headers_take_bounded_memory(gateway, http, connect):
    start = HEALTH[:-2] + (b"cookie: " + b"x" * 15_000 + b"\r\n") * 90
    for _ in range(110):
        with suppress(ConnectionError):
            connect(gateway, start)
    eventually(lambda: figure(gateway, 'dropped_connections_total{cause="memory"}'))
    assert http.get("/readyz").status_code == 200
    assert figure(gateway, "held_bytes") < 2.1 * limits.MAX_HELD_BYTES


@pytest.mark.parametrize(
    "start",
    [
        b"GET /",
        b"GET / HTTP/1.1\r\ncookie: ",
        b"POST / HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n0\r\nlate: ",
    ],
)
def test_an_endless_line_is_cut_off(gateway, connect, start):
    with pytest.raises(ConnectionError):
        connect(gateway, start + b"x" * 50_000_000)


def test_stalled_uploads_take_bounded_memory_and_small_calls_pass(gateway, http, connect):
    eventually(lambda: figure(gateway, "held_bytes") == 0)
    before, upload = memory(gateway), post(BATCH, MAX_REQUEST_BYTES, b" " * 8 * 2**20)
    uploads = [connect(gateway, upload) for _ in range(60)]
    assert outcome(uploads[-1]) == (429, "OVERLOADED")
    assert memory(gateway) - before < 2 * limits.MAX_HELD_BYTES
    assert http.post(CLASSIFY, content=FLOWER, headers=JSON).status_code == 200
    for each in uploads:
        each.close()
    eventually(lambda: figure(gateway, "held_bytes") == 0)
    assert http.post(CLASSIFY, content=FLOWER.ljust(2**20), headers=JSON).status_code == 200


@pytest.mark.parametrize("entry", [b"{}", b"1"])
def test_a_body_of_too_many_objects_is_refused(http, entry):
    body = b'{"item_ids": [' + b",".join([entry] * (limits.MAX_OBJECTS + 1)) + b"]}"
    assert http.post("/v1/recommender/get-items", content=body, headers=JSON).status_code == 413


def test_a_slow_body_is_refused(strict, connect):
    assert outcome(connect(strict, post(CLASSIFY, 100, b"{"))) == (408, "TOO_SLOW")


def test_replies_that_are_not_taken_are_let_go(strict, connect):
    connect(strict, b"GET /openapi.json HTTP/1.1\r\nhost: localhost\r\n\r\n" * 300)
    eventually(lambda: figure(strict, 'dropped_connections_total{cause="unread"}'))
    eventually(lambda: figure(strict, "held_bytes") == 0)


def test_idle_connections_lock_nobody_out(gateway, connect):
    count = min(limits.MAX_CONNECTIONS + 100, allow_open_files() - 100)
    for _ in range(count):
        connect(gateway)
    with client_of(gateway) as http:
        assert http.get("/readyz").status_code == 200
        assert http.post(CLASSIFY, content=FLOWER, headers=JSON).status_code == 200
    assert figure(gateway, "connections") <= limits.MAX_CONNECTIONS


def test_health_answers_while_calls_wait_for_a_frozen_server(strict, iris_server, connect):
    call = post(CLASSIFY, len(FLOWER), FLOWER)
    processes = [psutil.Process(iris_server.process.pid), *iris_server.workers()]
    for process in processes:
        process.suspend()
    try:
        waiting = [connect(strict, call) for _ in range(MOST * 3 // 4)]
        assert outcome(connect(strict, HEALTH)) == 200  # by now it has read them
        for _ in range(MOST):
            assert outcome(connect(strict, call)) == (429, "OVERLOADED")
        assert outcome(connect(strict, HEALTH)) == 200
    finally:
        for process in processes:
            process.resume()
    assert {outcome(each) for each in waiting} == {200}
