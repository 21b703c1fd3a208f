"""Keeps the threads that handle small calls on one core.

They take turns with the GIL, several times a call, so only one can run at a time. Handing it from
core to core costs a third of a small call's time.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

_CORES = os.sched_getaffinity(0) if sys.platform == "linux" else set()

_lock = threading.Lock()
_roaming: set[threading.Thread] = set()


def gather(is_wanted: Callable[[threading.Thread], bool]) -> None:
    """Move those threads to the core that this one has just woken on, which is idle if any is.

    Call it every second, so that they never stay long on a core that something else needs. Other
    threads get every core back, as each begins with those of the thread that started it.
    """
    if len(_CORES) > 1:
        with _lock, suppress(psutil.Error):
            core = {psutil.Process(threading.get_native_id()).cpu_num()}
            for thread in threading.enumerate():
                _move(thread, core if is_wanted(thread) and thread not in _roaming else _CORES)


@contextmanager
def on_every_core() -> Iterator[None]:
    """For long work, which spends its time in kernels that do without the GIL."""
    thread = threading.current_thread()
    with _lock:
        _roaming.add(thread)
        _move(thread, _CORES)
    try:
        yield
    finally:
        _roaming.remove(thread)


def _move(thread: threading.Thread, cores: set[int]) -> None:
    if len(_CORES) > 1 and thread.native_id:
        with suppress(OSError):  # it has ended, or a sandbox forbids this
            os.sched_setaffinity(thread.native_id, cores)
