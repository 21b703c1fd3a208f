"""Keeps a worker on its model folder's current version."""

import math
import time

from nearkin.errors import DamagedModel, NearkinError, Unsupported
from nearkin.logs import log
from nearkin_common.registry import Version
from nearkin_common.service import Service
from nearkin_common.serving.metrics import NoMetrics
from nearkin_common.serving.router import Router

_RETRY_SECONDS = 5  # a refused version may be a copy that is still arriving


class Reloader:
    """Loads a new version while the old one still answers, and then swaps them atomically."""

    def __init__(self, service: Service, router: Router, metrics: NoMetrics) -> None:
        self._service, self._router, self._metrics = service, router, metrics
        self._folder = service.folder
        self._serving: tuple[str, ...] = ()  # the model's id, the version's name and its checksum
        self._mark: object = None  # the folder's, when it was last looked into
        self._retry_at = math.inf
        self._logged_cause = ""

    def start(self) -> None:
        """Load the current version or, if that is unusable, the newest good one before it."""
        try:
            self._load(self._folder.id, self._folder.current())
        except (DamagedModel, Unsupported) as error:
            for name in self._folder.fallbacks():
                try:
                    self._load(self._folder.id, self._folder.version(name))
                except (DamagedModel, Unsupported):
                    continue
                self._log_refusal(error)
                return
            raise

    def check(self) -> None:
        """Load the current version if it has changed, or if the model has another store now."""
        try:
            replica = self._router.loaded.replica
            superseded = bool(replica and replica.is_superseded)
            mark = self._folder.change_mark(), superseded
            if mark == self._mark and time.monotonic() < self._retry_at:
                return
            self._mark, self._retry_at = mark, time.monotonic() + _RETRY_SECONDS
            self._load(self._folder.id, self._folder.current(), again=superseded)
            self._retry_at, self._logged_cause = math.inf, ""
        except Exception as error:  # whatever is wrong with the new version, keep the old one
            self._log_refusal(error)

    def _load(self, model_id: str, version: Version, again: bool = False) -> None:
        name = version.name
        if (wanted := (model_id, name, version.checksum)) == self._serving and not again:
            return
        replaced, self._router.loaded = self._router.loaded, self._service.load(version)
        replaced.sum_up()
        replaced.close()
        self._serving = wanted
        self._metrics.model_loaded(name)
        log.info("loaded a model version", extra={"version": name, "folder": self._folder.path})

    def _log_refusal(self, error: Exception) -> None:
        cause = str(error) if isinstance(error, NearkinError) else repr(error)
        if cause != self._logged_cause and self._serving:
            self._logged_cause = cause
            self._metrics.model_refused()
            log.error(
                "refused a model version", extra={"cause": cause, "serving": self._serving[1]}
            )
