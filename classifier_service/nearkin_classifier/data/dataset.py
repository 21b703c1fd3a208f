"""Reading the examples to train on, from a built-in name, a file or a DataFrame."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from nearkin.classifier.options import AUTO, FitOptions, FixedSettings
from nearkin.errors import InvalidInput, listed, quoted
from nearkin.plugins import Data
from nearkin.progress import note, progress
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.id_column import with_column, with_found_column
from nearkin_classifier.data.ids import Ids
from nearkin_classifier.data.labels import read_labels
from nearkin_classifier.data.roles import is_overflow, likely_label, named_label, why_id
from nearkin_classifier.data.splits import split_groups
from nearkin_classifier.encoders import read_column
from nearkin_classifier.encoders.base import Column, Feature
from nearkin_classifier.encoders.category import CategoricalFeature
from nearkin_classifier.encoders.sentences import SentenceModel
from nearkin_classifier.encoders.text import TextFeature
from nearkin_classifier.encoders.vector import VectorFeature
from nearkin_classifier.release import IRIS
from nearkin_common.arrays import Ints, Longs
from nearkin_common.tables import Table, read_table
from nearkin_common.tables.faults import Faults

_KINDS = {
    "category": "categories",
    "date": "dates",
    "time": "times of day",
    "free text": "free text",
    "vector": "vectors",
}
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
    table = read_table(data, options)
    try:
        examples, groups = table.read(lambda table: _examples(table, options))
    finally:
        for text in table.notes:
            note(text)
    del table
    pa.default_memory_pool().release_unused()  # else Arrow keeps the table's memory while we fit
    fixed = _settings(examples.features, options)
    return Dataset(examples, split_groups(examples.rows, groups), fixed)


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
    fixed = _settings(examples.features, fixed)
    return Dataset(replace(examples, source=IRIS), split_groups(examples.rows, groups), fixed)


def _examples(table: Table, roles: FitOptions) -> tuple[Examples, Ints | None]:
    """The table's labelled rows, and the group of each."""
    label, group = (None if c is None else table.position(c) for c in (roles.label, roles.group))
    id_column = None if roles.id_column is None else table.position(roles.id_column)
    ignored = {id_column, *map(table.position, roles.ignore)}
    if label is not None and label in {group, *ignored}:
        raise InvalidInput(
            f"the label {quoted(table.names[label])} cannot be ignored, a group or the ids"
        )

    found, faults = None, Faults()
    with faults.gathering():
        found = named_label(table, {group, *ignored}) if label is None else None
    label, is_in_doubt = found.position if found else label, bool(faults)
    columns, passed_over = _columns(table, roles, {label, group, *ignored}, faults)
    if label is None and columns and not is_in_doubt:
        with faults.gathering():
            found = likely_label(table, columns)
            label = found.position
            del columns[label]
    faults.refuse()
    if found:
        name = quoted(table.names[found.position])
        table.notes.append(f"the label is {name}: {found.why} (--label names another)")
    if label is None or not columns or (passed_over and all(map(_is_blank, columns.values()))):
        advice = f"; --free-text or --keep learns from {listed(passed_over)}" * bool(passed_over)
        raise InvalidInput(
            f"{table.source} has no column to learn from beside the label{advice}",
            reason="NO_FEATURES",
        )

    labels, classes = read_labels(table, label, are_codes=label in map(table.position, roles.text))
    labelled = np.flatnonzero(labels >= 0)
    features = _with_sentences([c.feature for c in columns.values()], roles.embedding_model)
    rows = np.empty((len(labelled), sum(1 + feature.width for feature in features)))
    end = len(features)
    for index, position in enumerate(list(columns)):
        column = columns.pop(position)
        rows[:, index] = column.values[labelled]
        if column.coordinates is not None:
            start, end = end, end + column.feature.width
            rows[:, start:end] = column.coordinates[labelled]
    for kind, plural in _KINDS.items():
        if names := [feature.name for feature in features if feature.kind == kind]:
            table.notes.append(f"read as {plural}: {listed(names)}")
    if with_gaps := [feature.name for feature in features if feature.may_be_missing]:
        table.notes.append(f"values are missing, and so may be in requests, in {listed(with_gaps)}")
    used = {feature.name for feature in features}
    left_out = [name for name in table.names if name not in used]
    ids = Ids.derive(features, rows, classes, labels := labels[labelled])
    if id_column is None:
        ids = with_found_column(ids, table, labelled, passed_over)
    else:
        ids = with_column(ids, table, id_column, labelled)
    arrays = rows, labels, (labelled + 1).astype(np.int32), ids, np.zeros(len(rows), np.int64)
    examples = Examples(table.source, table.names[label], features, classes, *arrays, left_out)
    return (
        replace(examples, float_labels=table.is_float(label)),
        None if group is None else table.codes(group)[0][labelled],
    )


def _columns(
    table: Table, roles: FitOptions, taken: Collection[int | None], faults: Faults
) -> tuple[dict[int, Column], list[str]]:
    """The columns to learn from, by position; and the names of those that look like ids."""
    kept, categorical, free = (
        set(map(table.position, names)) for names in (roles.keep, roles.text, roles.free_text)
    )
    columns, ids = {}, []
    for position, name in enumerate(table.names):
        if position in taken:
            continue
        column = None
        with faults.gathering():
            if position in free | categorical:
                kind = TextFeature if position in free else CategoricalFeature
                column = kind.read(table, position)
            else:
                column = read_column(table, position, by_cosine=roles.metric in (AUTO, "cosine"))
        if column is None:
            continue
        is_wanted = position in kept | categorical | free
        if not column.distinct_count:
            why = "it is empty"
        elif not is_wanted and is_overflow(table, position, column):
            why = "it has no name, and is nearly empty"
        elif not is_wanted and (id_like := why_id(table, position, column)):
            why = f"{id_like} (--keep {position + 1} learns from it)"
            ids.append(name)
        else:
            columns[position] = column
            continue
        table.notes.append(f"left out {quoted(name)}: {why}")
    return columns, ids


def _is_blank(column: Column) -> bool:
    """Whether the column says the same, or nothing, of nearly every row."""
    gaps = np.isnan(column.values).mean()
    return bool(
        gaps > 0.95 or (column.distinct_count == 1 and not gaps and not column.feature.width)
    )


def _with_sentences(features: list[Feature], name: str | None) -> list[Feature]:
    """The features, with the embedding model of this name in those that are free text."""
    if name is None:
        return features
    if not any(isinstance(feature, TextFeature) for feature in features):
        raise InvalidInput("--embedding-model needs free text; name its column with --free-text")
    model = SentenceModel.open(name)
    return [f.with_sentences(model) if isinstance(f, TextFeature) else f for f in features]


def _settings(features: Sequence[Feature], given: FixedSettings) -> FixedSettings:
    """A lone text or vector is a direction already, so it is compared by cosine, and not scaled."""
    is_direction = len(features) == 1 and isinstance(features[0], TextFeature | VectorFeature)
    if is_direction and given.scale in (AUTO, "none"):
        metric = "cosine" if given.metric == AUTO else given.metric
        return replace(given, scale="none", metric=metric)
    if given.metric == "cosine":
        raise InvalidInput(
            "--metric cosine needs one unscaled feature, of vectors or free text. Beside other "
            "features, these are compared by direction without it"
        )
    return given
