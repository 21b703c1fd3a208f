"""Reading the examples to train on, from a built-in name, a file or a DataFrame."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from nearkin.classifier.options import AUTO, FitOptions, FixedSettings
from nearkin.errors import InvalidInput, listed, quoted
from nearkin.plugins import Data
from nearkin.progress import note, progress
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.roles import likely_label, named_label, why_id
from nearkin_classifier.data.splits import split_groups
from nearkin_classifier.encoders import read_column
from nearkin_classifier.encoders.category import normalize
from nearkin_classifier.release import IRIS
from nearkin_common.arrays import Ints, Longs
from nearkin_common.tables import Table, read_table
from nearkin_common.tables.missing import is_missing

MAX_CLASSES = 10_000
MAX_LABEL_BYTES = 2**20  # of all classes' names together, since every reply lists them

_IRIS_FEATURES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


@dataclass(frozen=True)
class Dataset:
    examples: Examples
    groups: Longs  # rows with the same number here stay on one side of every split
    fixed: FixedSettings


@progress("Reading")
def load(data: Data, options: FitOptions) -> Dataset:
    if isinstance(data, str) and data == IRIS:
        return _iris(options)
    table = read_table(Path(data) if isinstance(data, str) else data, options)
    try:
        examples, groups = _examples(table, options)
    finally:
        for text in table.notes:
            note(text)
    del table
    pa.default_memory_pool().release_unused()  # else Arrow keeps the table's memory while we fit
    return Dataset(examples, split_groups(examples.rows, groups), options)


def _iris(options: FitOptions) -> Dataset:
    """Iris, with the textbook's value for each setting that the user left open."""
    from sklearn.datasets import load_iris

    iris = load_iris()
    frame = pd.DataFrame(iris.data, columns=_IRIS_FEATURES)
    table = read_table(frame.assign(species=iris.target_names[iris.target]), options)
    examples, groups = _examples(table, options)
    fixed = FixedSettings(
        k=3 if options.k is None else options.k,
        scale="none" if options.scale == AUTO else options.scale,
        metric="euclidean" if options.metric == AUTO else options.metric,
        weights="uniform" if options.weights == AUTO else options.weights,
    )
    return Dataset(replace(examples, source=IRIS), split_groups(examples.rows, groups), fixed)


def _examples(table: Table, roles: FitOptions) -> tuple[Examples, Ints | None]:
    """The table's labelled rows, and the group of each."""
    label, group = (None if c is None else table.position(c) for c in (roles.label, roles.group))
    ignored, kept, categorical = (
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
        column = read_column(table, position, categorical=position in categorical)
        why = None if position in kept | categorical else why_id(table, position, column)
        if not column.distinct_count:
            table.notes.append(f"left out {quoted(name)}: it is empty")
        elif why:
            table.notes.append(
                f"left out {quoted(name)}: {why} (--keep {position + 1} learns from it)"
            )
        else:
            columns[position] = column
    if label is None and columns:
        found = likely_label(table, columns)
        label = found.position
        del columns[label]
    if found:
        name = quoted(table.names[found.position])
        table.notes.append(f"the label is {name}: {found.why} (--label names another)")
    if label is None or not columns:
        raise InvalidInput(
            f"{table.source} has no column to learn from beside the label", reason="NO_FEATURES"
        )

    labels, classes = _labels(table, label)
    labelled = np.flatnonzero(labels >= 0)
    features, rows = [], np.empty((len(labelled), len(columns)))
    for index, position in enumerate(list(columns)):
        column = columns.pop(position)
        features.append(column.feature)
        rows[:, index] = column.values[labelled]
    if names := [feature.name for feature in features if not feature.is_numeric]:
        table.notes.append(f"read as categories: {listed(names)}")
    if with_gaps := [feature.name for feature in features if feature.may_be_missing]:
        table.notes.append(f"values are missing, and so may be in requests, in {listed(with_gaps)}")
    numbers = (labelled + 1).astype(np.int32)
    used = {feature.name for feature in features}
    left_out = [name for name in table.names if name not in used]
    arrays = rows, labels[labelled], numbers
    return (
        Examples(table.source, table.names[label], features, classes, *arrays, left_out),
        None if group is None else table.codes(group)[0][labelled],
    )


def _labels(table: Table, position: int) -> tuple[Ints, list[str]]:
    """Each row's class, or -1 where it has none; and the classes, in order."""
    codes, texts = table.codes(position)
    name = quoted(table.names[position])
    if len(table) >= 100 and len(texts) > 0.9 * len(table):  # a measurement, or an id
        raise InvalidInput(
            f"{table.source}: {name} has {len(texts):,} different values in {len(table):,} rows, "
            "so it holds no classes; name another column with --label",
            reason="TOO_MANY_CLASSES",
        )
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
        table.notes.append(
            f"rows left out for having no label: {unlabelled:,}; the first is {first}"
        )
    if doubtful := [text for text in texts if is_missing(text)]:
        table.notes.append(
            f"{listed(doubtful)} counts as a class; only an empty label leaves its row out"
        )
    spellings = Counter(map(normalize, texts))
    if alike := sorted((text for text in texts if spellings[normalize(text)] > 1), key=normalize):
        table.notes.append(f"labels that look alike stay different classes: {listed(alike)}")
    classes = sorted(texts, key=lambda text: (len(text) if text.isdecimal() else np.inf, text))
    index = {text: index for index, text in enumerate(classes)}
    return np.array([*(index[text] for text in texts), -1], np.int32)[codes], classes
