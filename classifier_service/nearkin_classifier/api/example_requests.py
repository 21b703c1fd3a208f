"""Reads the examples of a request: their ids, labels and values."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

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


class Given(NamedTuple):
    id: str
    label: str
    values: dict[str, Value] | None  # by name


class Labels:
    """Takes labels for the classes that they mean, and keeps count of the new ones."""

    def __init__(self, classes: Sequence[str], labels: Sequence[str]) -> None:
        """A new class is spelt as most of the `labels` that mean it are."""
        self.new: list[str] = []
        self._classes, self._size = set(classes), sum(len(name.encode()) for name in classes)
        counts = Counter(label.strip() for label in labels if label not in self._classes)
        usual = sorted(counts, key=lambda label: (-counts[label], len(label)))
        self._alike = {_key(name): name for name in reversed([*classes, *usual])} if usual else {}

    def meant(self, label: str) -> str:
        name = label if label in self._classes else self._alike[_key(label)]
        if name not in self._classes:
            self._classes.add(name)
            self.new.append(name)
            self._size += len(name.encode())
            if len(self._classes) > limits.MAX_CLASSES or self._size > limits.MAX_LABEL_BYTES:
                raise InvalidInput(
                    f"a model may have {limits.MAX_CLASSES:,} classes, with "
                    f"{limits.MAX_LABEL_BYTES:,} bytes of names in all",
                    reason="TOO_MANY_CLASSES",
                )
        return name


def read_example(
    example: pb.Example, model: Model, largest: Sequence[float], spare_id: str
) -> Given:
    """Its id and its label may stand among its features. If it has values, it needs no id."""
    limits.check_range("its size in bytes", example.ByteSize(), 0, limits.MAX_EXAMPLE_BYTES)
    schema, table = model.schema, model.examples
    pairs = [(feature.name, read_value(feature)) for feature in example.features]
    id_names, label_names = (
        [name for name in names if name and name not in schema.indices]
        for names in ([table.ids.column, "id"], [table.label_name, "label"])
    )
    example_id = example.id or _first_text(pairs, id_names)
    if not (label := example.label or _first_text(pairs, label_names)).strip():
        raise InvalidInput("it has no label", reason="MISSING_VALUE")
    pairs = [pair for pair in pairs if pair[0] not in id_names + label_names]
    if all(name in schema.left_out for name, _ in pairs):
        return Given(checked_id(example_id), label, None)

    values = schema.ordered([value for _, value in pairs], [name for name, _ in pairs])
    cells = schema.cells(values, largest)
    schema.check_present(cells)
    lasting = dict(zip(schema.indices, map(_lasting, schema.features, values, cells), strict=True))
    return Given(checked_id(example_id or spare_id), label, lasting)


def _first_text(pairs: Sequence[tuple[str, Value]], names: Sequence[str]) -> str:
    """The value under the first of `names` that there is, as text."""
    value = next((value for name in names for other, value in pairs if other == name), "")
    if isinstance(value, np.ndarray):
        raise InvalidInput("an id or a label is a text or a number", reason="WRONG_TYPE")
    return "" if isinstance(value, float) and math.isnan(value) else as_text(value)


def _key(label: str) -> str:
    return normalize(plain_id(label.strip())).rstrip(".")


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
