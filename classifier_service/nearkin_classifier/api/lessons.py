"""Reads the examples of a request: their ids, labels and values."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, quoted
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api.requests import read_value
from nearkin_classifier.data.ids import texts_of
from nearkin_classifier.encoders.base import Feature, Value, as_text
from nearkin_classifier.encoders.category import normalize
from nearkin_classifier.model import Model
from nearkin_common.ids import plain_id


class Labels:
    """Takes labels for the classes that they mean, and keeps count of the new ones."""

    def __init__(self, model: Model) -> None:
        self.new: list[str] = []
        self._classes = set(model.examples.classes)
        self._size = sum(len(name.encode()) for name in self._classes)
        self._alike = {normalize(plain_id(name)): name for name in reversed(model.examples.classes)}

    def meant(self, label: str) -> str:
        if label in self._classes:
            return label
        if not (key := normalize(plain_id(label.strip()))):
            raise InvalidInput("it has no label", reason="MISSING_VALUE")
        if key not in self._alike:
            self._alike[key] = label = label.strip()
            self._size += len(label.encode())
            self.new.append(label)
            count = len(self._classes) + len(self.new)
            if count > limits.MAX_CLASSES or self._size > limits.MAX_LABEL_BYTES:
                raise InvalidInput(
                    f"a model may have {limits.MAX_CLASSES:,} classes, with "
                    f"{limits.MAX_LABEL_BYTES:,} bytes of names in all",
                    reason="TOO_MANY_CLASSES",
                )
        return self._alike[key]


def read_example(
    example: pb.Example, model: Model, largest: Sequence[float]
) -> tuple[str, str, dict[str, Value] | None]:
    """Its id, its label, and its values by name. The first two may stand among its features."""
    limits.check_range("its size in bytes", example.ByteSize(), 0, limits.MAX_EXAMPLE_BYTES)
    schema, table = model.schema, model.examples
    given = [(feature.name, read_value(feature)) for feature in example.features]

    def taken(*names: str) -> str:
        """The first of these columns that it has, as text. They are no features."""
        own = [name for name in names if name and name not in schema.indices]
        found = [value for name in own for other, value in given if other == name]
        given[:] = [(name, value) for name, value in given if name not in own]
        if found and isinstance(found[0], np.ndarray):
            raise InvalidInput("an id or a label is a text or a number", reason="WRONG_TYPE")
        return as_text(found[0]) if found and found[0] == found[0] else ""

    found_id, found_label = taken(table.ids.column, "id"), taken(table.label_name, "label")
    example_id, label = example.id or found_id, example.label or found_label
    if all(name in schema.left_out for name, _ in given):
        return example_id, label, None
    values = schema.ordered([value for _, value in given], [name for name, _ in given])
    cells = schema.cells(values, largest)
    schema.check_present(cells)
    return (
        example_id,
        label,
        {
            feature.name: _lasting(feature, value, cell)
            for feature, value, cell in zip(schema.features, values, cells, strict=True)
        },
    )


def _lasting(feature: Feature, value: Value, cell: float) -> Value:
    """The value in a form that another version reads alike, such as a date in ISO 8601."""
    if math.isnan(cell):
        return None
    if cell < 0 and texts_of(feature) is not None:
        return as_text(value)
    try:
        decoded = feature.decode(cell)
    except OverflowError:
        raise InvalidInput(
            f"{quoted(as_text(value))} is out of range", reason="OUT_OF_RANGE"
        ) from None
    return value if decoded is None else decoded


def checked_id(text: str) -> str:
    text = plain_id(text.strip())
    if not text:
        raise InvalidInput("an id is needed", reason="MISSING_VALUE")
    limits.check_range("an id's length", len(text), 1, limits.MAX_ID_LENGTH)
    if "\0" in text:
        raise InvalidInput(f"the id {quoted(text)} has a NUL character")
    return text


def assigned_id(seed: bytes, index: int) -> str:
    """It follows from the request, so that a retry gets the same from any replica."""
    return "x" + hashlib.blake2b(str(index).encode(), key=seed, digest_size=8).hexdigest()[:15]
