"""What the servers and the gateway share in starting and stopping."""

import os
import signal
import time

from nearkin.addresses import Address
from nearkin.errors import Unavailable

GRACE_SECONDS = 25  # for running calls to end; Kubernetes kills a process after 30


def cannot_listen(address: Address, error: Exception, flag: str = "--listen") -> Unavailable:
    cause = (getattr(error, "strerror", None) or "it cannot be bound").partition(" (")[0]
    return Unavailable(
        f"cannot listen on {address}: {cause}; choose another address with {flag}",
        reason="CANNOT_LISTEN",
    )


class StopRequest:
    """Set by SIGINT, SIGTERM or SIGHUP, or by the end of the process `parent`."""

    def __init__(self, parent: int | None = None) -> None:
        self._parent = parent
        self._signalled = False  # a plain flag: a signal handler must not take a lock
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, frame: object) -> None:
        self._signalled = True

    def wait(self, seconds: float = 0.1) -> bool:
        """Sleep for `seconds`, unless a signal has already come. Returns whether to stop."""
        if not self._signalled:
            time.sleep(seconds)
        return self._signalled or self._parent not in (None, os.getppid())
