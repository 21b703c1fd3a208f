"""The recommender as a service: a model folder, and its rating store."""

import ctypes
import multiprocessing
from contextlib import ExitStack, closing
from pathlib import Path

from nearkin.logs import log as events
from nearkin.v1.recommender_pb2 import DESCRIPTOR
from nearkin_common.changelog import location
from nearkin_common.changelog.replica import Replica
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.service import Loaded, Service
from nearkin_recommender.api.ids import with_plain_ids
from nearkin_recommender.api.items import ItemServicer
from nearkin_recommender.api.servicer import RecommenderServicer
from nearkin_recommender.api.writes import WriteServicer
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model
from nearkin_recommender.monitoring.changes import ChangeCounts
from nearkin_recommender.monitoring.monitor import Monitor
from nearkin_recommender.spelling import has_lost_zeros


class RecommenderService(Service):
    kind = "recommender"
    descriptors = (DESCRIPTOR.services_by_name["RecommenderService"],)
    batch_methods = frozenset({"recommend_batch", "get_overview"})

    def __init__(self, folder: Path, *, store: str | None = None) -> None:
        super().__init__(ModelFolder(folder, self.kind))
        self._store = store
        self._notifier = multiprocessing.RawValue(ctypes.c_int64)

    def load(self, version: Version) -> Loaded:
        model = Model.load(version.load())
        with ExitStack() as opened:
            log = opened.enter_context(location.opened(self.folder, self._store))
            state = LiveState(model, log.owner.store_id, log.key, log.erased())
            changes = ChangeCounts(state.apply, model.included, log.owner.store_id)
            replica = Replica(self.folder, log, state.start, changes.apply, self._notifier)
            opened.enter_context(closing(replica))
            events.info("opened the rating store", extra={"store": str(log.database)})
            monitor = Monitor(version.name, self.folder.version_names(), log.key, state.catalog)
            reads = RecommenderServicer(version, model, state, monitor)
            writes = WriteServicer(model, version.name, state, replica, monitor)
            items = ItemServicer(state.catalog, version.name, writes.write)
            overview = self.overview(version, monitor, changes.counts.copy)
            methods = self.methods_of(reads, writes, items, overview)
            is_bare = has_lost_zeros(version, model)
            methods = {kind: with_plain_ids(method, is_bare) for kind, method in methods.items()}
            return Loaded(methods, replica, opened.pop_all(), overview)
