"""The classifier as a service: a model folder, and its store once it has live examples."""

import ctypes
import multiprocessing
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from nearkin.v1.classifier_pb2 import DESCRIPTOR, ClassifyRequest
from nearkin_classifier.api.examples import ExampleServicer
from nearkin_classifier.api.servicer import ClassifierServicer
from nearkin_classifier.live.changes import Included
from nearkin_common.changelog.dormant import DormantReplica
from nearkin_common.changelog.replica import Apply
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.service import Joined, Loaded, Service

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog


class ClassifierService(Service):
    kind = "classifier"
    descriptors: ClassVar[Sequence[ServiceDescriptor]] = (
        DESCRIPTOR.services_by_name["ClassifierService"],
    )
    batch_methods = frozenset({"classify_batch", "get_overview", "list_examples"})

    def __init__(self, folder: Path, *, hide_rows: bool = False, store: str | None = None) -> None:
        super().__init__(ModelFolder(folder, self.kind))
        self._hide_rows, self._store = hide_rows, store
        self._notifier = multiprocessing.RawValue(ctypes.c_int64)

    def load(self, version: Version) -> Loaded:
        native = ClassifierServicer(version, hide_rows=self._hide_rows)
        included = Included.load(version.manifest["details"])

        def start(log: "ChangeLog") -> tuple[int, Apply]:
            return included.start(log.owner.store_id), partial(native.apply, key=log.key)

        with ExitStack() as opened:
            replica = DormantReplica(self.folder, self._store, start, self._notifier)
            opened.enter_context(closing(replica))
            overview = self.overview(version, native.monitor, native.state.counts)
            servicers = overview, ExampleServicer(native, replica), *self._servicers(native)
            joined: dict[type[Message], Joined] = {ClassifyRequest: native.classify_joined}
            return Loaded(self.methods_of(*servicers), replica, opened.pop_all(), overview, joined)

    def _servicers(self, native: ClassifierServicer) -> list[object]:
        return [native]
