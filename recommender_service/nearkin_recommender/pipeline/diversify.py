"""Diversity, by maximal marginal relevance (Carbonell and Goldstein, 1998)."""

import numpy as np

from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.query import Context, Picks, Query

_MIN_CANDIDATES = 200


def candidate_count(query: Query) -> int:
    """How many of the best items the list is chosen from."""
    return max(_MIN_CANDIDATES, 2 * query.n) if query.diversity else query.n


def diversify(model: Model, context: Context, picks: Picks) -> Picks:
    """Take in turn the item with the best balance of its score and its similarity to those above.

    Both run up to 1: a score as a share of the best, and a similarity as a share of the nearest
    neighbour's.
    """
    diversity, size = context.query.diversity, len(picks.items)
    if not (diversity and size):
        return picks
    place_of = np.full(model.similar.rows, size)  # the last place stands for all other items
    place_of[picks.items] = np.arange(size)
    scores = np.array(picks.scores, np.float32)
    relevance = (1 - diversity) * scores / (np.abs(scores).max() or 1)
    redundancy = np.zeros(size + 1)
    chosen = []
    for _ in range(min(context.query.n, size)):
        chosen.append(place := int(np.argmax(relevance - diversity * redundancy[:-1])))
        relevance[place] = -np.inf
        neighbors, similarities = model.similar.row(picks.items[place])
        places = place_of[neighbors]
        redundancy[places] = np.maximum(redundancy[places], similarities / similarities[:1])
    return Picks(
        [picks.items[place] for place in chosen],
        [picks.scores[place] for place in chosen],
        [picks.personal[place] for place in chosen],
    )
