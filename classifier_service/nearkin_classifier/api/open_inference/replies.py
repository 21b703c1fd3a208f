"""Turns a model's answers into tensors, typed and ordered as scikit-learn's would be."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, quoted
from nearkin.wire import put_arrays
from nearkin_classifier.api.open_inference.open_inference_pb2 import ModelInferResponse
from nearkin_classifier.api.open_inference.options import Output
from nearkin_classifier.model import Answers

_NAMES = get_args(Output)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]{1,3})?")
_CONTENTS = {"BOOL": "bool_contents", "INT64": "int64_contents", "BYTES": "bytes_contents"}


class Outputs:
    def __init__(self, classes: Sequence[str], float_labels: bool = False) -> None:
        self.label_type, self._labels = _typed(classes, float_labels)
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
        else:
            getattr(tensor.contents, _CONTENTS[datatype]).extend(array.tolist())


def _typed(classes: Sequence[str], float_labels: bool) -> tuple[str, NDArray[Any]]:
    """The classes as booleans or numbers where that loses nothing, as with 7.0 but not 007."""
    if sorted(name.lower() for name in classes) == ["false", "true"]:
        return "BOOL", np.array([name.lower() == "true" for name in classes])
    if all(map(_NUMBER.fullmatch, classes)):
        exact = list(map(Decimal, classes))
        is_whole = not float_labels and all(name.lstrip("-").isdecimal() for name in classes)
        if len(set(exact)) == len(exact):
            if is_whole and all(-(2**63) <= number < 2**63 for number in exact):
                return "INT64", np.array(list(map(int, exact)), "<i8")
            if not is_whole and all(Decimal(repr(float(number))) == number for number in exact):
                return "FP64", np.array(exact, "<f8")
    return "BYTES", np.array([name.encode() for name in classes], object)
