"""The sum of what all of a server's workers have counted. It outlives any of them."""

import multiprocessing
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol, Self

from nearkin.v1.model_pb2 import ClassifierTraffic, RecommenderTraffic

Traffic = ClassifierTraffic | RecommenderTraffic

OTHER = "(other)"  # stands for the classes that get no count of their own

_lock = threading.Lock()  # a process has one ledger, or one line to it


class Tally(Protocol):
    """What a monitor has counted of one version's answers."""

    def add(self, later: Self) -> None:
        """Take in a later tally of the same version."""

    def inherit(self, replaced: Self) -> None:
        """Take in what still matters in a tally of the version that was served before."""

    def report(self) -> Traffic: ...


class Serving(NamedTuple):
    """A version, as one worker has loaded it."""

    name: str
    checksum: str
    order: float  # when it was loaded, on the monotonic clock
    time: int  # and in seconds since 1970


class Ledger:
    """It follows the version that was loaded last."""

    def __init__(self) -> None:
        self._serving = Serving("", "", 0, 0)
        self._tally: Tally | None = None

    def add(self, serving: Serving, tally: Tally) -> None:
        with _lock:
            if not self._tally:
                self._serving, self._tally = serving, tally
            elif (serving.name, serving.checksum) == (self._serving.name, self._serving.checksum):
                self._serving = self._serving._replace(
                    order=max(serving.order, self._serving.order)
                )
                self._tally.add(tally)
            elif serving.order > self._serving.order:
                tally.inherit(self._tally)
                self._serving, self._tally = serving, tally
            else:  # of a worker that has yet to change over
                self._tally.inherit(tally)

    def report(self) -> Traffic | None:
        with _lock:
            if not self._tally:
                return None
            traffic = self._tally.report()
            traffic.model_version = self._serving.name
            traffic.start_time.seconds = self._serving.time
            return traffic

    @contextmanager
    def line(self) -> Iterator["Ledger"]:
        """This ledger for a worker process, which must be started within the block."""
        ours, theirs = multiprocessing.Pipe()
        threading.Thread(target=self._answer, args=(ours,), name="ledger", daemon=True).start()
        with theirs:
            yield _Remote(theirs)

    def _answer(self, worker: Connection) -> None:
        with worker, suppress(EOFError, OSError):  # until the worker ends
            while True:
                method, arguments = worker.recv()
                worker.send(getattr(self, method)(*arguments))


class _Remote(Ledger):
    def __init__(self, supervisor: Connection) -> None:
        self._supervisor = supervisor

    def add(self, serving: Serving, tally: Tally) -> None:
        self._call("add", serving, tally)

    def report(self) -> Traffic | None:
        return self._call("report")  # type: ignore[no-any-return]

    def _call(self, method: str, *arguments: object) -> Any:
        with _lock, suppress(EOFError, OSError):  # a worker drains after its supervisor is killed
            self._supervisor.send((method, arguments))
            return self._supervisor.recv()
