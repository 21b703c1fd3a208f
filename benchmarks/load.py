"""Loads a gRPC server with varied requests, which h2load cannot, at a few microseconds a call.

It speaks just enough HTTP/2 for small unary calls to a server that it trusts.
"""

import itertools
import math
import select
import socket
import struct
import time
from contextlib import ExitStack

from nearkin.addresses import Address

DATA, HEADERS, SETTINGS, PING, WINDOW = 0, 1, 4, 6, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FRAME_BYTES = 2**14


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


class Connection(socket.socket):
    def __init__(self, address, path):
        super().__init__()
        self.connect(Address.parse(address))
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        window = struct.pack(">I", 2**30)
        preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0, b"\0\4" + window)
        self.sendall(preface + frame(WINDOW, 0, 0, window))
        fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": address}
        fields |= {"content-type": "application/grpc", "te": "trailers"}
        # The first call adds its headers to HPACK's table, and later ones refer to them there.
        first = "".join(f"@{len(k):c}{k}{len(v):c}{v}" for k, v in fields.items()).encode()
        later = bytes(0x80 | 61 + len(fields) - place for place in range(len(fields)))
        self._headers = itertools.chain([first], itertools.repeat(later))
        self._streams, self._unread, self._answered = itertools.count(1, 2), b"", set()

    def call(self, payloads):
        frames = []
        for payload in payloads:
            stream, message = next(self._streams), struct.pack(">BI", 0, len(payload)) + payload
            frames.append(frame(HEADERS, END_HEADERS, stream, next(self._headers)))
            for at in range(0, len(message), FRAME_BYTES):
                is_last = at + FRAME_BYTES >= len(message)
                frames.append(frame(DATA, END_STREAM * is_last, stream, message[at:][:FRAME_BYTES]))
        self.sendall(b"".join(frames))

    def receive(self):
        """Reads what has come, and returns how many calls it ends. A failed one has no message."""
        arrived = self.recv(2**16)
        assert arrived, "the server closed the connection"
        data, at, ended = self._unread + arrived, 0, 0
        while at + 9 <= len(data) >= (end := at + 9 + int.from_bytes(data[at : at + 3])):
            kind, flags, stream = struct.unpack_from(">BBI", data, at + 3)
            if kind == DATA:
                self._answered.add(stream)
            elif kind == HEADERS and flags & END_STREAM:
                assert stream in self._answered, f"a call failed: {data[at:end]}"
                self._answered.remove(stream)
                ended += 1
            elif kind in (SETTINGS, PING) and not flags & ACK:
                self.sendall(frame(kind, ACK, 0, data[at + 9 : end] if kind == PING else b""))
            at = end
        self._unread = data[at:]
        return ended


def answer_times(address, path, payloads, seconds, in_flight=32, connections=1, most=math.inf):
    """Sends the payloads in turn, for so long or about `most` times. Returns when each ended."""
    payloads, times, sent = itertools.cycle(payloads), [], in_flight
    with ExitStack() as stack:
        lines = [stack.enter_context(Connection(address, path)) for _ in range(connections)]
        start = time.perf_counter()
        for line in lines:
            line.call(itertools.islice(payloads, in_flight // connections))
        while len(times) < sent:
            ready = select.select(lines, [], [], 60)[0]
            assert ready, "the server does not answer"
            for line in ready:
                ended, now = line.receive(), time.perf_counter() - start
                times += [now] * ended
                if ended and now < seconds and sent < most:
                    line.call(itertools.islice(payloads, ended))
                    sent += ended
    return times
