"""What scorers are fitted on."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from nearkin_common.arrays import Ints, Longs
from nearkin_recommender.data.aggregation import Aggregation
from nearkin_recommender.data.events import LIVE, PURCHASE, RATING, RETURN, SET, Events
from nearkin_recommender.data.histories import NO_TIME, Histories
from nearkin_recommender.data.orders import count_lines
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.linalg.blocks import Blocks
from nearkin_recommender.linalg.csr import CSR

Result = TypeVar("Result")
Block = TypeVar("Block", Events, Histories)

_MIN_HEAD = 2_000  # items that a regression covers however few ratings they have
_MIN_REPEATED, _MIN_TOGETHER = 0.1, 0.3  # shares of the lines of orders


class Habits(NamedTuple):
    """What the data shows of how people buy."""

    repeats: bool = False  # they buy items again
    orders: bool = False  # they buy several items at once
    views: bool = False  # they look before they buy

    @classmethod
    def of(cls, events: Blocks[Events], aggregation: Aggregation) -> Self:
        """Items of one second are an order only where people buy again. Elsewhere they are rather
        a day's reviews, or a list that was imported."""
        if not aggregation.adds_up:
            return cls()
        total, together, repeated = events.sum(count_lines)
        repeats = repeated > _MIN_REPEATED * total
        has_ids = events.sum(lambda block: int(block.orders.any())) > 0
        orders = together > _MIN_TOGETHER * total and (has_ids or repeats)
        return cls(repeats, orders, _has_views(events))

    @property
    def tallied(self) -> bool:
        """Whether a user's own items are worth recommending, which takes their tallies."""
        return self.repeats or self.views


@dataclass
class TrainingSet:
    """Events and their histories, whose items are numbered from the most rated down."""

    events: Blocks[Events]  # only those that count
    blocks: Blocks[Histories]  # without tallies
    order: Ints  # the number that each item had before
    counts: Longs  # each item's ratings
    scale: Scale
    aggregation: Aggregation
    habits: Habits
    content: CSR | None  # items x features
    max_head: int | None = None  # makes every regression smaller, for tuning
    _results: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        events: Blocks[Events],
        size: int,
        scale: Scale,
        aggregation: Aggregation,
        habits: Habits | None = None,
        content: CSR | None = None,
    ) -> Self:
        summed_up = partial(aggregation.histories, tallied=False)
        counts = events.sum(lambda block: np.bincount(summed_up(block).items, minlength=size))
        events, order = by_popularity(events, counts)
        content = content and content.take(order)
        blocks, habits = (
            events.map(summed_up),
            habits or Habits(views=_has_views(events)),
        )
        return cls(events, blocks, order, counts[order], scale, aggregation, habits, content)

    def with_events(self, events: Blocks[Events]) -> Self:
        """Its items are numbered anew."""
        size = len(self.counts)
        return self.of(events, size, self.scale, self.aggregation, self.habits, self.content)

    def with_weights(self, weights: Mapping[str, float]) -> Self:
        """With other weights for the types of event, and the same numbers for the items."""
        aggregation = replace(self.aggregation, weights=weights)
        blocks = self.events.map(partial(aggregation.histories, tallied=False))
        return replace(self, blocks=blocks, aggregation=aggregation)

    @property
    def timed(self) -> bool:
        return self.aggregation.oldest != NO_TIME

    def histories(self, events: Events) -> Histories:
        """As a server would have them."""
        return self.aggregation.histories(events, self.habits.tallied)

    def head(self, min_ratings: int, limit: int) -> Longs:
        """The counts of the most rated items. A regression's cost is cubic, so it covers these."""
        counts = self.counts[:limit][: self.max_head]
        among_first = np.arange(len(counts)) < _MIN_HEAD
        return counts[(counts >= min_ratings) | ((counts > 0) & among_first)]

    def once(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """`function(self, *arguments)`, kept so that trying other settings does not repeat it."""
        key = function, *arguments
        if key not in self._results:
            self._results[key] = function(self, *arguments)
        result: Result = self._results[key]
        return result

    def forget_fits(self) -> None:
        """Free what `once` has kept."""
        self._results.clear()


def by_popularity(blocks: Blocks[Block], counts: Longs) -> tuple[Blocks[Block], Ints]:
    """With the items numbered from the highest count down; and each item's old number."""
    order = np.argsort(-counts, kind="stable").astype(np.int32)
    numbers = np.argsort(order).astype(np.int32)
    return blocks.map(lambda block: block.renumbered(numbers)), order


def _has_views(events: Blocks[Events]) -> bool:
    """Whether any event falls short of a purchase or a rating, as a view or a cart does."""

    def count(block: Events) -> int:
        kinds = np.flatnonzero(np.bincount(block.kinds))
        return int((~np.isin(kinds % LIVE, (PURCHASE, RETURN, RATING, SET % LIVE))).sum())

    return events.sum(count) > 0
