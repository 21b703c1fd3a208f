"""The fitted classifier: maps rows into its space, finds their neighbours and counts the vote."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.index import load_index
from nearkin_classifier.index.base import Index, Neighbors
from nearkin_classifier.spaces.space import Space
from nearkin_classifier.vote import NeighborRows, Vote
from nearkin_common import caller
from nearkin_common.arrays import Doubles, Flags, Longs

_FEW_ROWS = 8  # answered in one search, on the caller's thread


@dataclass(frozen=True)
class Settings:
    k: int
    scale: str
    metric: str
    weights: str

    def __str__(self) -> str:
        return f"k={self.k}, scale {self.scale}, metric {self.metric}, weights {self.weights}"

    def stored(self) -> dict[str, Any]:
        return {"k": self.k, "scale": self.scale, "metric": self.metric, "weights": self.weights}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["k"], stored["scale"], stored["metric"], stored["weights"])


class Answers(NamedTuple):
    labels: Longs  # indices into the classes
    shares: Doubles  # (rows, classes)
    outliers: Flags
    neighbors: NeighborRows | None  # only with `explain`


@dataclass(frozen=True)
class Model:
    examples: Examples
    settings: Settings
    space: Space
    index: Index
    vote: Vote
    outlier_threshold: float  # a row with no neighbour this near is an outlier

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.examples.features, self.examples.left_out)

    def classify(
        self, rows: Doubles, k: int | None = None, *, explain: bool = False, offset: int = 0
    ) -> Answers:
        """Label rows that `schema` encoded. In errors, rows count on from `offset`."""
        k = self.resolve_k(k)
        queries, outliers, invalid = self.space.transform(rows)
        if invalid >= 0:
            row, feature = divmod(invalid, rows.shape[1])
            raise self.schema.refusal(float(rows[row, feature]), offset + row, feature)
        if len(rows) <= _FEW_ROWS:
            return self._answer(self.index.search(queries, k), outliers, k, explain)

        labels = np.empty(len(rows), np.int64)
        shares = np.empty((len(rows), len(self.examples.classes)))
        shape = (len(rows), k * explain)
        neighbors = NeighborRows(np.empty(shape, np.int64), np.empty(shape), np.empty(shape))
        check_caller = caller.checker()

        def answer(part: Longs, found: Neighbors) -> None:
            check_caller()
            answers = self._answer(found, outliers[part], k, explain)
            labels[part], shares[part], outliers[part], some = answers
            if some:
                neighbors.rows[part], neighbors.distances[part], neighbors.weights[part] = some

        self.index.search_in_parts(queries, k, answer)
        return Answers(labels, shares, outliers, neighbors if explain else None)

    def resolve_k(self, asked: int | None) -> int:
        return self.settings.k if asked is None else check_k(asked, len(self.examples))

    def warm_up(self) -> None:
        """Load every kernel that a request can reach."""
        rows = self.examples.rows[np.zeros(_FEW_ROWS + 1, np.int64)]
        self.classify(rows, explain=True)
        self.space.warm_up(rows)
        query = self.space.points(rows[:1])
        self.index.warm_up(query)
        self.vote.warm_up(self.index.search(query, 1))

    def stored(self) -> dict[str, Any]:
        parts = self.examples.stored() | self.space.stored() | self.index.stored()
        return parts | self.vote.stored() | {"reach": self.outlier_threshold}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        space = Space.load(stored)
        parts = Examples.load(stored, space.categorical_features()), Settings.load(stored), space
        return cls(*parts, load_index(stored), Vote.load(stored), stored["reach"])

    def _answer(self, found: Neighbors, outliers: Flags, k: int, explain: bool) -> Answers:
        labels, shares, weights = self.vote.count(found, k, self.settings.weights)
        starts, _, distances = found
        # Comparing one number first saves a one-row call three array operations.
        if len(outliers) > 1 or distances[0] > self.outlier_threshold:
            outliers |= distances[starts[:-1]] > self.outlier_threshold
        neighbors = self.vote.nearest_rows(found, weights, k) if explain else None
        if neighbors and self.settings.metric == "cosine":  # 1 - cosine, between unit vectors
            neighbors = neighbors._replace(distances=neighbors.distances**2 / 2)
        return Answers(labels, shares, outliers, neighbors)


def check_k(k: int, row_count: int) -> int:
    if not 1 <= k <= min(row_count, limits.MAX_K):
        raise InvalidInput(
            f"k must be from 1 to {min(row_count, limits.MAX_K):,} with {row_count:,} training "
            f"rows, not {k:,}",
            reason="OUT_OF_RANGE",
        )
    return k
