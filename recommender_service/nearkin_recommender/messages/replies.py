"""Writes the parts of replies."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.arrays import Floats
from nearkin_recommender.model.catalog import Catalog
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.scale import as_written

MAX_REASONS = 5

_DOUBLE = struct.Struct("<d")
_FRAMING = 64  # bytes: at least what the numbers, tags and lengths of an item or a reason take


class ItemWriter(dict[int, bytes]):
    """Serialises scored items, several times faster than setting their fields one by one.

    On the wire a scored item ends in its score's eight bytes. All before them is the same in every
    list, so it is serialised when the item is first listed and kept, by item.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        genre_bytes = {g: sum(len(name.encode()) + 4 for name in g) for g in set(catalog.genres)}
        self.largest = _FRAMING + max(
            len(item_id.encode()) + len(title.encode()) + genre_bytes[genres]
            for item_id, title, genres in zip(
                catalog.ids, catalog.titles, catalog.genres, strict=True
            )
        )

    def __missing__(self, item: int) -> bytes:
        scored = pb.ScoredItem(**described(self._catalog, item), score=1)
        self[item] = pb.RecommendResponse(items=[scored]).SerializeToString()[: -_DOUBLE.size]
        return self[item]

    def write(self, items: Iterable[int], scores: Iterable[float]) -> bytes:
        """A message whose field 1 holds the scored items."""
        pack = _DOUBLE.pack
        return b"".join(
            [self[item] + pack(score) for item, score in zip(items, scores, strict=True)]
        )


def described(catalog: Catalog, item: int) -> dict[str, Any]:
    return {"id": catalog.ids[item], "title": catalog.titles[item], "genres": catalog.genres[item]}


def add_reasons(
    answers: Iterable[pb.ScoredItem] | Iterable[pb.Prediction],
    totals: Sequence[float],
    parts: Floats,
    weights: Floats,
    history: Histories,
    catalog: Catalog,
) -> None:
    """Give each answer the history items of the highest `weights` above 0, and the remainder.

    `parts` and `weights` are [history, answers].
    """
    count = min(MAX_REASONS, len(parts))
    weights = np.ascontiguousarray(weights.T)
    rows = np.arange(len(weights))[:, None]
    places = np.sort(np.argpartition(-weights, count - 1)[:, :count])
    places = places[rows, np.argsort(-weights[rows, places], kind="stable")]
    columns = (
        history.items[places],
        history.values[places],
        parts.T[rows, places],
        weights[rows, places],
    )
    for answer, remainder, *reasons in zip(
        answers, totals, *(c.tolist() for c in columns), strict=True
    ):
        for item, value, part, weight in zip(*reasons, strict=True):
            if weight > 0:
                answer.because.add(
                    id=catalog.ids[item],
                    title=catalog.titles[item],
                    rating=as_written(value),
                    contribution=part,
                )
                remainder -= part
        answer.remainder = remainder
