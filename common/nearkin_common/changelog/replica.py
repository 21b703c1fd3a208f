"""A worker's copy of the changes that its model version lacks, kept level with the log."""

import ctypes
import threading
from bisect import bisect_right
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from nearkin.errors import Unavailable
from nearkin.logs import log as events
from nearkin.transport.rpcs import BEHIND
from nearkin.v1.model_pb2 import StoreState
from nearkin_common import caller
from nearkin_common.changelog.change import ERASE, Change
from nearkin_common.registry import ModelFolder

if TYPE_CHECKING:  # a model that has no store is served without SQLAlchemy
    from nearkin_common.changelog.log import ChangeLog, Page

Apply = Callable[[Sequence[Change]], None]

POLL_SECONDS = 0.2
_PATIENCE = 1.0  # seconds that a call waits for a write that it did not name
_LONGEST_WAIT = 30.0  # and for one that it named, where it has no deadline


class Replica:
    """Hands each change after `revision` to `apply`, in order.

    Reads are answered from memory, so they go on while the store is down. Other servers' writes
    come in by polling, or sooner for a caller who names a revision. The workers of one server share
    `notifier`, the latest revision that any of them has committed.
    """

    def __init__(
        self,
        folder: ModelFolder,
        log: "ChangeLog",
        revision: int,
        apply: Apply,
        notifier: ctypes.c_int64,
    ) -> None:
        self._prepare(folder, notifier)
        self._follow(log, revision, apply)

    def _prepare(self, folder: ModelFolder, notifier: ctypes.c_int64) -> None:
        self.revision = 0
        self.failure: Unavailable | None = None  # of the last poll
        self._folder, self._notifier = folder, notifier
        self._applying = threading.Lock()
        self._polled = threading.Condition()
        self._polls_started = self._polls_ended = 0
        self._wake = threading.Event()
        self._slow = self._closed = False

    def _follow(self, log: "ChangeLog", revision: int, apply: Apply) -> None:
        log.check_reached(revision)
        self._log, self.revision, self._apply = log, revision, apply
        self._read_log()
        if self._notifier.value > log.revision:  # it may have been of another store
            self._notifier.value = log.revision
        self._poller = threading.Thread(target=self._poll, name="store", daemon=True)
        self._poller.start()

    def write(self, changes: Sequence[Change], digest: str) -> tuple[int, bool]:
        """Commit `changes`. Returns a revision that has them, and whether this was a retry."""
        page, repeat = self._log.append(changes, digest)
        self._take(page)
        if page.end > self._notifier.value:  # a lost race delays other workers by one poll
            self._notifier.value = page.end
        if any(change.kind == ERASE for change in changes):
            from nearkin_common.changelog import location

            self._log.database.checkpoint()
            location.remember(self._folder, self._log)
        return page.end, repeat

    def wait_for(self, revision: int) -> None:
        """Return once the caller's write `revision` is applied, or the store has no such write.

        A slow store gets half of the call's time, which leaves the rest for another replica.
        """
        if revision <= self.revision:
            return
        with self._polled:
            poll = self._polls_started + 1
            if not self.failure:
                self._wake.set()
            self._polled.wait_for(
                lambda: self.revision >= revision or self._polls_ended >= poll or self.failure,
                min(caller.time_remaining() / 2, _LONGEST_WAIT),
            )
            if revision > self.revision and (self.failure or self._polls_ended < poll):
                cause = "cannot be reached" if self.failure else "is slow to answer"
                raise Unavailable(
                    f"this server lacks your last write, as its store {cause}; try again, or see "
                    "`nearkin status`",
                    reason=BEHIND,
                )

    @property
    def is_behind(self) -> bool:
        """Whether another worker of this server has committed a write that is not yet applied."""
        return self._notifier.value > self.revision

    def catch_up(self) -> None:
        """Wait, briefly, until the writes of this server's other workers are applied."""
        if self.is_behind:
            self.refresh()

    def refresh(self) -> None:
        """Poll now, unless the store is known to be down."""
        with self._polled:
            if not (self.failure or self._slow or self._closed):
                poll = self._polls_started + 1
                self._wake.set()
                self._slow = not self._polled.wait_for(lambda: self._polls_ended >= poll, _PATIENCE)

    def state(self) -> StoreState | None:
        failure = self.failure
        return StoreState(
            url=str(self._log.database),
            revision=self.revision,
            reachable=not failure,
            failure=str(failure or ""),
        )

    @property
    def is_superseded(self) -> bool:
        """Whether the model has another store now, so that it should be loaded again."""
        from nearkin_common.changelog import location

        return bool(self.failure) and location.is_superseded(self._folder, self._log)

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._poller.join(_PATIENCE)

    def _poll(self) -> None:
        while not self._closed:
            self._wake.wait(POLL_SECONDS)
            with self._polled:
                asked = self._wake.is_set()
                self._wake.clear()
                self._polls_started += 1
            failure = None
            try:
                self._read_log()
                if not asked:
                    self._log.database.checkpoint()  # a reader may have held up an erasure
            except Unavailable as error:
                failure = error
            if failure and not (self.failure or self._closed):
                events.error("answering without the store", extra={"cause": str(failure)})
            elif self.failure and not failure:
                events.info("the store is back")
            with self._polled:
                self.failure, self._slow = failure, False
                self._polls_ended += 1
                self._polled.notify_all()
        with self._polled:  # a call that still waits is tried again, on the version that follows
            self.failure = Unavailable("this model version is no longer served")
            self._polled.notify_all()

    def _read_log(self) -> None:
        for page in self._log.since(self.revision):
            self._take(page)

    def _take(self, page: "Page") -> None:
        """Apply what is new in `page`, unless earlier changes are still missing."""
        with self._applying:
            if page.start <= self.revision < page.end:
                new = bisect_right(page.changes, self.revision, key=attrgetter("revision"))
                self._apply(page.changes[new:])
                self.revision = page.end
