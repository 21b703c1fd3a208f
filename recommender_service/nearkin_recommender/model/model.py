"""A fitted recommender, and how it is stored."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self, get_type_hints

import numpy as np

from nearkin_common.registry import Contents
from nearkin_recommender.model.catalog import Catalog
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.predictor import Predictor
from nearkin_recommender.model.ranker import Lists, Ranker
from nearkin_recommender.model.scale import Scale
from nearkin_recommender.model.table import Table

_PARTS = {
    "histories": Histories,
    "ranker": Ranker,
    "similar": Table,
    "matrix": Lists,
    "predictor": Predictor,
}


@dataclass(frozen=True)
class Model:
    source: str
    parameters: Mapping[str, Any]
    scale: Scale
    catalog: Catalog
    user_ids: Sequence[str]
    histories: Histories
    ranker: Ranker
    similar: Table  # each item's most similar others, best first
    matrix: Lists  # the prediction matrix: each user's best unseen items, for a later visit
    predictor: Predictor | None = None  # the cosine method predicts with its scores
    evaluation: Mapping[str, float] = field(default_factory=dict)

    def contents(self) -> Contents:
        values = {
            name: value
            for part in _PARTS
            if getattr(self, part) is not None
            for name, value in _flattened(part, getattr(self, part))
        }
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        numbers = {name: value for name, value in values.items() if name not in arrays}
        return Contents(
            source=self.source,
            parameters=self.parameters,
            evaluation=self.evaluation,
            details={"scale": asdict(self.scale), "numbers": numbers},
            arrays={**arrays, "item-counts": self.catalog.counts},
            texts={
                "user-ids": self.user_ids,
                "item-ids": self.catalog.ids,
                "item-titles": self.catalog.titles,
                "item-genres": [json.dumps(list(genres)) for genres in self.catalog.genres],
            },
        )

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        texts, scale = contents.texts, contents.details["scale"]
        values = {**contents.arrays, **contents.details["numbers"]}
        genres = {text: tuple(json.loads(text)) for text in set(texts["item-genres"])}
        return cls(
            source=contents.source,
            parameters=contents.parameters,
            evaluation=contents.evaluation,
            scale=Scale(**scale),
            catalog=Catalog(
                texts["item-ids"],
                texts["item-titles"],
                [genres[text] for text in texts["item-genres"]],
                contents.arrays["item-counts"],
            ),
            user_ids=texts["user-ids"],
            **{
                part: _rebuilt(part, kind, values)
                for part, kind in _PARTS.items()
                if any(name.startswith(f"{part}-") for name in values)
            },
        )


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays and numbers of nested named tuples, each under its path."""
    if hasattr(value, "_fields"):
        for member, inner in value._asdict().items():
            yield from _flattened(f"{name}-{member}", inner)
    else:
        yield name, value


def _rebuilt(name: str, kind: Any, values: Mapping[str, Any]) -> Any:
    if name in values:
        return values[name]
    members = get_type_hints(kind).items()
    return kind(*(_rebuilt(f"{name}-{member}", inner, values) for member, inner in members))
