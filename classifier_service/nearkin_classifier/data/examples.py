"""A labelled table, encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from nearkin_classifier.encoders import load_feature
from nearkin_classifier.encoders.base import Feature
from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_common.registry import Part


@dataclass(frozen=True)
class Examples:
    source: str
    label_name: str
    features: Sequence[Feature]
    classes: Sequence[str]
    rows: Doubles  # (rows, features)
    labels: Ints  # indices into `classes`
    numbers: Ints  # each row's number among the table's data rows, counted from 1

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Longs) -> Self:
        return replace(
            self, rows=self.rows[chosen], labels=self.labels[chosen], numbers=self.numbers[chosen]
        )

    def stored(self) -> dict[str, Any]:
        features = [feature.stored() for feature in self.features]
        categories = {  # these can be long, so each list gets a file of its own
            f"categories-{index}": feature.pop("categories")
            for index, feature in enumerate(features)
            if "categories" in feature
        }
        return categories | {
            "label": self.label_name,
            "features": features,
            "classes": self.classes,
            "examples-rows": self.rows,
            "examples-labels": self.labels,
            "examples-numbers": self.numbers,
        }

    @classmethod
    def load(cls, stored: Mapping[str, Any], categorical: Sequence[int]) -> Self:
        """`categorical` holds the indices of the features that have categories."""
        features = [Part(feature) for feature in stored["features"]]
        for index in categorical:
            features[index]["categories"] = stored[f"categories-{index}"]
        arrays = stored["examples-rows"], stored["examples-labels"], stored["examples-numbers"]
        loaded = [load_feature(feature) for feature in features]
        return cls(stored["source"], stored["label"], loaded, stored["classes"], *arrays)
