"""The RPC GetOverview of either service."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from google.protobuf.message import Message

from nearkin.errors import NearkinError
from nearkin.logs import log
from nearkin.v1 import model_pb2 as pb
from nearkin_common.monitoring.ledger import Ledger, Serving, Tally
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.registry.folder import version_number


class Monitor(Protocol):
    """Counts one version's answers in one worker."""

    @property
    def has_news(self) -> bool: ...

    def take(self) -> Tally:
        """What it has counted since the last time."""


class Overview:
    def __init__(
        self,
        reply_type: Callable[..., Message],
        folder: ModelFolder,
        ledger: Ledger,
        version: Version,
        monitor: Monitor,
        live_changes: Callable[[], Mapping[str, int]],
    ) -> None:
        self._reply_type, self._folder, self._ledger = reply_type, folder, ledger
        self._version, self._monitor, self._live_changes = version, monitor, live_changes
        self._serving = Serving(version.name, version.checksum, time.monotonic(), int(time.time()))
        self._summing = threading.Lock()  # so that tallies reach the ledger in order
        ledger.add(self._serving, monitor.take())

    def sum_up(self) -> None:
        with self._summing:
            try:
                if self._monitor.has_news:
                    self._ledger.add(self._serving, self._monitor.take())
            except Exception:  # no fault in counting may stop a server
                log.exception("some answers could not be counted")

    def get_overview(self, request: Any) -> Message:
        self.sum_up()
        model = pb.ModelOverview(versions=self._versions(), live_changes=self._live_changes())
        return self._reply_type(model=model, traffic=self._ledger.report())

    def _versions(self) -> list[pb.StoredVersion]:
        """A server goes on when its folder or version is gone, and so does this."""
        folder, served = self._folder, self._version
        try:
            names, current, held = folder.version_names(), folder.current_name(), folder.held_back()
        except NearkinError:
            names, current, held = [], None, {}
        versions = []
        for name in sorted({*names, served.name}, key=version_number):
            version = pb.StoredVersion(reason=held.get(name, ""), served=name == served.name)
            version.model.version = name
            try:
                version.model.CopyFrom(folder.version(name).info())
                state = "CURRENT" if name == current else "HELD_BACK" if name in held else "GOOD"
            except NearkinError as error:
                state, version.reason = "UNUSABLE", str(error)
            version.state = pb.VersionState.Value(f"VERSION_STATE_{state}")
            versions.append(version)
        return versions
