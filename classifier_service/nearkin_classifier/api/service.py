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
    batch_methods = frozenset({"classify_batch"})

    def __init__(self, folder: Path, *, hide_rows: bool = False) -> None:
        super().__init__(ModelFolder(folder, self.kind))
        self._hide_rows = hide_rows

    def load(self, version: Version) -> Loaded:
        return Loaded(self.methods_of(ClassifierServicer(version, hide_rows=self._hide_rows)))
