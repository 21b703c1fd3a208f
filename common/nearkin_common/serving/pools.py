"""Load shedding. Each kind of call has its own bounded thread pool, so none can starve another."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from time import perf_counter
from typing import Any

from nearkin.errors import Overloaded
from nearkin.logs import log

_LONGEST_WAIT = 30.0  # seconds, for a call with no deadline or a distant one


def overloaded() -> Overloaded:
    return Overloaded("the server is overloaded; try again shortly")


class Pool(ThreadPoolExecutor):
    """A thread pool that counts its running and waiting calls, and notes when each arrived.

    gRPC requires a ThreadPoolExecutor, but ignores its futures, which would cost a sixth of a
    small call's time. So this subclass uses a plain queue, and makes no futures.
    """

    def __init__(self, name: str, threads: int, capacity: int) -> None:
        super().__init__(threads, name)
        self._name, self._size, self._capacity = name, threads, capacity
        self._started = 0
        self._calls: SimpleQueue[tuple[float, Callable[..., Any], Any]] = SimpleQueue()
        self._held: deque[None] = deque()  # a counter that needs no lock
        self._last_end = -float("inf")
        self.call = threading.local()  # `arrival`: when the call that this thread runs came in

    @property
    def full(self) -> bool:
        return len(self._held) >= self._capacity

    @property
    def last_busy(self) -> float:
        return perf_counter() if self._held else self._last_end

    def submit(self, work: Callable[..., Any], /, *arguments: Any) -> Any:  # type: ignore[override]
        self._held.append(None)
        self._calls.put((perf_counter(), work, arguments))
        if self._started < min(self._size, len(self._held)):
            self._started += 1
            threading.Thread(target=self._run, name=self._name, daemon=True).start()

    def _run(self) -> None:
        while True:
            self.call.arrival, work, arguments = self._calls.get()
            try:
                work(*arguments)
            except Exception:
                log.exception("a call failed")
            del work, arguments  # or an idle thread would hold its last request
            self._last_end = perf_counter()
            self._held.pop()


class ConcurrencyLimit:
    """Runs calls one at a time, and refuses those beyond `capacity` running or waiting."""

    def __init__(self, capacity: int) -> None:
        self._admitted = threading.Semaphore(capacity)
        self._running = threading.Semaphore()

    @contextmanager
    def acquire(self, time_remaining: float) -> Iterator[None]:
        """Wait for at most half the time that the call has left, so that it can still finish."""
        if not self._admitted.acquire(blocking=False):
            raise overloaded()
        try:
            if not self._running.acquire(timeout=min(time_remaining / 2, _LONGEST_WAIT)):
                raise overloaded()
            try:
                yield
            finally:
                self._running.release()
        finally:
            self._admitted.release()
