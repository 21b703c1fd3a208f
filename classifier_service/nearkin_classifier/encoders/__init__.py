"""The kinds of feature. Each reads its column, encodes callers' values, and describes its range."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nearkin_classifier.encoders.base import Column, Feature
from nearkin_classifier.encoders.category import CategoricalFeature
from nearkin_classifier.encoders.number import NumericFeature

if TYPE_CHECKING:
    from nearkin_common.tables import Table


def read_column(table: "Table", position: int, *, categorical: bool = False) -> Column:
    is_numeric = not categorical and table.is_numeric(position)
    return (NumericFeature if is_numeric else CategoricalFeature).read(table, position)


def load_feature(stored: Mapping[str, Any]) -> Feature:
    return (CategoricalFeature if stored.get("kind") == "category" else NumericFeature).load(stored)
