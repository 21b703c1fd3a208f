"""What a model keeps for its rankers, beside the scorers' own tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin_common.arrays import Floats, frozen
from nearkin_common.registry import Part
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import Blocks
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.ranker.features import Sources
from nearkin_recommender.scorers.base import Scorer
from nearkin_recommender.scorers.item_knn import similar_in_content, similar_items
from nearkin_recommender.scorers.spectral import related_items
from nearkin_recommender.scorers.transitions import transitions
from nearkin_recommender.scorers.trend import Trend

_PER_RATINGS = 10_000  # an item's popularity is its count among so many ratings
_LIKE_RATE_PRIOR = 10  # pseudo-ratings that shrink an item's like rate to the mean


@dataclass(frozen=True)
class RankerTables:
    tables: Mapping[str, CSR]
    items: Floats  # as in Sources
    trend: Trend
    tallied: bool

    @classmethod
    def fit(cls, data: TrainingSet, events: Blocks[Events]) -> Self:
        """The trend may be of more `events` than `data` has, as it never looks ahead."""
        tables = {}
        if data.timed:
            tables["next"], tables["previous"] = transitions(data)
        if data.content:
            tables["content"] = similar_in_content(data.content)
        graphs = [data.once(similar_items), *filter(None, [tables.get("next")])]
        tables["related"] = related_items(graphs)
        counts, liked, size = data.counts, data.scale.confidence.liked, len(data.counts)
        likes = data.blocks.sum(lambda block: block.item_sums(block.values >= liked, size))
        rates = (likes - counts * likes.sum() / counts.sum()) / (counts + _LIKE_RATE_PRIOR)
        items = np.column_stack([counts * _PER_RATINGS / counts.sum(), rates])
        return cls(tables, frozen(items, np.float32), Trend.fit(events, size), data.habits.tallied)

    def sources(self, similar: CSR, scorers: Sequence[Scorer]) -> Sources:
        tables = {"similar": similar, **{each.name: each.table for each in scorers}, **self.tables}
        return Sources.of(
            tables,
            self.items,
            self.trend,
            scorers[0].scale.confidence,
            self.tallied,
            "next" in self.tables,
        )

    def stored(self) -> dict[str, Any]:
        facts = {"tables": tuple(self.tables), "items": self.items, "tallied": self.tallied}
        for name, table in self.tables.items():
            facts |= table.stored(name)
        return facts | self.trend.stored()

    @classmethod
    def load(cls, part: Part) -> Self:
        tables = {name: CSR.load(part, name) for name in part["tables"]}
        return cls(tables, part["items"], Trend.load(part), part["tallied"])
