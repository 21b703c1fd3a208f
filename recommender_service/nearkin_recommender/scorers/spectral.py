"""Related items: those that lie close in a spectral embedding of the graph of neighbours.

It relates two items that few users had together, if their neighbours are alike.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import diags_array

from nearkin.progress import progress
from nearkin_common.arrays import Floats
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.linalg.topk import pruned

_MAX_HEAD = 20_000  # the work grows with the square
_RANK, _ITERATIONS = 160, 4
_ITEMS_A_DIMENSION = 8  # at least; with fewer, nothing would be smoothed over
_SHARPNESS = 5  # a weight is the cosine to this power
_KEPT = 300


@progress("Embedding the items")
def related_items(graphs: Sequence[CSR]) -> CSR:
    """From tables of neighbours, best first, which count alike."""
    from sklearn.utils.extmath import randomized_svd

    items = graphs[0].rows
    size = min(items, _MAX_HEAD)
    graph: Any = sum(_normalized(_untied(each).scipy(items)[:size, :size]) for each in graphs)
    rank = min(_RANK, size // _ITEMS_A_DIMENSION + 1)
    vectors, values, _ = randomized_svd(graph, rank, n_iter=_ITERATIONS, random_state=0)
    places = vectors * values**2 * (np.diff(graph.indptr) > 0)[:, None]
    places /= np.linalg.norm(places, axis=1, keepdims=True) + np.float32(1e-9)

    def cosines(rows: slice) -> Floats:
        return np.asarray(np.maximum(places[rows] @ places.T, 0))

    table = pruned(cosines, np.ones(size), _KEPT).padded(items)
    return table.with_weights(table.weights**_SHARPNESS)


def _untied(table: CSR) -> CSR:
    """Without what ties for a full row's last place. Rounding chose among those, and one other
    link would move the whole embedding."""
    lengths = table.lengths
    lasts = np.append(table.weights, 0)[table.starts[1:] - 1] * (lengths == lengths.max())
    is_kept = table.weights > 1.001 * np.repeat(lasts, lengths)
    return table.with_weights(table.weights * is_kept).between(0, table.rows)


def _normalized(table: Any) -> Any:
    """Undirected, and divided by the roots of the degrees, which are shrunk for rare items."""
    graph = table + table.T
    degrees = graph.sum(axis=1)
    factors = diags_array((degrees + 0.1 * degrees.mean() + 1e-9) ** -0.5, dtype=np.float32)
    return factors @ graph @ factors
