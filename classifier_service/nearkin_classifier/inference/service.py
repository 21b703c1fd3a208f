"""The classifier as a server runs it: with the Open Inference Protocol beside its own API."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from nearkin.errors import DamagedModel, Unsupported
from nearkin_classifier.inference.open_inference_pb2 import DESCRIPTOR
from nearkin_classifier.inference.options import InferenceOptions
from nearkin_classifier.inference.servicer import InferenceServicer
from nearkin_classifier.service import ClassifierService
from nearkin_classifier.servicer import ClassifierServicer
from nearkin_common.registry import Version


class InferenceService(ClassifierService):
    descriptors = (
        *ClassifierService.descriptors,
        DESCRIPTOR.services_by_name["GRPCInferenceService"],
    )
    batch_methods = ClassifierService.batch_methods | {"model_infer"}
    health_methods = frozenset({"server_live", "server_ready", "model_ready"})

    def __init__(self, folder: Path, options: InferenceOptions, *, hide_rows: bool) -> None:
        super().__init__(folder, hide_rows=hide_rows)
        self._options = options
        with contextlib.suppress(DamagedModel, Unsupported):  # an older version will then serve
            self._settle_name(self.folder.current())

    def servicers(self, version: Version) -> Sequence[object]:
        own = ClassifierServicer(version, hide_rows=self._hide_rows)
        self._settle_name(version)
        return [own, InferenceServicer(own.model, version.name, self._options)]

    def _settle_name(self, version: Version) -> None:
        """Once only, so that a new version cannot rename the model under its callers."""
        if not self._options.model_name:
            table = Path(version.info().source).stem
            name = self.folder.path.resolve().name if " " in table else table  # as "the DataFrame"
            self._options = dataclasses.replace(self._options, model_name=name)
