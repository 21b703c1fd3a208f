"""What the servers and the gateway share in starting and stopping."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable

from nearkin.addresses import Address
from nearkin.errors import Unavailable
from nearkin.limits import MAX_CONNECTIONS

GRACE_SECONDS = 25  # for running calls to end; Kubernetes kills a process after 30

_PR_SET_PDEATHSIG = 1
_OTHER_FILES = 240  # beside connections; in all 10,240, the most that macOS allows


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


def allow_open_files() -> int:
    """Raise the limit on open files as far as is needed. Returns the connections that fit in it."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + _OTHER_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed - _OTHER_FILES if allowed == wanted else allowed * 3 // 4


class StopRequest:
    """Set by SIGINT, SIGTERM or SIGHUP, or by the end of the process `parent`.

    With `on_hangup`, `wait` calls that after a SIGHUP instead, unless the terminal has closed.
    """

    def __init__(
        self, parent: int | None = None, on_hangup: Callable[[], None] | None = None
    ) -> None:
        self._parent, self._on_hangup = parent, on_hangup
        self._signalled = self._hung_up = False  # plain flags: a signal handler must take no lock
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        if sys.platform != "win32":
            is_detached = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN  # by nohup
            self._terminals = [each for each in range(3) if os.isatty(each) and not is_detached]
            if on_hangup or not is_detached:
                signal.signal(signal.SIGHUP, self._on_hangup_signal)
        if parent is not None:  # Linux also signals when only the thread that started us ends
            _signal_on_parent_death(0)

    def _on_signal(self, number: int, frame: object) -> None:
        self._signalled = True

    def _on_hangup_signal(self, number: int, frame: object) -> None:
        if self._on_hangup and all(map(os.isatty, self._terminals)):
            self._hung_up = True
        else:
            self._signalled = True

    def wait(self, seconds: float = 0.1) -> bool:
        """Sleep for `seconds`, unless a signal has already come. Returns whether to stop."""
        if not self._signalled:
            time.sleep(seconds)
        if self._hung_up and self._on_hangup:
            self._hung_up = False
            self._on_hangup()
        return self._signalled or self._parent not in (None, os.getppid())
