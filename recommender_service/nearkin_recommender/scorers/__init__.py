"""The algorithms. Each file fits, scores, explains, stores and loads one of them."""

from collections.abc import Mapping, Sequence

from nearkin.recommender.options import Method
from nearkin_recommender.scorers.base import Scorer
from nearkin_recommender.scorers.ease import Ease
from nearkin_recommender.scorers.item_knn import ItemKnn
from nearkin_recommender.scorers.repeat import Repeat
from nearkin_recommender.scorers.sequential import Sequential

# The scorers whose scores each method adds up.
METHODS: Mapping[Method, Sequence[type[Scorer]]] = {
    "blend": [Ease, Sequential, Repeat],
    "cosine": [ItemKnn],
}
