"""Takes queries through the pipeline. Serving and evaluation both ask here."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count

import numpy as np

from nearkin_common.arrays import Flags
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.live.proxies import NewItemIndex, NewItems
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline import precomputed
from nearkin_recommender.pipeline.diversify import candidate_count, diversify
from nearkin_recommender.pipeline.explain import explain
from nearkin_recommender.pipeline.fallback import fall_back
from nearkin_recommender.pipeline.filters import allowed_items
from nearkin_recommender.pipeline.new_items import Settled, add_new_items, known_entries, stood_in
from nearkin_recommender.pipeline.place import placed
from nearkin_recommender.pipeline.predict import add_ratings
from nearkin_recommender.pipeline.query import Context, Picks, Query
from nearkin_recommender.pipeline.similar import similar

Stage = Callable[[Model, Context, Picks], Picks]

# What a retrieved list goes through. A stage that the query has no use for returns it unchanged.
STAGES: Sequence[Stage] = [fall_back, diversify, add_ratings, explain]

# Users are scored together until their histories are this long: about a tenth of a second's work.
_RATINGS_AT_ONCE = 200_000
_USER_COST = 100  # what a user costs beside their ratings, in ratings


class Recommender:
    def __init__(self, model: Model, state: LiveState | None = None) -> None:
        self.model, self.state = model, state or LiveState(model)
        events = model.users.events
        self._last_rated = np.maximum(events.times[events.starts[1:] - 1], model.aggregation.oldest)
        self._everything = np.ones(len(model.catalog), np.bool_)
        listed = model.catalog.scores_unrated and model.parameters["method"] != "cosine"
        self.new_items = NewItemIndex(self.state.catalog, listed)
        self._settled: Settled | None = None

    def recommend(self, user_ids: Sequence[str], query: Query) -> Iterator[Picks]:
        """A list for each user. They are made a few at a time, as the caller takes them.

        A query with a product or a cart is for one user.
        """
        passed = allowed_items(query, self.state.catalog)
        allowed = self._everything if passed is None else passed[: len(self._everything)]
        # A filter would give a ranker other candidates than the precomputed lists had.
        plain = precomputed.is_plain(query, self.model.habits.repeats) and (
            passed is None or "home" not in self.model.networks or bool(allowed.all())
        )
        if new := self.new_items.current():
            yield from self._with_new_items(new, user_ids, query, passed, plain)
            return
        waiting: list[Picks | Context] = []
        ratings = 0
        for user_id in user_ids:
            picks = self._look_up(user_id, query, allowed) if plain else None
            if picks and not waiting:
                yield picks
                continue
            waiting.append(
                entry := picks or placed(self.model, self.context(user_id, query, allowed))
            )
            ratings += _USER_COST + (len(entry.history.items) if isinstance(entry, Context) else 0)
            if ratings > _RATINGS_AT_ONCE:
                yield from self._score(waiting)
                waiting, ratings = [], 0
        if waiting:
            yield from self._score(waiting)

    def context(self, user_id: str, query: Query, allowed: Flags | None = None) -> Context:
        history = self.state.history(user_id, query.just_rated, query.at)
        allowed = self._everything if allowed is None else allowed
        trained, home = partial(self.state.trained, user_id), self.model.placements.home
        return Context(query, allowed, history, trained, home)

    def similar(self, item: int, query: Query) -> Picks:
        allowed = allowed_items(query, self.state.catalog)
        return similar(self.model, self.new_items.current(), item, query, allowed)

    def _with_new_items(
        self,
        new: NewItems,
        user_ids: Sequence[str],
        query: Query,
        passed: Flags | None,
        plain: bool,
    ) -> Iterator[Picks]:
        takers, settled = self.state.event_counts(), self._settled
        now = new, passed, takers, len(self.state.catalog.ids)
        if not (settled and settled.holds_for(*now)):
            settled = Settled(*now)
            if passed is self.state.catalog.shown:  # any other is one request's own
                self._settled = settled
        for user_id in user_ids:
            picks = None
            if plain and query.n <= settled.lengths.get(user_id, 0):
                picks = self._look_up(user_id, query, settled.trained)
            if picks:
                yield picks
                continue
            history = known_entries(new, self.state.ratings(user_id, query.just_rated, query.at))
            trained, home = partial(self.state.trained, user_id), self.model.placements.home
            context = placed(self.model, Context(query, settled.allowed, history, trained, home))
            stand_in, entries = stood_in(self.model, new, context)
            if plain and entries is context.history:
                picks = self._look_up(user_id, query, stand_in.allowed)
            bare = stand_in._replace(query=stand_in.query._replace(explain=False, predict=False))
            merged = add_new_items(
                self.model,
                new,
                takers,
                context,
                stand_in,
                entries,
                picks or next(self._score([bare])),
            )
            if picks == merged:
                settled.lengths[user_id] = query.n
            yield merged

    def _look_up(self, user_id: str, query: Query, allowed: Flags) -> Picks | None:
        user, model = self.state.unchanged(user_id), self.model
        if user is None or not model.placements.home.is_as_later(
            self._last_rated.item(user), query.at
        ):
            return None
        mask = None if allowed is self._everything else allowed
        return precomputed.look_up(model.top_n, user, query.n, mask)

    def _score(self, entries: Sequence[Picks | Context]) -> Iterator[Picks]:
        """The lists of `entries`, of which some may have theirs already."""
        contexts = [entry for entry in entries if isinstance(entry, Context)]
        query, allowed, *_, ranking = contexts[0]
        histories = Histories.stacked([context.history for context in contexts])
        times = np.full(len(contexts), query.at)
        lists = ranking.lists(histories, times, allowed, query.allow_seen, candidate_count(query))
        rows = count()
        for entry in entries:
            if isinstance(entry, Picks):
                yield entry
                continue
            row = next(rows)
            picks = precomputed.picks_of(lists, row, lists.items[row] >= 0)
            for stage in STAGES:
                picks = stage(self.model, entry, picks)
            yield picks
