"""The recommender as a service: a model folder, and its rating store."""

import ctypes
import multiprocessing
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from nearkin.logs import log
from nearkin.v1.recommender_pb2 import DESCRIPTOR
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.service import Service
from nearkin_recommender.api.servicer import RecommenderServicer
from nearkin_recommender.api.writes import WriteServicer
from nearkin_recommender.live import location
from nearkin_recommender.live.mirror import Mirror


class RecommenderService(Service):
    kind = "recommender"
    descriptors = (DESCRIPTOR.services_by_name["RecommenderService"],)
    batch_methods = frozenset({"recommend_batch"})

    def __init__(self, folder: Path, *, store: str | None = None) -> None:
        super().__init__(ModelFolder(folder, self.kind))
        self._store_url = store
        self._bell = multiprocessing.RawValue(ctypes.c_int64)
        self._mirror: Mirror | None = None
        self._model_id = ""  # whose store `_mirror` follows
        self._opened = ExitStack()

    def servicers(self, version: Version) -> Sequence[object]:
        if self._mirror is None or self._model_id != self.folder.id:  # the folder was made anew
            self._mirror = self._open_store()
        reads = RecommenderServicer(version, self._mirror.changes)
        return reads, WriteServicer(reads, self._mirror, version.name)

    def catch_up(self, revision: int) -> None:
        if self._mirror:
            self._mirror.catch_up(revision)

    def close(self) -> None:
        self._opened.close()

    def _open_store(self) -> Mirror:
        with ExitStack() as opening:
            model_id, earlier = self.folder.id, location.present_store(self.folder)
            store = opening.enter_context(location.opened(self.folder, self._store_url))
            mirror = opening.enter_context(closing(Mirror(store, self._bell)))
            location.remember(self.folder, store)
            log.info("opened the rating store", extra={"store": str(store.database)})
            if earlier and earlier != location.present_store(self.folder):
                log.warning("the model's earlier store no longer counts", extra={"store": earlier})
            self.close()
            self._model_id, self._opened = model_id, opening.pop_all()
        return mirror
