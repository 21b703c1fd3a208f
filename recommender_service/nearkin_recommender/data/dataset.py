"""The one form of data that training and evaluation take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.recommender.options import Feedback
from nearkin_common.arrays import Ints, Longs
from nearkin_recommender.data.catalog import Catalog
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.ratings import Ratings
from nearkin_recommender.data.vocabulary import Vocabulary
from nearkin_recommender.linalg.blocks import Blocks, LocalBlocks


@dataclass(frozen=True)
class Dataset:
    """The users of the blocks, one after another, are `user_ids`."""

    source: str
    feedback: Feedback
    user_ids: Vocabulary
    catalog: Catalog
    timed: bool
    blocks: Blocks[Histories]

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        histories = Histories.of_rows(
            ratings.users, ratings.items, ratings.values, ratings.times, len(ratings.user_ids)
        )
        return cls(
            source=ratings.source,
            feedback=ratings.feedback,
            user_ids=Vocabulary(ratings.user_ids),
            catalog=Catalog(
                Vocabulary(ratings.item_ids), ratings.titles, [*map(tuple, ratings.genres)]
            ),
            timed=ratings.times is not None,
            blocks=LocalBlocks([histories]),
        )


def by_popularity(blocks: Blocks[Histories], size: int) -> tuple[Blocks[Histories], Ints, Longs]:
    """Number the items from the most rated down: the blocks, each item's old number, its count."""
    counts = blocks.sum(lambda block: np.bincount(block.items, minlength=size))
    order = np.argsort(-counts, kind="stable").astype(np.int32)
    new_numbers = np.argsort(order).astype(np.int32)
    return blocks.map(lambda block: block.renumbered(new_numbers)), order, counts[order]
