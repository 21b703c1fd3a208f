"""A labelled table, encoded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin_classifier.data.ids import Ids
from nearkin_classifier.encoders import load_feature
from nearkin_classifier.encoders.base import Column, EmbeddedFeature, Feature
from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_common.registry import Part


@dataclass(frozen=True)
class Examples:
    source: str
    label_name: str
    features: Sequence[Feature]
    classes: Sequence[str]
    rows: Doubles  # a cell for each feature, then the coordinates of the embedded ones
    labels: Ints  # indices into `classes`
    numbers: Ints  # each row's number among the table's data rows, counted from 1; 0 if added live
    ids: Ids
    lessons: Longs  # 0, or the `Lesson.rank` of a row that was added or corrected live
    left_out: Sequence[str] = ()  # the table's other columns, which a request may still have
    float_labels: bool = False  # the label column held floats, though a class is "1" and not "1.0"

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Longs) -> Self:
        return replace(
            self,
            rows=self.rows[chosen],
            labels=self.labels[chosen],
            numbers=self.numbers[chosen],
            ids=self.ids.take(chosen),
            lessons=self.lessons[chosen],
        )

    def ids_of(self, chosen: Longs) -> list[str]:
        return [text.decode() for text in self.ids.texts[chosen].tolist()]

    @property
    def longest_id(self) -> int:
        """In bytes."""
        return self.ids.texts.itemsize

    def first_rows(self, count: int) -> Longs:
        return np.arange(min(count, len(self)))

    def rows_at(self, chosen: Longs) -> Doubles:
        return self.rows[chosen]

    def values_of(self, row: int) -> list[float | str | None]:
        """As the table had them. A vector is None."""
        cells = self.rows[row, : len(self.features)].tolist()
        return [feature.decode(cell) for feature, cell in zip(self.features, cells, strict=True)]

    @property
    def dates(self) -> list[int]:
        """The features that are dates. Their columns of `rows` hold seconds since 1970, or NaN."""
        return [index for index, feature in enumerate(self.features) if feature.is_date]

    def fitted(self, groups: Longs) -> Self:
        """These examples, with embedded features that have learnt from them and from no others."""
        features, coordinates = list(self.features), []
        for index, feature, column in self._embedded():
            features[index], own = feature.fit(column, self.labels, groups)
            coordinates.append(own)
        return replace(self, features=features, rows=self._with(coordinates))

    def rows_of(self, others: "Examples") -> Doubles:
        """Other rows of the same table, such as held-out ones, as these features encode them."""
        pairs = zip(self._embedded(), others._embedded(), strict=True)
        return others._with([own.embed_column(column) for (_, own, _), (_, _, column) in pairs])

    def _embedded(self) -> Iterator[tuple[int, EmbeddedFeature, Column]]:
        end = len(self.features)
        for index, feature in enumerate(self.features):
            if isinstance(feature, EmbeddedFeature):
                start, end = end, end + feature.width
                yield index, feature, Column(feature, self.rows[:, index], self.rows[:, start:end])

    def _with(self, coordinates: Sequence[Doubles]) -> Doubles:
        if all(own.base is self.rows for own in coordinates):  # unchanged, so spare a copy
            return self.rows
        return np.hstack([self.rows[:, : len(self.features)], *coordinates])

    def stored(self) -> dict[str, Any]:
        features = [feature.stored() for feature in self.features]
        files = {  # arrays and lists can be long, so each gets a file of its own
            f"{name}-{index}": feature.pop(name)
            for index, feature in enumerate(features)
            for name in list(feature)
            if isinstance(feature[name], np.ndarray | list) and name != "missing_texts"
        }
        files |= {"examples-lessons": self.lessons} if self.lessons.any() else {}
        return (
            files
            | self.ids.stored()
            | {
                "left-out": list(self.left_out),
                "label": self.label_name,
                "float-labels": self.float_labels,
                "features": features,
                "classes": self.classes,
                "examples-rows": self.rows,
                "examples-labels": self.labels,
                "examples-numbers": self.numbers,
            }
        )

    @classmethod
    def load(cls, stored: Mapping[str, Any], categorical: Sequence[int]) -> Self:
        """`categorical` holds the indices of the features that have categories."""
        features = [Part(feature) for feature in stored["features"]]
        for name, value in stored.items():
            own_name, _, number = name.rpartition("-")
            if number.isdecimal() and int(number) < len(features):
                features[int(number)][own_name] = value
        for index in categorical:
            features[index] |= {"kind": "category", "categories": stored[f"categories-{index}"]}
        left_out = stored.get("left-out", [stored["label"]])  # format 1 did not list them
        rows, labels, classes = (
            stored["examples-rows"],
            stored["examples-labels"],
            stored["classes"],
        )
        loaded = [load_feature(feature) for feature in features]
        is_first = stored["format"] == 1
        ids = Ids.derive(loaded, rows, classes, labels) if is_first else Ids.load(stored)
        lessons = stored.get("examples-lessons", np.zeros(len(rows), np.int64))
        table = stored["source"], stored["label"], loaded, classes, rows, labels
        numbers, are_floats = stored["examples-numbers"], not is_first and stored["float-labels"]
        return cls(*table, numbers, ids, lessons, left_out, are_floats)
