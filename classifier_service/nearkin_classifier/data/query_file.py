"""Reading a file of rows to classify."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from nearkin.classifier.results import ClassifierInfo, Feature
from nearkin.errors import InvalidInput, listed
from nearkin.progress import note
from nearkin_classifier.data.roles import why_id
from nearkin_classifier.encoders import read_column
from nearkin_common.arrays import Doubles
from nearkin_common.tables import ReadOptions, Table, read_table
from nearkin_common.tables.faults import Faults


class QueryFile:
    def __init__(self, path: Path, model: ClassifierInfo, options: ReadOptions) -> None:
        names = [feature.name for feature in model.features]
        self._table = table = read_table(path, options, expected_names=names)
        self.names = table.names
        positions = feature_positions(table, model.features, model.classes)
        self.features = table.read(lambda table: feature_columns(table, positions, model.features))
        for text in table.notes:
            note(text)

    def __len__(self) -> int:
        return len(self._table)

    def cells(self) -> Iterator[tuple[str, ...]]:
        return zip(*map(self._table.texts, range(len(self.names))), strict=True)


def feature_columns(
    table: Table, positions: Sequence[int], features: Sequence[Feature]
) -> dict[str, Doubles | list[str]]:
    """Each feature's cells by its name. One error names the faults of all."""
    columns, faults = {}, Faults()
    for feature, position in zip(features, positions, strict=True):
        with faults.gathering():
            columns[feature.name] = _column(table, position, feature)
    faults.refuse()
    return columns


def _column(table: Table, position: int, feature: Feature) -> Doubles | list[str]:
    if feature.kind == "number":
        return table.numbers(position)
    if feature.kind == "vector":
        vectors = table.vectors(position, feature.dimensions)
        return table.texts(position) if vectors is None else vectors
    if feature.kind == "date" and table.is_numeric(position):  # such as a spreadsheet's days
        return list(map(str, table.times(position).astype("datetime64[s]")))
    if feature.kind == "date":
        with suppress(InvalidInput):  # the server may still read them, in training's format
            if dates := table.dates(position):
                return list(map(str, dates[0].astype("datetime64[s]")))
    return table.texts(position)


def feature_positions(
    table: Table, features: Sequence[Feature], classes: Sequence[str]
) -> Sequence[int]:
    """The column of each feature: by name where the file and the model both have names."""
    names = [feature.name for feature in features]
    exact = {name: position for position, name in enumerate(table.names)}
    has_names = not all(name.removeprefix("column").isdecimal() for name in names)
    found = [exact[name] if name in exact else table.find([name]) for name in names]
    matched = [position for position in found if position is not None]
    is_whole = len(set(matched)) == len(names)
    if table.has_header and is_whole:
        return matched
    if table.has_header and has_names:
        absent = [n for i, n in enumerate(names) if found[i] is None or found[i] in found[:i]]
        raise InvalidInput(
            f"{table.source} has no column for {listed(absent)}; its columns are "
            f"{listed(table.names)}. Rename them, or give --no-header --skip 1 to take them in the "
            "model's order",
            reason="NO_FEATURE",
        )

    positions = list(range(len(table.names)))
    if len(positions) > len(names):
        positions = _without_extras(table, features, classes, matched if is_whole else [])
    if len(positions) != len(names):
        raise InvalidInput(
            f"{table.source} has {len(table.names):,} columns, and nothing tells which are the "
            f"model's {len(names):,} features; give it a header with {listed(names)}",
            reason="WRONG_SHAPE",
        )
    taken = ", ".join(str(position + 1) for position in positions[:20])
    taken += ", …" * (len(positions) > 20)
    table.notes.append(f"{table.source}: the features, in the model's order, are columns {taken}")
    return positions


def _without_extras(
    table: Table, features: Sequence[Feature], classes: Sequence[str], matched: list[int]
) -> list[int]:
    """The columns left after setting aside a label column and a leading id.

    `matched` is where the features stood in a training file that had no header either.
    """
    columns, last = range(len(table.names)), len(table.names) - 1
    spare = set(columns) - set(matched) if matched else set()
    labels = {p for p in {0, last, *spare} if _holds_labels(table, p, classes)}
    if spare & labels and last in {*labels, *matched}:
        return matched
    ends = labels & {0, last}
    if not ends and features[-1].kind == "number" and not table.is_numeric(last):
        ends = {last}  # words cannot be the last feature, which is a number
    kept = [p for p in columns if {p} != ends]  # labels at both ends are ambiguous: both stay
    if len(kept) > len(features) and why_id(table, 0, read_column(table, 0)):
        return [p for p in kept if p != 0]
    return kept


def _holds_labels(table: Table, position: int, classes: Sequence[str]) -> bool:
    """Whether nearly all its cells are the model's classes, or empty."""
    if table.lists(position) is not None:
        return False
    codes, texts = table.codes(position)
    known = set(classes)
    return bool(np.array([*(text in known for text in texts), True])[codes].mean() > 0.9)
