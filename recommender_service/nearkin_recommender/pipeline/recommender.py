"""Takes queries through the pipeline. Serving and evaluation both ask here."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.live.changes import Changes
from nearkin_recommender.live.users import Users
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline import precomputed
from nearkin_recommender.pipeline.diversify import candidate_count, diversify
from nearkin_recommender.pipeline.explain import explain
from nearkin_recommender.pipeline.fallback import fall_back
from nearkin_recommender.pipeline.predict import add_ratings
from nearkin_recommender.pipeline.query import Context, Picks, Query

Stage = Callable[[Model, Context, Picks], Picks]

# What a retrieved list goes through. A stage that the query has no use for returns it unchanged.
STAGES: Sequence[Stage] = [fall_back, diversify, add_ratings, explain]


class Recommender:
    def __init__(self, model: Model, changes: Changes | None = None) -> None:
        self.model = model
        self._changes = changes or Changes()
        self.users = Users(model, self._changes)
        self._last_rated = model.histories.times[model.histories.starts[1:] - 1]
        self._everything = np.ones(len(model.catalog), np.bool_)
        self._shown_for: tuple[frozenset[str], Flags] = (frozenset(), self._everything)

    def recommend(self, user_ids: Sequence[str], query: Query) -> list[Picks]:
        allowed = query.filtered(self.model.catalog, self._shown())
        plain = precomputed.is_plain(query)
        known = [self._look_up(user_id, query, allowed) if plain else None for user_id in user_ids]
        if all(known):
            return known  # type: ignore[return-value]
        rest = [user_id for user_id, picks in zip(user_ids, known, strict=True) if not picks]
        scored = self._score([self.context(user_id, query, allowed) for user_id in rest])
        return [picks or next(scored) for picks in known]

    def context(self, user_id: str, query: Query, allowed: Flags | None = None) -> Context:
        history = self.users.history(user_id, query.just_rated, query.at)
        allowed = self._everything if allowed is None else allowed
        return Context(query, allowed, history, self.users.trained(user_id))

    def similar(self, item: int, n: int) -> tuple[Ints, Floats]:
        neighbors, similarities = self.model.similar.row(item)
        kept = self._shown()[neighbors]
        return neighbors[kept][:n], similarities[kept][:n]

    def _look_up(self, user_id: str, query: Query, allowed: Flags) -> Picks | None:
        user, model = self.users.unchanged(user_id), self.model
        if user is None or not model.retriever.is_as_later(self._last_rated.item(user), query.at):
            return None
        mask = None if allowed is self._everything else allowed
        return precomputed.look_up(model.top_n, user, query.n, mask)

    def _score(self, contexts: Sequence[Context]) -> Iterator[Picks]:
        query, allowed, *_ = contexts[0]
        histories = Histories.stacked([context.history for context in contexts])
        times = np.full(len(contexts), query.at)
        lists = self.model.retriever.retrieve(
            histories, times, allowed, query.allow_seen, candidate_count(query)
        )
        for row, context in enumerate(contexts):
            picks = precomputed.picks_of(lists, row, lists.items[row] >= 0)
            for stage in STAGES:
                picks = stage(self.model, context, picks)
            yield picks

    def _shown(self) -> Flags:
        """For each item, whether it is not hidden."""
        hidden, (seen_hidden, shown) = self._changes.hidden, self._shown_for
        if hidden is not seen_hidden:
            shown = ~self.model.catalog.ids.mask(hidden) if hidden else self._everything
            self._shown_for = hidden, shown
        return shown
