"""Keeps the threads that handle small calls on one core.

They take turns with the GIL, several times a call, so only one can run at a time. Handing it from
core to core costs a third of a small call's time.
"""

import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

import psutil

_CORES = os.sched_getaffinity(0) if sys.platform == "linux" else set()


def gather(threads: Iterable[threading.Thread]) -> None:
    """Move them to the core that this thread has just woken on, which is an idle one if any is.

    Call it every second, so that they never stay long on a core that something else needs.
    """
    if len(_CORES) > 1:
        with suppress(OSError, psutil.Error):  # a thread has ended, or a sandbox forbids it
            core = psutil.Process(threading.get_native_id()).cpu_num()
            for thread in threads:
                os.sched_setaffinity(thread.native_id or 0, {core})


def release() -> None:
    """Let this thread use every core. A new thread has the cores of the one that started it."""
    if len(_CORES) > 1:
        with suppress(OSError):
            os.sched_setaffinity(0, _CORES)
