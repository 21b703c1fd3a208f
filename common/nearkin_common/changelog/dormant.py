"""The replica of a model that may have no store yet."""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from nearkin.errors import NearkinError, Unavailable, Unsupported
from nearkin.logs import log as events
from nearkin.v1.model_pb2 import StoreState
from nearkin_common.changelog.change import Change
from nearkin_common.changelog.record import read_record
from nearkin_common.changelog.replica import POLL_SECONDS, Apply, Replica
from nearkin_common.registry import ModelFolder

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog

_BEYOND = 2**63  # any store's revision
_RETRY_SECONDS = 30  # a store that is down can hold a call up for some seconds


class DormantReplica(Replica):
    """Until the model's first write, by any server, it has no database, library or thread.

    Calls look into the folder now and then, and the one that finds a store there opens it. `start`
    then gives the revision to go on from, and the function that applies the later changes.
    """

    def __init__(
        self,
        folder: ModelFolder,
        store: str | None,
        start: Callable[["ChangeLog"], tuple[int, Apply]],
        notifier: ctypes.c_int64,
    ) -> None:
        self._prepare(folder, notifier)
        self._store, self._start = store, start
        self._opening, self._opened = threading.Lock(), ExitStack()
        self._is_dormant, self._next_look = True, 0.0
        if store or read_record(folder):
            self._open()

    def prepare_write(self) -> None:
        """Bring in all that the store has, for a write that depends on how things are now."""
        folder = self._folder
        if self._is_dormant and not (os.access(folder.path, os.W_OK) or read_record(folder)):
            raise Unsupported(
                "this server has nowhere to keep live changes: its model folder is read-only, and "
                "has no store. Train and serve the model with --store URL",
                reason="NO_STORE",
            )
        try:
            self.wait_for(_BEYOND)
        except Unavailable as error:
            raise Unavailable(
                str(self.failure or "the store is slow to answer"), reason="STORE_UNAVAILABLE"
            ) from error

    def write(self, changes: Sequence[Change], digest: str) -> tuple[int, bool]:
        if self._is_dormant:
            self._open()
        return super().write(changes, digest)

    def wait_for(self, revision: int) -> None:
        if self._is_dormant:
            self.refresh()
        if self.failure or not self._is_dormant:
            super().wait_for(revision)

    @property
    def is_behind(self) -> bool:
        if self._is_dormant:
            is_written = self._notifier.value > 0 and not self.failure
            return is_written or time.monotonic() > self._next_look
        return self._notifier.value > self.revision

    def refresh(self) -> None:
        if not self._is_dormant:
            super().refresh()
        elif not self.failure or self.is_behind:
            self._look()

    def state(self) -> StoreState | None:
        return None if self._is_dormant else super().state()

    @property
    def is_superseded(self) -> bool:
        """A server asks this regularly, so an idle one opens a new store before a call has to. If
        that fails, it tries again by loading the model again."""
        if self._is_dormant:
            self.refresh()
        return bool(self.failure) if self._is_dormant else super().is_superseded

    def close(self) -> None:
        with self._opening:
            self._closed = True
            if not self._is_dormant:
                super().close()
            self._opened.close()

    def _look(self) -> None:
        try:
            if read_record(self._folder):
                self._open()
        except (NearkinError, OSError) as error:
            events.error("answering without the store", extra={"cause": str(error)})
            self.failure = Unavailable(str(error))
        self._next_look = time.monotonic() + (_RETRY_SECONDS if self.failure else POLL_SECONDS)

    def _open(self) -> None:
        from nearkin_common.changelog import location

        with self._opening, ExitStack() as opened:
            if self._is_dormant:
                if self._closed:
                    raise Unavailable("this model version is no longer served")
                log = opened.enter_context(location.opened(self._folder, self._store))
                self._follow(log, *self._start(log))
                events.info("opened the store", extra={"store": str(log.database)})
                self._opened, self._is_dormant, self.failure = opened.pop_all(), False, None
