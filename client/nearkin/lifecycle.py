"""What the servers and the gateway share in starting and stopping."""

import ctypes
import os
import signal
import sys
import time

from nearkin.addresses import Address
from nearkin.errors import Unavailable

GRACE_SECONDS = 25  # for running calls to end; Kubernetes kills a process after 30

_PR_SET_PDEATHSIG = 1


def cannot_listen(address: Address, error: Exception, flag: str = "--listen") -> Unavailable:
    cause = (getattr(error, "strerror", None) or "it cannot be bound").partition(" (")[0]
    return Unavailable(
        f"cannot listen on {address}: {cause}; choose another address with {flag}",
        reason="CANNOT_LISTEN",
    )


def end_with(parent: int | None) -> None:
    """End when the process `parent` does, even amid compiled code, until there is a StopRequest."""
    if parent is not None:
        _signal_on_parent_death(signal.SIGTERM)
        if parent != os.getppid():
            sys.exit(1)


def _signal_on_parent_death(number: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(number))


class StopRequest:
    """Set by SIGINT, SIGTERM or SIGHUP, or by the end of the process `parent`."""

    def __init__(self, parent: int | None = None) -> None:
        self._parent = parent
        self._signalled = False  # a plain flag: a signal handler must not take a lock
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)
        if parent is not None:  # Linux also signals when only the thread that started us ends
            _signal_on_parent_death(0)

    def _on_signal(self, number: int, frame: object) -> None:
        self._signalled = True

    def wait(self, seconds: float = 0.1) -> bool:
        """Sleep for `seconds`, unless a signal has already come. Returns whether to stop."""
        if not self._signalled:
            time.sleep(seconds)
        return self._signalled or self._parent not in (None, os.getppid())
