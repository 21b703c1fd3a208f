"""The three places where a shop shows a list, each ranked in its own way from one model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.pipeline.rank import Ranking
from nearkin_recommender.pipeline.retrieve import Retriever
from nearkin_recommender.ranker.network import Network
from nearkin_recommender.ranker.tables import RankerTables
from nearkin_recommender.scorers.base import Scorer
from nearkin_recommender.scorers.basket import Basket
from nearkin_recommender.scorers.last_item import LastItem
from nearkin_recommender.scorers.popularity import Popularity

_PERSONAL = 0.25  # what the user's taste counts for on a product page, beside the product's 1


class Placements(NamedTuple):
    home: Ranking
    product: Ranking  # takes the user's history, with the product last
    cart: Ranking  # takes the cart as the history

    @classmethod
    def of(
        cls,
        scorers: Sequence[Scorer],
        basket: Basket | None,
        popularity: Popularity,
        similar: CSR,
        tables: RankerTables | None,
        networks: Mapping[str, Network],
    ) -> Self:
        sources = tables.sources(similar, [*scorers, *filter(None, [basket])]) if tables else None
        home = cart = Ranking(Retriever(scorers, popularity), sources, networks.get("home"))
        if basket:
            first = Retriever([basket], popularity.as_tie_break())
            cart = Ranking(first, sources, networks.get("cart"))

        neighbors = [similar, basket.table] if basket else [similar]
        product = [
            LastItem(table, scorers[0].scale, (1 / len(neighbors),) * 2) for table in neighbors
        ]
        taste = [
            replace(scorer, shares=(_PERSONAL * scorer.shares[1],) * 2)
            for scorer in scorers
            if scorer.normalized and not scorer.scores_own_items
        ]
        return cls(home, Ranking(Retriever([*product, *taste], popularity.as_tie_break())), cart)
