"""Load shedding. Each kind of call has its own bounded thread pool, so none can starve another."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any

from nearkin.errors import Overloaded
from nearkin.logs import log

_LONGEST_WAIT = 30.0  # seconds, for a call with no deadline or a distant one
_MOST_THREADS = 512  # in the process, beyond which no call gets an extra one


def overloaded() -> Overloaded:
    return Overloaded("the server is overloaded; try again shortly")


class PoolThread(threading.Thread):
    """Runs calls for as long as it is one of its pool's threads; any other runs just one."""

    arrival = 0.0  # when the call that it runs came in

    def __init__(self, pool: "Pool") -> None:
        super().__init__(name=pool.name, daemon=True)
        self.pool = pool

    def run(self) -> None:
        pool = self.pool
        with suppress(Empty):
            pool.run_next(self)
            while self in pool.threads:
                pool.run_next(self)


class Pool(ThreadPoolExecutor):
    """A thread pool that counts its running and waiting calls, and notes when each arrived.

    gRPC requires a ThreadPoolExecutor, but ignores its futures, which would cost a sixth of a
    small call's time. So this subclass uses a plain queue, and makes no futures.
    """

    def __init__(self, name: str, threads: int, capacity: int) -> None:
        super().__init__(threads, name)
        self.name = name
        self.threads: set[PoolThread] = set()
        # A call takes one of these to work, as there are more threads while callers stall.
        self.turns: SimpleQueue[None] = SimpleQueue()
        for _ in range(threads):
            self.turns.put(None)
        self._size, self._capacity = threads, capacity
        self._calls: SimpleQueue[tuple[float, Callable[..., Any], Any]] = SimpleQueue()
        self._held: deque[None] = deque()  # a counter that needs no lock
        self._last_end = -float("inf")

    @property
    def held(self) -> int:
        return len(self._held)

    @property
    def full(self) -> bool:
        return len(self._held) >= self._capacity

    @property
    def last_busy(self) -> float:
        return perf_counter() if self._held else self._last_end

    def submit(self, work: Callable[..., Any], /, *arguments: Any) -> Any:  # type: ignore[override]
        self._held.append(None)
        self._calls.put((perf_counter(), work, arguments))
        if len(self.threads) < self._size and len(self.threads) < len(self._held):
            self._add_thread()

    def replace(self, stalled: PoolThread) -> None:
        """Go on without a thread that waits for its caller.

        The calls in the queue may be as stalled, so each gets a thread instead of waiting its turn.
        """
        if stalled in self.threads:
            self.threads.discard(stalled)
            self._add_thread()
            for _ in range(min(self._calls.qsize(), _MOST_THREADS - threading.active_count())):
                PoolThread(self).start()

    def run_next(self, thread: PoolThread) -> None:
        thread.arrival, work, arguments = self._calls.get(block=thread in self.threads)
        try:
            work(*arguments)
        except Exception:
            log.exception("a call failed")
        self._last_end = perf_counter()
        self._held.pop()

    def _add_thread(self) -> None:
        self.threads.add(thread := PoolThread(self))
        thread.start()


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
