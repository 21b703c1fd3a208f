"""The fitted classifier: it places rows in its space, finds their neighbours and lets them vote."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin import limits
from nearkin.errors import InvalidInput
from nearkin_classifier.features import Feature, Rows, Schema
from nearkin_classifier.search import Index, search_in_parts
from nearkin_classifier.search.scan import Scan
from nearkin_classifier.search.shortlist import Floats, Ints, Neighbors
from nearkin_classifier.search.tree import Tree
from nearkin_classifier.space import Space
from nearkin_classifier.voting import WEIGHTS, Codes, Voters
from nearkin_common.registry import Contents

_FEW_ROWS = 8  # answered in one search, on the caller's thread
_REPLY_ALLOWANCE = 1024  # bytes for a reply's version, tags and lengths


@dataclass(frozen=True)
class Settings:
    k: int
    scale: str
    metric: str
    weights: str

    def __str__(self) -> str:
        return f"k={self.k}, scale {self.scale}, metric {self.metric}, weights {self.weights}"


@dataclass(frozen=True)
class Examples:
    """A labelled table."""

    source: str
    label_name: str
    features: Sequence[Feature]
    classes: Sequence[str]
    rows: Rows
    labels: Codes  # places among `classes`
    numbers: Codes  # each row's place among the table's data rows, counted from 1

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Ints) -> Self:
        return dataclasses.replace(
            self, rows=self.rows[chosen], labels=self.labels[chosen], numbers=self.numbers[chosen]
        )


class Voted(NamedTuple):
    """The nearest training rows of some queries. Each field is (queries, k)."""

    rows: Ints  # places among the examples
    distances: Floats
    weights: Floats


class Answers(NamedTuple):
    labels: Ints  # places among the classes
    shares: Floats  # (rows, classes)
    outliers: NDArray[np.bool_]
    voted: Voted | None  # only with `explain`


@dataclass(frozen=True)
class Model:
    examples: Examples
    settings: Settings
    space: Space
    index: Index
    voters: Voters
    reach: float  # a row with no neighbour this near is an outlier

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.examples.features)

    def classify(
        self, rows: Rows, k: int | None = None, *, explain: bool = False, offset: int = 0
    ) -> Answers:
        """Label rows that `schema` made. In errors, rows count on from `offset`."""
        k = self._k(k)
        queries, strays, bad = self.space.place(rows)
        if bad >= 0:
            row, place = divmod(bad, rows.shape[1])
            raise self.schema.refusal(float(rows[row, place]), offset + row, place)
        if len(rows) <= _FEW_ROWS:
            return self._answer(self.index.search(queries, k), strays, k, explain)

        labels = np.empty(len(rows), np.int64)
        shares = np.empty((len(rows), len(self.examples.classes)))
        shape = (len(rows), k * explain)
        voted = Voted(np.empty(shape, np.int64), np.empty(shape), np.empty(shape))

        def answer(part: Ints, found: Neighbors) -> None:
            labels[part], shares[part], strays[part], some = self._answer(
                found, strays[part], k, explain
            )
            if some:
                voted.rows[part], voted.distances[part], voted.weights[part] = some

        search_in_parts(self.index, queries, k, answer)
        return Answers(labels, shares, strays, voted if explain else None)

    def max_batch_rows(self, k: int | None = None, *, explain: bool = False) -> int:
        """The most rows whose answers fit in one reply."""
        k = self._k(k)
        row_bytes = 8 + 8 * len(self.examples.classes) + 24 * k * explain
        room = limits.MAX_REPLY_BYTES - self.class_bytes - _REPLY_ALLOWANCE
        return min(limits.MAX_BATCH_ROWS, room // row_bytes)

    @cached_property
    def class_bytes(self) -> int:
        """The most that the classes' names take in a reply."""
        return sum(len(name.encode()) + 20 for name in self.examples.classes)

    def warm_up(self) -> None:
        """Load every kernel that a request can reach."""
        rows = self.examples.rows[np.zeros(_FEW_ROWS + 1, np.int64)]
        self.classify(rows, explain=True)
        self.space.warm_up(rows)
        query = self.space.points(rows[:1])
        self.index.warm_up(query)
        self.voters.warm_up(self.index.search(query, 1), len(self.examples.classes))

    def _k(self, asked: int | None) -> int:
        return self.settings.k if asked is None else check_k(asked, len(self.examples))

    def _answer(
        self, found: Neighbors, strays: NDArray[np.bool_], k: int, explain: bool
    ) -> Answers:
        labels, shares, weights = self.voters.vote(
            found, k, WEIGHTS.index(self.settings.weights), len(self.examples.classes)
        )
        starts, _, distances = found
        if len(strays) > 1 or distances[0] > self.reach:  # spares one row three array operations
            strays |= distances[starts[:-1]] > self.reach
        voted = Voted(*self.voters.roll_call(found, weights, k)) if explain else None
        return Answers(labels, shares, strays, voted)

    def contents(self, evaluation: Mapping[str, float]) -> Contents:
        examples = self.examples
        parts = {"examples": examples, "space": self.space, "voters": self.voters}
        parts[type(self.index).__name__.lower()] = self.index
        return Contents(
            source=examples.source,
            parameters=dataclasses.asdict(self.settings),
            evaluation=evaluation,
            details={
                "label": examples.label_name,
                "rows": len(examples),
                "classes": len(examples.classes),
                "reach": self.reach,
                "features": [
                    {
                        "name": f.name,
                        "missing_texts": f.missing_texts,
                        "may_be_missing": f.may_be_missing,
                    }
                    for f in examples.features
                ],
            },
            arrays={
                f"{part}-{name}": value
                for part, holder in parts.items()
                for name, value in vars(holder).items()
                if isinstance(value, np.ndarray)
            },
            texts={"classes": examples.classes}
            | {
                f"categories-{place}": feature.categories
                for place, feature in enumerate(examples.features)
                if feature.categories is not None
            },
        )

    @classmethod
    def load(cls, contents: Contents) -> Self:
        def arrays(part: str) -> dict[str, Any]:
            return {
                name.removeprefix(f"{part}-"): array
                for name, array in contents.arrays.items()
                if name.startswith(f"{part}-")
            }

        details, texts = contents.details, contents.texts
        settings = Settings(**contents.parameters)
        features = [
            Feature(categories=texts.get(f"categories-{place}"), **stored)
            for place, stored in enumerate(details["features"])
        ]
        tree = arrays("tree")
        return cls(
            Examples(
                contents.source, details["label"], features, texts["classes"], **arrays("examples")
            ),
            settings,
            Space(**arrays("space")),
            Tree(**tree, manhattan=settings.metric == "manhattan")
            if tree
            else Scan(**arrays("scan")),
            Voters(**arrays("voters")),
            details["reach"],
        )


def check_k(k: int, row_count: int) -> int:
    if not 1 <= k <= min(row_count, limits.MAX_K):
        raise InvalidInput(
            f"k must be from 1 to {min(row_count, limits.MAX_K):,} with {row_count:,} training "
            f"rows, not {k:,}",
            reason="OUT_OF_RANGE",
        )
    return k
