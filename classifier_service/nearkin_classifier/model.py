"""The fitted classifier: maps rows into its space, finds their neighbours and counts the vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, Unsupported
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.index import load_index
from nearkin_classifier.index.base import Index, Neighbors
from nearkin_classifier.spaces.guided import GUIDED, AnySpace, GuidedSpace, without_guide
from nearkin_classifier.spaces.space import Space
from nearkin_classifier.trust.calibration import Calibration, plausible_labels
from nearkin_classifier.trust.outliers import (
    FAR,
    NEAREST,
    NOTHING,
    Concern,
    Outliers,
    concerns_of,
    most_different,
)
from nearkin_classifier.vote import NeighborRows, Vote
from nearkin_common import caller
from nearkin_common.arrays import Doubles, Flags, Longs

_FEW_ROWS = 8  # answered in one search, on the caller's thread

# Labels, shares and neighbours. Last, if any row is an outlier or lacks a value, what was found in
# each row and its nearest example.
_Counted = tuple[Longs, Doubles, NeighborRows | None, tuple[Longs, Longs] | None]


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
    shares: Doubles  # of the vote: (rows, classes)
    probabilities: Doubles  # the same array, where they are not calibrated
    concerns: Sequence[Concern]
    neighbors: NeighborRows | None  # only with `explain`
    plausible: Flags | None  # only with `coverage`: (rows, classes)

    @property
    def outliers(self) -> Flags:
        flags = np.zeros(len(self.labels), bool)
        for concern in self.concerns:
            flags[concern.rows] |= concern.kind != "missing"
        return flags


@dataclass(frozen=True)
class Model:
    examples: Examples
    settings: Settings
    space: AnySpace
    index: Index
    vote: Vote
    calibration: Calibration
    outliers: Outliers
    # With live examples: pairs of one of some rows, and the example that alone decides its label.
    deciders: Callable[[Doubles], list[tuple[int, int]]] | None = None

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.examples.features, self.examples.left_out)

    def classify(
        self,
        rows: Doubles,
        k: int | None = None,
        *,
        explain: bool = False,
        coverage: float | None = None,
        offset: int = 0,
    ) -> Answers:
        """Label rows that `schema` encoded. In errors, rows count on from `offset`."""
        k = self.resolve_k(k)
        least = None if coverage is None else self._least_plausible(coverage, k)
        queries, invalid = self.space.transform(rows)
        if invalid >= 0:
            row, feature = divmod(invalid, rows.shape[1])
            raise self.schema.refusal(float(rows[row, feature]), offset + row, feature)
        labels, shares, neighbors, notable = (
            self._count(rows, self.index.search(queries, max(k, NEAREST)), k, explain)
            if len(rows) <= _FEW_ROWS
            else self._count_in_parts(rows, queries, k, explain)
        )
        for row, example in self.deciders(rows) if self.deciders else ():
            labels[row], shares[row] = self.examples.labels[example], 0
            shares[row, labels[row]] = 1
            if neighbors:
                neighbors.put_first(row, example)
            if notable:
                notable[0][row] = NOTHING
        is_own_k = k == self.settings.k  # the only one that was calibrated
        probabilities = self.calibration.probabilities(shares, labels) if is_own_k else shares
        concerns = self._concerns(rows, *notable) if notable else ()
        plausible = None if least is None else plausible_labels(probabilities, labels, least)
        return Answers(labels, shares, probabilities, concerns, neighbors, plausible)

    def resolve_k(self, asked: int | None) -> int:
        if not self.settings.k:
            raise Unsupported("all examples have been removed; add some", reason="NO_EXAMPLES")
        return self.settings.k if asked is None else check_k(asked, len(self.examples))

    def warm_up(self) -> None:
        """Load every kernel that a request can reach."""
        rows = self.examples.rows[np.zeros(_FEW_ROWS + 1, np.int64)]
        self.classify(rows, explain=True)
        self.space.warm_up(rows)
        query = self.space.points(rows[:1])
        self.index.warm_up(query)
        self.vote.warm_up(self.index.search(query, 1))
        self.outliers.warm_up(rows[:1], without_guide(self.space))

    def stored(self) -> dict[str, Any]:
        parts = self.examples, self.space, self.index, self.vote, self.calibration, self.outliers
        return {name: value for part in parts for name, value in part.stored().items()}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        settings = Settings.load(stored)
        is_guided = settings.scale == GUIDED
        space = GuidedSpace.load(stored) if is_guided else Space.load(stored)
        base = without_guide(space)
        examples = Examples.load(stored, base.categorical_features())
        trust = Calibration.load(stored), Outliers.load(stored, base, is_guided=is_guided)
        return cls(examples, settings, space, load_index(stored), Vote.load(stored), *trust)

    def _least_plausible(self, coverage: float, k: int) -> float:
        if k != self.settings.k:
            raise InvalidInput(
                f"coverage was measured with the model's own k of {self.settings.k}, so it cannot "
                f"go with k={k}",
                reason="NOT_CALIBRATED",
            )
        return self.calibration.least_plausible(coverage)

    def _count_in_parts(self, rows: Doubles, queries: Doubles, k: int, explain: bool) -> _Counted:
        labels, nearest = np.empty((2, len(rows)), np.int64)
        findings = np.full(len(rows), NOTHING)
        shares = np.empty((len(rows), len(self.examples.classes)))
        shape = (len(rows), k * explain)
        neighbors = NeighborRows(np.empty(shape, np.int64), np.empty(shape), np.empty(shape))
        check_caller = caller.checker()

        def count(indices: Longs, found: Neighbors) -> bool:
            check_caller()
            is_run = (indices[1:] - indices[:-1] == 1).all()  # a slice is much quicker to fill
            part = slice(indices[0], indices[-1] + 1) if is_run else indices
            own_rows = rows[part] if is_run else rows.take(indices, axis=0)
            labels[part], shares[part], some, notable = self._count(own_rows, found, k, explain)
            if some:
                neighbors.rows[part], neighbors.distances[part], neighbors.weights[part] = some
            if notable:
                findings[part], nearest[part] = notable
            return notable is not None

        is_notable = any(self.index.search_in_parts(queries, max(k, NEAREST), count))
        notable = (findings, nearest) if is_notable else None
        return labels, shares, neighbors if explain else None, notable

    def _count(self, rows: Doubles, found: Neighbors, k: int, explain: bool) -> _Counted:
        labels, shares, weights = self.vote.count(found, k, self.settings.weights)
        neighbors = self.vote.nearest_rows(found, weights, k) if explain else None
        if neighbors and self.settings.metric == "cosine":  # 1 - cosine, between unit vectors
            neighbors = neighbors._replace(distances=neighbors.distances**2 / 2)
        findings, is_notable = self.outliers.check(rows, found)
        if not is_notable:
            return labels, shares, neighbors, None
        if self.deciders:
            findings = self._findings_among_live(rows, found)
        return labels, shares, neighbors, (findings, self._example_at(found, 0))

    def _example_at(self, found: Neighbors, rank: int) -> Longs:
        """For each query, an example at the point of this rank, or at the last that it found."""
        starts, points, _ = found
        own = points[np.minimum(starts[:-1] + rank, starts[1:] - 1)]
        return np.asarray(self.vote.members[self.vote.offsets[own, 0]], np.int64)

    def _findings_among_live(self, rows: Doubles, found: Neighbors) -> Longs:
        """The ranges and the unguided index know only the table, so ask the neighbours too."""
        base, outliers = without_guide(self.space), self.outliers
        nearest = self.examples.rows_at(self._example_at(found, 0))
        findings, _ = outliers.check(outliers.excused(rows, nearest, base), found)
        if outliers.unguided and (is_far := findings == FAR).any():
            near = (self._example_at(found, rank)[is_far] for rank in range(NEAREST))
            points = np.array([base.points(self.examples.rows_at(each)) for each in near])
            order = 1 if self.settings.metric == "manhattan" else 2
            gaps = np.linalg.norm(points - base.points(rows[is_far]), order, axis=2).mean(axis=0)
            findings[is_far] = np.where(gaps > outliers.threshold, FAR, NOTHING)
        return findings

    def _concerns(self, rows: Doubles, findings: Longs, nearest: Longs) -> list[Concern]:
        """`nearest` holds each row's nearest example."""
        base = without_guide(self.space)
        self.outliers.confirm(findings, rows, base)
        concerns = []
        if len(beyond := np.flatnonzero(findings >= 0)):
            concerns += concerns_of("range", beyond, findings[beyond])
        if len(far := np.flatnonzero(findings == FAR)):
            others = self.examples.rows_at(nearest[far])
            concerns += concerns_of("far", far, most_different(rows[far], others, base))
        if np.isnan(rows.min()) and (filled := self.schema.filled(rows)).any():
            concerns += concerns_of("missing", *filled.nonzero())
        return concerns


def check_k(k: int, row_count: int) -> int:
    if not 1 <= k <= min(row_count, limits.MAX_K):
        raise InvalidInput(
            f"k must be from 1 to {min(row_count, limits.MAX_K):,} with {row_count:,} training "
            f"rows, not {k:,}",
            reason="OUT_OF_RANGE",
        )
    return k
