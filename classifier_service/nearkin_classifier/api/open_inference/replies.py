"""Turns a model's answers into tensors, typed and ordered as scikit-learn's would be."""

import math
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, quoted
from nearkin.wire import put_arrays
from nearkin_classifier.api.open_inference.open_inference_pb2 import ModelInferResponse
from nearkin_classifier.api.open_inference.options import Output
from nearkin_classifier.model import Answers

_NAMES = get_args(Output)


class Outputs:
    def __init__(self, classes: Sequence[str]) -> None:
        self.label_type, self._labels = _typed(classes)
        self._order = np.argsort(self._labels)  # UTF-8 sorts as its code points do
        self.classes = [classes[index] for index in self._order]  # the columns of predict_proba
        texts = [name.encode() for name in classes]
        self._length_prefixed = np.array(
            [len(text).to_bytes(4, "little") + text for text in texts], object
        )
        self._label_bytes = max(map(len, texts)) + 10

    def row_bytes(self, names: Sequence[str]) -> int:
        """The most that one row takes in a reply with these outputs, which must be known ones."""
        for index, name in enumerate(names):
            if name not in _NAMES or name in names[:index]:
                raise InvalidInput(
                    f"ask for predict or predict_proba, once each, and not for {quoted(name)}",
                    reason="UNKNOWN_OUTPUT",
                )
        shares = 8 * len(self.classes)
        return sum(shares if name == "predict_proba" else self._label_bytes for name in names)

    def add(self, reply: ModelInferResponse, name: str, answers: Answers, *, raw: bool) -> None:
        if name == "predict_proba":
            datatype, array = "FP64", answers.probabilities.take(self._order, axis=1)
        else:
            datatype = self.label_type
            labels = self._length_prefixed if raw and datatype == "BYTES" else self._labels
            array = labels[answers.labels]
        shape = (len(array), 1) if name == "predict" else array.shape  # as MLServer and KServe
        tensor = reply.outputs.add(name=name, datatype=datatype, shape=shape)
        tensor.parameters["content_type"].string_param = "str" if datatype == "BYTES" else "np"
        if raw:
            packed = b"".join(array.tolist()) if datatype == "BYTES" else array.tobytes()
            reply.raw_output_contents.append(packed)
        elif datatype == "FP64":
            put_arrays(tensor.contents, fp64_contents=array)
        elif datatype == "INT64":
            tensor.contents.int64_contents.extend(array.tolist())
        else:
            tensor.contents.bytes_contents.extend(array.tolist())


def _typed(classes: Sequence[str]) -> tuple[str, NDArray[Any]]:
    """The classes as numbers where that loses nothing, as with 7 or 7.0 but not 007; else bytes."""
    for datatype, layout, kind in [("INT64", "<i8", int), ("FP64", "<f8", float)]:
        try:
            numbers = np.array([kind(name) for name in classes], layout)
        except (ValueError, OverflowError):
            continue
        listed = numbers.tolist()
        if list(map(repr, listed)) == list(classes) and all(map(math.isfinite, listed)):
            return datatype, numbers
    return "BYTES", np.array([name.encode() for name in classes], object)
