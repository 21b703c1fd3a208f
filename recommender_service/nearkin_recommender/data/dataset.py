"""The one form of data that training and evaluation take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from nearkin.errors import InvalidInput
from nearkin_common.arrays import Longs
from nearkin_recommender.data.aggregation import Aggregation
from nearkin_recommender.data.catalog import Catalog, Item
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import NO_TIME, Histories
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.vocabulary import Vocabulary
from nearkin_recommender.linalg.blocks import Blocks, LocalBlocks

NO_RATINGS_LEFT = "NO_RATINGS_LEFT"


class Description(NamedTuple):
    """What is known of a source apart from its rows."""

    source: str  # the name of the file or data set, without its folder
    aggregation: Aggregation
    ends: tuple[float, float] | None  # of the scale that its ratings are on
    items: Mapping[str, Item]


@dataclass(frozen=True)
class Dataset:
    description: Description
    user_ids: Vocabulary  # those of the blocks, one after another
    catalog: Catalog
    other_item_ids: list[str]  # in events but in no history, numbered after the catalog's
    events: Blocks[Events]

    @classmethod
    def of(
        cls,
        description: Description,
        user_ids: Iterable[str],
        item_ids: Vocabulary,
        events: Blocks[Events],
    ) -> Self:
        """The catalog gets those of `item_ids` that are in a history or an items file."""

        def uses(block: Events) -> tuple[Longs, Longs]:
            rated = description.aggregation.histories(block, tallied=False).items
            return np.bincount(rated, minlength=size), np.bincount(block.items, minlength=size)

        size, user_ids = len(item_ids), Vocabulary(user_ids)
        if not user_ids:
            raise no_ratings_left(description.source)
        ratings, mentions = events.sum(uses)
        if not ratings.any():
            raise no_ratings_left(description.source)
        listed = item_ids.mask(
            item_id for item_id, item in description.items.items() if item.listed
        )
        known = (ratings > 0) | listed
        catalog_ids, others = (
            [item_ids[item] for item in np.flatnonzero(chosen).tolist()]
            for chosen in (known, ~known & (mentions > 0))
        )
        if len(catalog_ids) < size:
            new_numbers = Vocabulary(catalog_ids + others).encode(item_ids)
            events = events.map(lambda block: block.renumbered(new_numbers))
        catalog = Catalog.of(catalog_ids, description.items)
        return cls(description, user_ids, catalog, others, events)

    def scale(self, liked: float | None) -> Scale:
        _, aggregation, ends, _ = self.description
        return Scale.fit(self.blocks, aggregation.feedback, liked, ends)

    @property
    def timed(self) -> bool:
        return self.description.aggregation.oldest != NO_TIME

    @cached_property
    def blocks(self) -> Blocks[Histories]:
        return self.events.map(partial(self.description.aggregation.histories, tallied=False))

    def timelines(self) -> Blocks[Events]:
        return self.events.map(
            partial(self.description.aggregation.timelines, size=len(self.catalog))
        )

    def with_events(self, events: Events) -> Self:
        """The same users and items, with other events."""
        description = self.description._replace(ends=None)
        return replace(self, description=description, events=LocalBlocks([events]))

    def with_weights(self, weights: Mapping[str, float]) -> Self:
        """With other weights for the types of event."""
        aggregation = replace(self.description.aggregation, weights=weights)
        return replace(self, description=self.description._replace(aggregation=aggregation))


def no_ratings_left(source: str) -> InvalidInput:
    return InvalidInput(
        f"no rating of {source} is left after the live changes", reason=NO_RATINGS_LEFT
    )
