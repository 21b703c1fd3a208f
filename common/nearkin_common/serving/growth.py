"""When a server that was not told how many workers to run starts another.

It starts with one, so it is ready soonest and smallest. A worker's Python runs on one core, so
another helps only when every worker is using a whole core and several connections wait for them.
"""

import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from nearkin_common.machine import core_count, memory_limit

LOOKS = 30  # at whether calls wait, before each decision; there are ten a second
BUSY_CORE = 0.85  # of a core, for each worker

_SPARE_CORE = 0.6
_MEMORY_SHARE = 1 / 3  # a worker's doubles while it changes version, and `up` runs two servers


class Load(NamedTuple):
    workers: int
    cores_used: float  # by all of them
    connections: int  # of the first
    bytes_each: int

    def needs_another(self, cores: int, memory: int) -> bool:
        return (
            self.workers < cores
            and BUSY_CORE * self.workers <= self.cores_used <= cores - _SPARE_CORE
            and self.connections > 1
            and (self.workers + 1) * self.bytes_each <= _MEMORY_SHARE * memory
        )


class Growth:
    """Watches the load from the first worker, which is this process."""

    def __init__(self, port: int) -> None:
        self._port, self._process = port, psutil.Process()
        self._looks = self._waits = 0
        self._since = 0.0, 0.0  # the time, and the CPU time of all workers

    def is_due(self, calls_wait: bool, others: Sequence[int]) -> bool:
        """Call it ten times a second. `others` are the other workers' process ids."""
        if not (self._looks or calls_wait):
            return False
        if not self._looks:
            self._since = time.monotonic(), _cpu_seconds(others)
        self._looks, self._waits = self._looks + 1, self._waits + calls_wait
        if self._looks < LOOKS:
            return False
        mostly, self._looks, self._waits = self._waits > self._looks / 2, 0, 0
        used = (_cpu_seconds(others) - self._since[1]) / (time.monotonic() - self._since[0])
        connections = len(self._sockets(psutil.CONN_ESTABLISHED))
        load = Load(1 + len(others), used, connections, self._process.memory_info().rss)
        return mostly and load.needs_another(core_count(), memory_limit())

    def share_port(self) -> None:
        """Until now it was not shared, as any other gRPC server could have joined it unseen."""
        for descriptor in self._sockets(psutil.CONN_LISTEN):
            with socket.socket(fileno=os.dup(descriptor)) as listener:
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)

    def _sockets(self, status: str) -> list[int]:
        sockets = self._process.net_connections("tcp")
        return [
            each.fd for each in sockets if (each.laddr.port, each.status) == (self._port, status)
        ]


def _cpu_seconds(others: Sequence[int]) -> float:
    seconds = time.process_time()
    for pid in others:
        with suppress(psutil.Error):  # it has just ended
            seconds += sum(psutil.Process(pid).cpu_times()[:2])
    return seconds
