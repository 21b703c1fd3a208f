"""The classifier as a server runs it: with the Open Inference Protocol beside its own API."""

import contextlib
import dataclasses
from pathlib import Path

from nearkin.errors import DamagedModel, Unsupported
from nearkin_classifier.api.open_inference.open_inference_pb2 import DESCRIPTOR
from nearkin_classifier.api.open_inference.options import InferenceOptions
from nearkin_classifier.api.open_inference.servicer import InferenceServicer
from nearkin_classifier.api.service import ClassifierService
from nearkin_classifier.api.servicer import ClassifierServicer
from nearkin_common.registry import Version


class InferenceService(ClassifierService):
    descriptors = (
        *ClassifierService.descriptors,
        DESCRIPTOR.services_by_name["GRPCInferenceService"],
    )
    batch_methods = ClassifierService.batch_methods | {"model_infer"}
    health_methods = frozenset({"server_live", "server_ready", "model_ready"})

    def __init__(
        self, folder: Path, options: InferenceOptions, *, hide_rows: bool, store: str | None = None
    ) -> None:
        super().__init__(folder, hide_rows=hide_rows, store=store)
        self._options = options
        with contextlib.suppress(DamagedModel, Unsupported):  # an older version will then serve
            self._choose_name(self.folder.current())

    def _servicers(self, native: ClassifierServicer) -> list[object]:
        self._choose_name(native.version)
        return [native, InferenceServicer(native, self._options)]

    def _choose_name(self, version: Version) -> None:
        """Name the model after its table, once: a new version must not rename it."""
        if not self._options.model_name:
            table = Path(version.info().source).stem
            name = self.folder.path.resolve().name if " " in table else table  # a DataFrame
            self._options = dataclasses.replace(self._options, model_name=name)
