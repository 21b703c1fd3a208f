"""GRPCInferenceService: answers tensors from the model that ClassifierService uses."""

import importlib.metadata
import json
from collections.abc import Sequence

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, NotFound, quoted
from nearkin_classifier.api.open_inference import open_inference_pb2 as pb
from nearkin_classifier.api.open_inference.options import InferenceOptions
from nearkin_classifier.api.open_inference.replies import Outputs
from nearkin_classifier.api.open_inference.requests import read_rows
from nearkin_classifier.api.servicer import ClassifierServicer
from nearkin_classifier.model import Model

_MAX_ID_LENGTH = 1_000
_LISTED_ROWS = 1_000  # of those with a filled value
_REPLY_ALLOWANCE = 16_384  # bytes for a reply's id, names, shapes and parameters


class InferenceServicer:
    def __init__(self, native: ClassifierServicer, options: InferenceOptions) -> None:
        self._native, self._monitor = native, native.monitor
        version = native.version.name
        self._name = options.model_name or ""
        self._version = options.model_version or version
        self._versions = {"", self._version, version, version.removeprefix("v")}
        self._default_outputs = [options.default_output]
        self._outputs: tuple[Sequence[str], Outputs] | None = None  # with its classes

    def server_live(self, request: pb.ServerLiveRequest) -> pb.ServerLiveResponse:
        return pb.ServerLiveResponse(live=True)

    def server_ready(self, request: pb.ServerReadyRequest) -> pb.ServerReadyResponse:
        return pb.ServerReadyResponse(ready=True)

    def model_ready(self, request: pb.ModelReadyRequest) -> pb.ModelReadyResponse:
        return pb.ModelReadyResponse(ready=self._serves(request.name, request.version))

    def server_metadata(self, request: pb.ServerMetadataRequest) -> pb.ServerMetadataResponse:
        release = importlib.metadata.version("nearkin")
        return pb.ServerMetadataResponse(name="nearkin", version=release)

    def model_metadata(self, request: pb.ModelMetadataRequest) -> pb.ModelMetadataResponse:
        self._check_model(request.name, request.version)
        model = self._native.model
        outputs = self._outputs_of(model)
        schema, classes = model.schema, outputs.classes
        lists = {"features": [feature.name for feature in schema.features], "classes": classes}
        reply = pb.ModelMetadataResponse(
            name=self._name,
            versions=[self._version],
            platform="nearkin",
            properties={key: json.dumps(names, ensure_ascii=False) for key, names in lists.items()},
        )
        if schema.all_numeric:
            reply.inputs.add(name="input-0", datatype="FP64", shape=[-1, len(schema.features)])
        else:
            for feature in schema.features:
                datatype = "FP64" if feature.kind in ("number", "vector") else "BYTES"
                width = feature.width if feature.kind == "vector" else 1
                reply.inputs.add(name=feature.name, datatype=datatype, shape=[-1, width])
        reply.outputs.add(name="predict", datatype=outputs.label_type, shape=[-1, 1])
        reply.outputs.add(name="predict_proba", datatype="FP64", shape=[-1, len(classes)])
        return reply

    def model_infer(self, request: pb.ModelInferRequest) -> pb.ModelInferResponse:
        self._check_model(request.model_name, request.model_version)
        limits.check_range("the length of the id", len(request.id), 0, _MAX_ID_LENGTH)
        k = _k(request)
        names = [output.name for output in request.outputs[:4]] or self._default_outputs
        replies = self._native.replies
        model, outputs = replies.model, self._outputs_of(replies.model)
        fitting = (limits.MAX_REPLY_BYTES - _REPLY_ALLOWANCE) // outputs.row_bytes(names)
        rows = read_rows(request, model.schema, min(fitting, replies.max_batch_rows(k)))
        answers = model.classify(rows, k)
        reply = pb.ModelInferResponse(
            model_name=self._name, model_version=self._version, id=request.id
        )
        if (filled := model.schema.filled(rows)).any():
            listed = np.flatnonzero(filled.any(axis=1))[:_LISTED_ROWS].tolist()
            reply.parameters["filled_rows"].string_param = json.dumps(listed)
        for name in names:
            outputs.add(reply, name, answers, raw=bool(request.raw_input_contents))
        self._monitor.note(rows, answers, model.examples.classes)
        return reply

    def _outputs_of(self, model: Model) -> Outputs:
        """Live examples can change the classes."""
        examples, known = model.examples, self._outputs
        if not known or known[0] is not examples.classes:
            known = self._outputs = (
                examples.classes,
                Outputs(examples.classes, examples.float_labels),
            )
        return known[1]

    def _serves(self, name: str, version: str) -> bool:
        return name == self._name and version in self._versions

    def _check_model(self, name: str, version: str) -> None:
        if not self._serves(name, version):
            wanted = quoted(name) + (f" at version {quoted(version)}" if version else "")
            raise NotFound(
                f"this server has the model {quoted(self._name)} at version "
                f"{quoted(self._version)}, not {wanted}; see its --model-name and --model-version",
                reason="UNKNOWN_MODEL",
            )


def _k(request: pb.ModelInferRequest) -> int | None:
    if "k" not in request.parameters:
        return None
    k = request.parameters["k"]
    if k.WhichOneof("parameter_choice") not in ("int64_param", "uint64_param"):
        raise InvalidInput("the parameter k must be a whole number", reason="WRONG_TYPE")
    return k.int64_param or k.uint64_param
