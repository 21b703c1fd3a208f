"""The limits on connections, headers and messages in flight. Health must outlast them all."""

import socket
import struct
from contextlib import ExitStack, suppress

import psutil
import pytest

from nearkin import Classifier, limits
from nearkin.addresses import Address
from nearkin.v1.classifier_pb2 import ClassifyBatchRequest, ClassifyRequest
from tests.load import RPCS, channel, outcome
from tests.servers import eventually, serve

HEALTH = "/grpc.health.v1.Health/Check"
CLASSIFY, BATCH = RPCS[ClassifyRequest].path, RPCS[ClassifyBatchRequest].path
SETOSA = [5.1, 3.5, 1.4, 0.2]
DATA, HEADERS, RESET, SETTINGS, WINDOW = 0, 1, 3, 4, 8


class Connection:
    """Just enough HTTP/2 to leave a call unfinished, which no gRPC client will do."""

    def __init__(self, address, window=65_535):
        self.socket = socket.create_connection(Address.parse(address), timeout=60)
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send(SETTINGS, 0, struct.pack(">HI", 4, window))
        self.send(SETTINGS, 0, b"", flags=1)
        self._received, self._stream = self.socket.makefile("rb"), -1

    def send(self, kind, stream, payload, flags=0):
        head = len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream)
        self.socket.sendall(head + payload)

    def begin(self, path, size, sent=b""):
        """Announce a request of `size` bytes, and send some of them."""
        fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "x"}
        fields |= {"content-type": "application/grpc", "te": "trailers"}
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in fields.items())
        self._stream += 2
        self.send(HEADERS, self._stream, block.encode(), flags=4)
        self.send(DATA, self._stream, struct.pack(">BI", 0, size) + sent, flags=size == len(sent))
        return self._stream

    def frames(self):
        while head := self._received.read(9):
            kind, flags, stream = struct.unpack(">BBI", head[3:])
            yield kind, flags, stream, self._received.read(int.from_bytes(head[:3]))

    def ended(self, count):
        """The next `count` streams that the server ends."""
        streams = set()
        for kind, flags, stream, _ in self.frames():
            if kind == RESET or (kind == HEADERS and flags & 1):
                streams.add(stream)
            if len(streams) == count:
                return streams
        raise AssertionError("the connection was closed")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._received.close()
        self.socket.close()


def answers(server):
    with channel(server.address) as connection, Classifier(server.address) as iris:
        assert outcome(connection.unary_unary(HEALTH), b"")[0] == "OK"
        return iris.classify(SETOSA).label == iris.classify_batch([SETOSA]).labels[0] == "setosa"


@pytest.fixture(scope="module")
def strict_server(iris_model):
    """Its time limits are short, and it starts as if `ulimit -n` were 64."""
    patch = """
import resource
from nearkin import limits
limits.HANDSHAKE_SECONDS, limits.UPLOAD_SECONDS, limits.MAX_CONNECTIONS = 1, 1, 100
resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
"""
    with serve("classifier", iris_model, patch=patch) as server:
        yield server


@pytest.mark.parametrize(("path", "kept"), [(CLASSIFY, 32), (BATCH, 32), (HEALTH, 8)])
def test_stalled_uploads_hold_no_pool_and_only_a_few_are_kept(iris_server, path, kept):
    process = psutil.Process(iris_server.process.pid)
    with Connection(iris_server.address) as connection:
        for _ in range(200):
            connection.begin(path, 2**20, b"x")
        assert answers(iris_server)
        connection.ended(200 - kept)
        eventually(lambda: process.num_threads() < 100)
        assert answers(iris_server)


def test_a_request_that_is_not_sent_or_a_reply_that_is_not_read_times_out(strict_server):
    rows = ClassifyBatchRequest(row_count=100, numbers=SETOSA * 100, k=50, explain=True)
    rows = rows.SerializeToString()
    with Connection(strict_server.address, window=0) as connection:
        streams = {connection.begin(CLASSIFY, 100), connection.begin(BATCH, len(rows), rows)}
        assert connection.ended(2) == streams


def test_health_watchers_that_read_nothing_hold_up_nobody(iris_server):
    with Connection(iris_server.address, window=0) as connection:
        for _ in range(20):
            connection.begin(HEALTH.replace("Check", "Watch"), 0)
        assert answers(iris_server)


def test_a_request_over_the_limit_is_refused_before_it_arrives(iris_server):
    with Connection(iris_server.address) as connection:
        connection.socket.settimeout(limits.UPLOAD_SECONDS / 2)
        assert {connection.begin(BATCH, 2**30, b"x")} == connection.ended(1)


def test_headers_are_limited(iris_server):
    with channel(iris_server.address) as connection:
        for size, status in (-1_000, "OK"), (1, "RESOURCE_EXHAUSTED"):
            metadata = [("note", "x" * (limits.MAX_HEADER_BYTES + size))]
            assert outcome(connection.unary_unary(HEALTH), b"", metadata=metadata)[0] == status


def test_connections_are_limited_and_silent_ones_are_closed(strict_server):
    def is_taken(stack):
        with suppress(ConnectionError):
            return bool(next(stack.enter_context(Connection(strict_server.address)).frames(), None))
        return False

    with ExitStack() as stack:
        assert all(is_taken(stack) for _ in range(90))
        assert answers(strict_server)
        assert sum(is_taken(stack) for _ in range(20)) <= 10
    eventually(lambda: len(psutil.Process(strict_server.process.pid).net_connections()) == 1)
    with socket.create_connection(Address.parse(strict_server.address), timeout=8) as silent:
        assert silent.recv(1000)  # it is taken: these are the server's settings
        while silent.recv(1000):
            pass
    assert answers(strict_server)
