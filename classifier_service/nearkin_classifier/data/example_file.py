"""Reading a file of examples to add or correct."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.classifier.results import ClassifierInfo
from nearkin.errors import InvalidInput, listed, quoted
from nearkin.progress import note
from nearkin_classifier.data.query_file import feature_columns, feature_positions
from nearkin_common.tables import ReadOptions, Table, read_table


class ExampleFile:
    """Its labelled rows. Their features are read as those of a file to classify are."""

    def __init__(self, path: Path, model: ClassifierInfo, options: ReadOptions) -> None:
        self._model, self._id_name = model, model.id_name or "id"
        names = [self._id_name, model.label_name, *(feature.name for feature in model.features)]
        self._table = table = read_table(path, options, expected_names=names)
        try:
            table.read(self._read)
        finally:
            for text in table.notes:
                note(text)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """A row with no id gets one from its values, so that a file can be added twice."""
        copies = Counter[str]()
        for row in self._rows.tolist():
            example = {name: column[row] for name, column in self._columns.items()}
            if self._has_features and not example.get(self._id_name):
                digest = _digest([v for name, v in example.items() if name != self._id_name])
                example[self._id_name] = _digest([digest, copies[digest]])
                copies[digest] += 1
            yield example

    def place(self, index: int) -> str:
        return self._table.where(int(self._rows[index]))

    def _read(self, table: Table) -> None:
        model, features = self._model, self._model.features
        names = {feature.name for feature in features}
        label, ids = (
            _position(table, [name for name in wanted if name not in names])
            for wanted in ([model.label_name, "label"], [self._id_name, "id"])
        )
        is_relabelling = table.has_header and all(_position(table, [n]) is None for n in names)
        self._has_features = ids is None or not is_relabelling
        positions = feature_positions(table, features, model.classes) if self._has_features else []
        others = [p for p in range(len(table.names)) if p not in {*positions, label, ids}]
        if label is None and not table.has_header and len(others) == 1:
            label = others.pop()
        if label is None:
            raise InvalidInput(
                f"{table.source} has no column {quoted(model.label_name)} for the labels; its "
                f"columns are {listed(table.names)}",
                reason="UNKNOWN_COLUMN",
            )
        if others:
            table.notes.append(f"passed over {listed([table.names[p] for p in others])}")

        self._columns: dict[str, Any] = feature_columns(
            table, positions, features[: len(positions)]
        )
        codes, labels = table.codes(label)
        self._columns[model.label_name] = np.array([*labels, ""], object)[codes]
        self._rows = np.flatnonzero(codes >= 0)
        if unlabelled := len(table) - len(self._rows):
            first = table.where(int(codes.argmin()), label)
            table.notes.append(
                f"rows left out for having no label: {unlabelled:,}; the first is {first}"
            )
        if ids is not None:
            codes, texts = table.ids(ids)
            self._columns[self._id_name] = np.array([*texts, ""], object)[codes]


def _position(table: Table, names: list[str]) -> int | None:
    exact = (table.names.index(name) for name in names[:1] if name in table.names)
    return next(exact, table.find(names))


def _digest(values: list[Any]) -> str:
    plain = [
        each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in values
    ]
    return "x" + hashlib.sha256(repr(plain).encode()).hexdigest()[:15]
