"""Keeps a worker on its model folder's current version."""

import time

from nearkin.errors import DamagedModel, NearkinError, Unsupported
from nearkin.logs import log
from nearkin_common.service import Service
from nearkin_common.serving.metrics import NoMetrics
from nearkin_common.serving.router import Router

_RETRY_SECONDS = 5  # a refused version may be a copy that is still arriving


class Reloader:
    """Loads a new version while the old one still answers, and then swaps them atomically."""

    def __init__(self, service: Service, router: Router, metrics: NoMetrics) -> None:
        self._service, self._router, self._metrics = service, router, metrics
        self._folder = service.folder
        self._serving: tuple[str, str] | None = None  # the model's id and the version's name
        self._refused: tuple[str, str | None] | None = None
        self._retry_at = 0.0
        self._logged_cause = ""

    def start(self) -> None:
        """Load the current version or, if that is unusable, the newest good one before it."""
        try:
            self._load(self._folder.id, self._folder.current().name)
        except (DamagedModel, Unsupported) as error:
            names, current = self._folder.version_names(), self._folder.current_name()
            for name in reversed(names[: names.index(current)] if current in names else names):
                try:
                    self._load(self._folder.id, name)
                except (DamagedModel, Unsupported):
                    continue
                self._log_refusal(error)
                return
            raise

    def check(self) -> None:
        """Load the current version if it has changed."""
        try:
            model_id, name = wanted = self._folder.id_and_current()
            too_soon = wanted == self._refused and time.monotonic() < self._retry_at
            if name is None or wanted == self._serving or too_soon:
                return
            self._refused, self._retry_at = wanted, time.monotonic() + _RETRY_SECONDS
            self._load(model_id, name)
            self._refused, self._logged_cause = None, ""
        except Exception as error:  # whatever is wrong with the new version, keep the old one
            self._log_refusal(error)

    def _load(self, model_id: str, name: str) -> None:
        self._router.methods = self._service.load(self._folder.version(name))
        self._serving = model_id, name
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
