"""A fitted recommender. Each part states what it stores, under the part's name."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

from nearkin_common.registry import Contents
from nearkin_recommender.data.aggregation import Aggregation
from nearkin_recommender.data.catalog import Catalog
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import Habits
from nearkin_recommender.data.users import Users
from nearkin_recommender.formats import upgraded
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.live.changes import Included
from nearkin_recommender.pipeline.placements import Placements
from nearkin_recommender.pipeline.retrieve import Lists
from nearkin_recommender.ranker.network import Network
from nearkin_recommender.ranker.tables import RankerTables
from nearkin_recommender.scorers import METHODS
from nearkin_recommender.scorers.base import Scorer, Settings
from nearkin_recommender.scorers.basket import Basket
from nearkin_recommender.scorers.popularity import Popularity
from nearkin_recommender.scorers.rating import RatingPredictor


@dataclass(frozen=True)
class Model:
    source: str
    parameters: Mapping[str, Any]  # as they are shown
    settings: Settings
    scale: Scale
    aggregation: Aggregation
    catalog: Catalog
    users: Users
    included: Included  # of the change log
    scorers: Sequence[Scorer]
    basket: Basket | None  # only where the data has orders
    popularity: Popularity
    habits: Habits
    similar: CSR  # each item's most similar others, best first
    ranker_tables: RankerTables | None
    networks: Mapping[str, Network]  # of the placements whose ranker beat the first stage
    top_n: Lists  # each user's precomputed list
    predictor: RatingPredictor | None  # only the blend has one, and only of ratings
    evaluation: Mapping[str, float] = field(default_factory=dict)

    @property
    def user_count(self) -> int:
        return int((self.users.lengths > 0).sum())

    @property
    def rating_count(self) -> int:
        return int(self.users.lengths.sum())

    @cached_property
    def placements(self) -> Placements:
        tables = self.ranker_tables
        return Placements.of(
            self.scorers, self.basket, self.popularity, self.similar, tables, self.networks
        )

    def contents(self) -> Contents:
        items, scores, personal = self.top_n
        parts = {
            "scale": self.scale.stored(),
            "aggregation": self.aggregation.stored(),
            "catalog": self.catalog.stored(),
            "users": self.users.stored(),
            "log": self.included.stored(),
            "popularity": self.popularity.stored(),
            "similar": self.similar.stored("table"),
            "top-n": {"items": items, "scores": scores, "personal": personal},
            "settings": asdict(self.settings),
            "habits": self.habits._asdict(),
            "networks": {"placements": tuple(self.networks)},
            **{each.name: each.stored() for each in (*self.scorers, self.basket) if each},
            **({"ranker": self.ranker_tables.stored()} if self.ranker_tables else {}),
            **{f"network-{name}": network.stored() for name, network in self.networks.items()},
            **({"rating": self.predictor.stored()} if self.predictor else {}),
        }
        return Contents.of_parts(self.source, self.parameters, self.evaluation, parts)

    @classmethod
    def load(cls, contents: Contents) -> Self:
        contents = upgraded(contents)
        part, parts = contents.part, contents.details
        scale, top_n, ranked = (
            Scale.load(part("scale")),
            part("top-n"),
            part("networks")["placements"],
        )
        scorers = METHODS[contents.parameters["method"]]
        return cls(
            source=contents.source,
            parameters=contents.parameters,
            evaluation=contents.evaluation,
            scale=scale,
            aggregation=Aggregation.load(part("aggregation")),
            catalog=Catalog.load(part("catalog")),
            users=Users.load(part("users")),
            included=Included.load(part("log")),
            scorers=[kind.load(part(kind.name), scale) for kind in scorers if kind.name in parts],
            settings=Settings(**parts["settings"]),
            basket=Basket.load(part(Basket.name), scale) if Basket.name in parts else None,
            habits=Habits(**parts["habits"]),
            ranker_tables=RankerTables.load(part("ranker")) if "ranker" in parts else None,
            networks={name: Network.load(part(f"network-{name}")) for name in ranked},
            popularity=Popularity.load(part("popularity")),
            similar=CSR.load(part("similar"), "table"),
            top_n=Lists(top_n["items"], top_n["scores"], top_n["personal"]),
            predictor=RatingPredictor.load(part("rating"), scale) if "rating" in parts else None,
        )
