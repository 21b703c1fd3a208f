"""The kinds of feature. Each reads its column, encodes callers' values, and describes its range."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin_classifier.encoders.base import Column, Feature
from nearkin_classifier.encoders.category import CategoricalFeature
from nearkin_classifier.encoders.date import DateFeature, TimeFeature
from nearkin_classifier.encoders.number import NumericFeature
from nearkin_classifier.encoders.text import TextFeature, is_prose
from nearkin_classifier.encoders.vector import VectorFeature

if TYPE_CHECKING:
    from nearkin_common.tables import Table

_LOADERS: dict[str, Callable[[Mapping[str, Any]], Feature]] = {
    NumericFeature.kind: NumericFeature.load,
    CategoricalFeature.kind: CategoricalFeature.load,
    DateFeature.kind: DateFeature.load,
    TimeFeature.kind: TimeFeature.load,
    TextFeature.kind: TextFeature.load,
    VectorFeature.kind: VectorFeature.load,
}


def read_column(table: "Table", position: int, *, by_cosine: bool = True) -> Column:
    """The column as the kind of feature that its cells show it to be."""
    if table.is_numeric(position):
        return NumericFeature.read(table, position)
    if column := (
        VectorFeature.read(table, position, by_cosine)
        or DateFeature.read(table, position)
        or TimeFeature.read(table, position)
    ):
        return column
    column = CategoricalFeature.read(table, position)
    assert isinstance(column.feature, CategoricalFeature)
    if is_prose(column.feature.categories, int(np.count_nonzero(~np.isnan(column.values)))):
        return TextFeature.read(table, position)
    return column


def load_feature(stored: Mapping[str, Any]) -> Feature:
    return _LOADERS[stored.get("kind", NumericFeature.kind)](stored)  # format 1 named no kinds
