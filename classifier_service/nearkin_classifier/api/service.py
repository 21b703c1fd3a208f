"""The classifier as a service."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from google.protobuf.descriptor import ServiceDescriptor

from nearkin.v1.classifier_pb2 import DESCRIPTOR
from nearkin_classifier.api.servicer import ClassifierServicer
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.service import Loaded, Service


class ClassifierService(Service):
    kind = "classifier"
    descriptors: ClassVar[Sequence[ServiceDescriptor]] = (
        DESCRIPTOR.services_by_name["ClassifierService"],
    )
    batch_methods = frozenset({"classify_batch", "get_overview"})

    def __init__(self, folder: Path, *, hide_rows: bool = False) -> None:
        super().__init__(ModelFolder(folder, self.kind))
        self._hide_rows = hide_rows

    def load(self, version: Version) -> Loaded:
        native = ClassifierServicer(version, hide_rows=self._hide_rows)
        overview = self.overview(version, native.monitor, dict)
        return Loaded(self.methods_of(overview, *self._servicers(native)), overview=overview)

    def _servicers(self, native: ClassifierServicer) -> list[object]:
        return [native]
