"""The items that a model knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.recommender.attributes import Value
from nearkin_common.arrays import Flags, Ints, Longs
from nearkin_common.registry import Part
from nearkin_recommender.data.attributes import Attributes
from nearkin_recommender.data.vocabulary import Vocabulary

# An item's status: deleted, or known from events alone, from an items file, or from `put_items`.
DELETED, MENTIONED, LISTED, PUT = range(4)

TITLE = "title"  # the one field of an item that is no attribute


class Item(NamedTuple):
    title: str = ""
    attributes: Mapping[str, Value] = {}
    status: int = MENTIONED
    time: float = -np.inf  # of the items file, or else of the row, that says this
    stated: frozenset[str] = frozenset()  # the keys of the items file's columns

    @property
    def listed(self) -> bool:
        """Whether it belongs in the catalog even without events."""
        return self.status >= LISTED

    def updated(self, later: Self) -> Self:
        """With all that `later` says in place of its own."""
        attributes = {**self.attributes, **later.attributes}
        return later._replace(title=later.title or self.title, attributes=attributes)


@dataclass(frozen=True)
class Catalog:
    """Items by number. In a model, the most rated come first."""

    ids: Vocabulary
    titles: list[str]  # empty where unknown
    attributes: Attributes
    statuses: NDArray[np.uint8]
    counts: Longs  # of ratings, once a model is fitted
    scores_unrated: bool = True  # whether an items file's unrated items are scored by content

    @classmethod
    def of(cls, ids: Sequence[str], items: Mapping[str, Item], counts: Longs | None = None) -> Self:
        blank = Item()
        titles, rows, statuses, *_ = zip(*(items.get(each, blank) for each in ids), strict=True)
        counts = np.zeros(len(ids), np.int64) if counts is None else counts
        attributes = Attributes.of(rows)
        return cls(Vocabulary(ids), [*titles], attributes, np.array(statuses, np.uint8), counts)

    def reordered(self, order: Ints, counts: Longs) -> Self:
        return self.of([self.ids[item] for item in order.tolist()], self.items(), counts)

    def items(self) -> dict[str, Item]:
        rows = map(self.attributes.row, range(len(self)))
        items = map(Item, self.titles, rows, self.statuses.tolist())
        return dict(zip(self.ids, items, strict=True))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def listed(self) -> Flags:
        return self.statuses >= LISTED

    @cached_property
    def genres(self) -> Sequence[tuple[str, ...]]:
        return [*map(self.attributes.genres_of, range(len(self)))]

    def stored(self) -> dict[str, Any]:
        return {
            "ids": self.ids,
            "titles": self.titles,
            "statuses": self.statuses,
            "counts": self.counts,
            "scores-unrated": self.scores_unrated,
            **self.attributes.stored(),
        }

    @classmethod
    def load(cls, part: Part) -> Self:
        ids, attributes = Vocabulary(part["ids"]), Attributes.load(part)
        statuses, counts = part["statuses"], part["counts"]
        return cls(ids, part["titles"], attributes, statuses, counts, part["scores-unrated"])
