"""A labelled table, encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from nearkin_classifier.encoders import load_feature
from nearkin_classifier.encoders.base import Feature
from nearkin_common.arrays import Doubles, Ints, Longs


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
    def load(cls, stored: Mapping[str, Any]) -> Self:
        features = []
        for index, feature in enumerate(stored["features"]):
            if (name := f"categories-{index}") in stored:
                feature = feature | {"categories": stored[name]}
            features.append(load_feature(feature))
        arrays = stored["examples-rows"], stored["examples-labels"], stored["examples-numbers"]
        return cls(stored["source"], stored["label"], features, stored["classes"], *arrays)
