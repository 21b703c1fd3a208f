"""The caller that this thread works for, so that long work and waits can end with the call."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol

from nearkin.errors import DeadlineExceeded


class Caller(Protocol):
    def is_active(self) -> bool: ...
    def time_remaining(self) -> float: ...


current: ContextVar[Caller | None] = ContextVar("caller", default=None)  # None: in this process


def time_remaining() -> float:
    """The seconds until the call's deadline."""
    caller = current.get()
    return caller.time_remaining() if caller else math.inf


def checker() -> Callable[[], None]:
    """A function for a long loop to call, on any thread. It raises once the caller has gone."""
    caller = current.get()

    def check() -> None:
        if caller and not caller.is_active():
            raise DeadlineExceeded("the caller has stopped waiting")

    return check
