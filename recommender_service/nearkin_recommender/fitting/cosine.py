"""The textbook method: a score is the mean of the user's ratings of an item's neighbours, weighted
by their cosines, with 0 for those unrated. An item is one of its own neighbours."""

import numpy as np
from scipy.sparse import diags_array

from nearkin_common.arrays import Doubles, Floats, Longs
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.fitting.gram import Strip
from nearkin_recommender.fitting.neighbors import SIMILAR_KEPT, Cosines
from nearkin_recommender.fitting.sparse import as_matrix, as_table, leading, transposed, user_rows
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.ranker import Ranker
from nearkin_recommender.model.scale import AS_GIVEN, Liking
from nearkin_recommender.model.table import Table


def fit_cosine(
    blocks: Blocks[Histories], counts: Longs, popularity: Floats, neighbors: int | None
) -> tuple[Ranker, Table]:
    """The ranker and the table of similar items. With `neighbors` None, all items count."""
    size = len(counts)
    cosines = Cosines(blocks.map(lambda block: user_rows(block, block.values)), counts)
    similar = cosines.nearest(max(SIMILAR_KEPT, (neighbors or 0) - 1))
    liking = Liking(AS_GIVEN, 0.0)

    if neighbors is None:  # the cosines are U'U, so scoring can go through the raters in U
        rows = Table.stacked(cosines.units.collect())
        totals = np.concatenate(cosines.gram.map_strips(_absolute_sums))
        shares = rows.weights / np.maximum(totals, np.finfo(np.float32).tiny)[rows.columns]
        ranker = Ranker.of(transposed(rows, size), liking, popularity)
        return ranker._replace(relay=rows.with_weights(shares)), similar

    kept = as_matrix(leading(similar, neighbors - 1), size) + diags_array(1.0 * (counts > 0))
    shares = diags_array(1 / np.maximum(kept.sum(axis=1), 1)) @ kept
    return Ranker.of(as_table(shares.T), liking, popularity), similar


def _absolute_sums(strip: Strip) -> Doubles:
    rows = np.repeat(np.arange(strip.sparse.rows), strip.sparse.lengths)
    sparse = np.bincount(rows, np.abs(strip.sparse.weights), strip.sparse.rows)
    return np.asarray(np.abs(strip.dense).sum(axis=1, dtype=np.float64) + sparse)
