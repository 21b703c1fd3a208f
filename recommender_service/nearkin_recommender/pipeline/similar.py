"""Similar items: by who liked them, or by their content where one of the two is new."""

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints
from nearkin_recommender.linalg.topk import best
from nearkin_recommender.live.proxies import NewItems
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.new_items import DISCOUNT, merged, new_item_quota, widened
from nearkin_recommender.pipeline.query import Picks, Query


def similar(
    model: Model, new: NewItems | None, item: int, query: Query, allowed: Flags | None
) -> Picks:
    """With `where`, or for a new item, the list goes on until it is full."""
    size, n, row = len(model.catalog), query.n, new.row(item) if new else -1
    if new and row >= 0:
        left = widened(allowed, size, len(new.rows))
        left[item] = False
        cosines = np.zeros(len(left), np.float32)
        cosines[:size], cosines[new.items] = new.cosines(row)
        return _filled(
            model, _picks(*best(cosines, left, n, 0.0)), new.as_trained(item)[0], left, n
        )

    neighbors, similarities = model.similar.row(item)
    kept = slice(None) if allowed is None else allowed[neighbors]
    picks = _picks(neighbors[kept][:n], similarities[kept][:n])
    if not new and (len(picks.items) == n or not query.where):
        return picks
    left = widened(allowed, size, len(new.rows) if new else size)
    left[item] = False
    if new:
        dense = np.zeros(size, np.float32)
        dense[neighbors], dense[item] = similarities, 1
        quota = new_item_quota(n, len(picks.items) if query.where else n)
        rows, means = best(DISCOUNT * new.means(dense), left[new.items], quota, 0.0)
        picks = merged(picks, _picks(new.items[rows], means), n)
    return _filled(model, picks, np.array([item], np.int32), left, n) if query.where else picks


def _filled(model: Model, picks: Picks, sources: Ints, left: Flags, n: int) -> Picks:
    """Go on with what lies two steps from `sources`, scored lower; then by popularity, with 0."""
    if len(picks.items) == n:
        return picks
    table, further = model.similar.scipy(len(model.catalog)), np.zeros(len(left), np.float32)
    rows = table[sources]
    further[: table.shape[0]] = rows.data @ table[rows.indices] + rows.sum(axis=0)
    left[picks.items] = False
    items, scores = best(further, left, n - len(picks.items), 0.0)
    if len(items):
        lowest = min([*picks.scores[-1:], rows.data.min()])
        picks = merged(picks, _picks(items, scores / further.max() * np.float32(lowest)), n)
    if len(picks.items) < n:
        left[items], further[: table.shape[0]] = False, model.popularity.scores
        rest = best(further, left, n - len(picks.items))[0].tolist()
        picks = merged(picks, Picks(rest, [0.0] * len(rest), [False] * len(rest)), n)
    return picks


def _picks(items: Ints, scores: Floats) -> Picks:
    return Picks(items.tolist(), scores.tolist(), [True] * len(items))
