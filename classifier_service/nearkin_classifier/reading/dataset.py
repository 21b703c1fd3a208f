"""Reading the examples to train on, from a built-in name, a file or a DataFrame."""

import dataclasses
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nearkin.classifier.options import AUTO, ClassifierOptions, FixedSettings
from nearkin.errors import InvalidInput, listed, quoted
from nearkin.plugins import Data
from nearkin.progress import note, progress
from nearkin_classifier.features import loosely
from nearkin_classifier.fitting.splits import blocks_of
from nearkin_classifier.model import Examples
from nearkin_classifier.reading.columns import Column
from nearkin_classifier.reading.roles import check_not_measured, likely_label, named_label, why_id
from nearkin_classifier.search.shortlist import Ints
from nearkin_classifier.voting import Codes
from nearkin_common.tables import Table, read_table
from nearkin_common.tables.missing import is_missing

if TYPE_CHECKING:
    import pandas as pd

Notify = Callable[[str], None]

IRIS = "iris"
MAX_CLASSES = 10_000
MAX_LABEL_BYTES = 2**20  # of all classes' names together, since every reply lists them

_IRIS_FEATURES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
_TEXTBOOK = {"k": 3, "scale": "none", "metric": "euclidean", "weights": "uniform"}


@dataclass(frozen=True)
class Dataset:
    examples: Examples
    blocks: Ints  # rows with the same number here stay on one side of every split
    pins: FixedSettings


@progress("Reading")
def load(data: Data, options: ClassifierOptions) -> Dataset:
    pins = options
    is_iris = isinstance(data, str) and data == IRIS
    if is_iris:
        data = _iris()
        unset = [name for name in _TEXTBOOK if getattr(pins, name) in (None, AUTO)]
        pins = dataclasses.replace(pins, **{name: _TEXTBOOK[name] for name in unset})  # type: ignore[arg-type]
    table = read_table(Path(data) if isinstance(data, str) else data, options)
    notes: list[str] = []
    try:
        examples, groups = _examples(table, options, notes.append)
    finally:
        for text in [] if is_iris else table.notes + notes:
            note(text)
    del table
    pa.default_memory_pool().release_unused()  # else Arrow keeps the table's memory while we fit
    if is_iris:
        examples = dataclasses.replace(examples, source=IRIS)
    return Dataset(examples, blocks_of(examples.rows, groups), pins)


def _iris() -> "pd.DataFrame":
    import pandas as pd
    from sklearn.datasets import load_iris

    iris = load_iris()
    frame = pd.DataFrame(iris.data, columns=_IRIS_FEATURES)
    return frame.assign(species=iris.target_names[iris.target])


def _examples(
    table: Table, roles: ClassifierOptions, note: Notify
) -> tuple[Examples, Codes | None]:
    """The table's labelled rows, and the group of each."""
    label, group = (None if c is None else table.position(c) for c in (roles.label, roles.group))
    ignored, kept, texts = (
        {table.position(column) for column in columns or ()}
        for columns in (roles.ignore, roles.keep, roles.text)
    )
    if label is not None and label in {group, *ignored}:
        raise InvalidInput(f"the label {quoted(table.names[label])} cannot be ignored or a group")

    found = named_label(table, {group, *ignored}) if label is None else None
    label = found.position if found else label
    columns = {}
    for position, name in enumerate(table.names):
        if position in (label, group) or position in ignored:
            continue
        column = Column.read(table, position, position in texts)
        why = None if position in kept | texts else why_id(table, position, column)
        if not column.value_count:
            note(f"left out {quoted(name)}: it is empty")
        elif why:
            note(f"left out {quoted(name)}: {why} (--keep {position + 1} learns from it)")
        else:
            columns[position] = column
    if label is None and columns:
        found = likely_label(table, columns)
        label = found.position
        del columns[label]
    if found:
        name = quoted(table.names[found.position])
        note(f"the label is {name}: {found.why} (--label names another)")
    if label is None or not columns:
        raise InvalidInput(
            f"{table.source} has no column to learn from beside the label", reason="NO_FEATURES"
        )

    labels, classes = _labels(table, label, note)
    labelled = np.flatnonzero(labels >= 0)
    features, rows = [], np.empty((len(labelled), len(columns)))
    for place, position in enumerate(list(columns)):
        column = columns.pop(position)
        features.append(column.feature(table.names[position]))
        rows[:, place] = column.values[labelled]
    if as_text := [feature.name for feature in features if feature.categories is not None]:
        note(f"read as categories: {listed(as_text)}")
    if gappy := [feature.name for feature in features if feature.may_be_missing]:
        note(f"values are missing, and so may be in requests, in {listed(gappy)}")
    numbers = (labelled + 1).astype(np.int32)
    return (
        Examples(
            table.source, table.names[label], features, classes, rows, labels[labelled], numbers
        ),
        None if group is None else table.codes(group)[0][labelled],
    )


def _labels(table: Table, position: int, note: Notify) -> tuple[Codes, list[str]]:
    """Each row's class, or -1 where it has none; and the classes, in order."""
    codes, texts = table.codes(position)
    name = quoted(table.names[position])
    check_not_measured(table, position, len(texts))
    if len(texts) > MAX_CLASSES or sum(len(text.encode()) for text in texts) > MAX_LABEL_BYTES:
        raise InvalidInput(
            f"{table.source}: {name} has {len(texts):,} classes; the limit is {MAX_CLASSES:,}, "
            f"with {MAX_LABEL_BYTES:,} bytes of names in all",
            reason="TOO_MANY_CLASSES",
        )
    if len(texts) < 2:
        raise InvalidInput(
            f"{table.source}: {name} has {'only one class' if texts else 'no labels'}, and a "
            "classifier needs two; name another column with --label",
            reason="TOO_FEW_CLASSES",
        )
    if unlabelled := np.count_nonzero(codes < 0):
        first = table.where(int(codes.argmin()), position)
        note(f"rows left out for having no label: {unlabelled:,}; the first is {first}")
    if doubtful := [text for text in texts if is_missing(text)]:
        note(f"{listed(doubtful)} counts as a class; only an empty label leaves its row out")
    spellings = Counter(map(loosely, texts))
    if alike := sorted((text for text in texts if spellings[loosely(text)] > 1), key=loosely):
        note(f"labels that look alike stay different classes: {listed(alike)}")
    classes = sorted(texts, key=lambda text: (len(text) if text.isdecimal() else np.inf, text))
    place = {text: place for place, text in enumerate(classes)}
    return np.array([*(place[text] for text in texts), -1], np.int32)[codes], classes
