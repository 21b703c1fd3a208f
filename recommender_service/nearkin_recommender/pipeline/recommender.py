"""Takes queries through the pipeline. Serving and evaluation both ask here."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from nearkin_common.arrays import Flags, Floats
from nearkin_recommender.data.events import VIEW
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.linalg.csr import CSR, dense_product
from nearkin_recommender.live.proxies import NewItemIndex, NewItems
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline import precomputed
from nearkin_recommender.pipeline.diversify import candidate_count, diversify
from nearkin_recommender.pipeline.explain import explain
from nearkin_recommender.pipeline.fallback import fall_back
from nearkin_recommender.pipeline.filters import allowed_items
from nearkin_recommender.pipeline.new_items import Standing, add_new_items, annotate, stood_in
from nearkin_recommender.pipeline.place import placed
from nearkin_recommender.pipeline.predict import add_ratings
from nearkin_recommender.pipeline.query import Context, Picks, Query
from nearkin_recommender.pipeline.retrieve import LATER
from nearkin_recommender.pipeline.similar import similar
from nearkin_recommender.scorers.content import nearest

# Users are scored together until their histories are this long: about a tenth of a second's work.
_RATINGS_AT_ONCE = 200_000
_USER_COST = 100  # what a user costs beside their ratings, in ratings


class Recommender:
    def __init__(self, model: Model, state: LiveState | None = None) -> None:
        self.model, self.state = model, state or LiveState(model)
        events = model.users.events
        self._last_rated = np.maximum(events.times[events.starts[1:] - 1], model.aggregation.oldest)
        self._has_unrated = model.scale.is_rated and bool((events.kinds == VIEW).any())
        self._everything = model.placements.home.retriever.everything
        self._is_stored = np.append(self._everything, False)
        listed = model.catalog.scores_unrated and model.parameters["method"] != "cosine"
        self.new_items = NewItemIndex(self.state.catalog, listed)
        self._unfiltered: Standing | None = None  # that of the last query with no filter

    def recommend(self, user_ids: Sequence[str], query: Query) -> Iterator[Picks]:
        """A list for each user. They are made a few at a time, as the caller takes them.

        A query with a product or a cart is for one user.
        """
        if query.allow_seen or not self._has_unrated:
            return self._lists(user_ids, query)
        return (
            picks
            for unrated, users in groupby(user_ids, self.state.unrated)
            for picks in self._lists([*users], query._replace(exclude=[*query.exclude, *unrated]))
        )

    def _lists(self, user_ids: Sequence[str], query: Query) -> Iterator[Picks]:
        passed = allowed_items(query, self.state.catalog)
        allowed = self._everything if passed is None else passed[: len(self._everything)]
        # A filter would give a ranker other candidates than the precomputed lists had.
        plain = precomputed.is_plain(query, self.model.habits.repeats) and (
            passed is None or "home" not in self.model.networks or bool(allowed.all())
        )
        if new := self.new_items.current():
            standing = self._standing(new, passed)
            yield from (self._with_new_items(standing, each, query, plain) for each in user_ids)
            return
        waiting: list[Picks | Context] = []
        ratings = 0
        for user_id in user_ids:
            picks = self._look_up(user_id, query, allowed) if plain else None
            if picks and not waiting:
                yield picks
                continue
            waiting.append(
                entry := picks
                or placed(self.model, self._context(user_id, query, allowed, self._is_stored))
            )
            ratings += _USER_COST + (len(entry.history.items) if isinstance(entry, Context) else 0)
            if ratings > _RATINGS_AT_ONCE:
                yield from self._score(waiting)
                waiting, ratings = [], 0
        if waiting:
            yield from self._score(waiting)

    def context(self, user_id: str, query: Query) -> Context:
        """With no filter, and a history of the version's items."""
        return self._context(user_id, query, self._everything, self._is_stored)

    def similar(self, item: int, query: Query) -> Picks:
        allowed = allowed_items(query, self.state.catalog)
        return similar(self.model, self.new_items.current(), item, query, allowed)

    def warm_up(self) -> None:
        """Compile or load every kernel that a query can reach."""
        scale, nothing = self.model.scale, CSR.empty(0)
        query = Query(1, LATER, explain=True, predict=scale.is_rated)
        list(self.recommend(["", ""], query))
        for each in (query._replace(just_rated={0: scale.high}), query._replace(cart=[0])):
            list(self.recommend([""], each))
        nearest(nothing, nothing, 0, 1)
        dense_product(nothing, nothing.weights)

    def _with_new_items(self, standing: Standing, user_id: str, query: Query, plain: bool) -> Picks:
        """The list of trained items, with the new ones merged in."""
        is_settled = plain and query.n <= standing.settled.get(user_id, 0)
        if is_settled and (picks := self._look_up(user_id, query, standing.trained)):
            return picks
        context = placed(
            self.model, self._context(user_id, query, standing.allowed, standing.new.is_known)
        )
        trained, entries = stood_in(self.model, standing, context)
        is_as_trained = plain and entries is context.history
        if is_as_trained and (picks := self._look_up(user_id, query, trained.allowed)):
            personal = trained.ranking.retriever.scores(trained.history, query.at)
            merged = add_new_items(standing, context, trained, personal, picks)
            if merged == picks:
                standing.settled[user_id] = query.n
            return merged
        personal = np.empty(standing.new.size, np.float32)
        (picks,) = self._ranked([trained], personal)
        picks = add_new_items(standing, context, trained, personal, picks)
        return annotate(self.model, standing, trained, entries, picks)

    def _standing(self, new: NewItems, passed: Flags | None) -> Standing:
        now = new, passed, self.state.event_counts(), len(self.state.catalog.ids)
        standing = self._unfiltered
        if not (standing and standing.holds_for(*now)):
            standing = Standing(self.model, *now)
            if passed is self.state.catalog.shown:
                self._unfiltered = standing
        return standing

    def _context(self, user_id: str, query: Query, allowed: Flags, known: Flags) -> Context:
        """The history keeps the items that are `known`, whose last flag is for all later ones."""
        history = self.state.ratings(user_id, query.just_rated, query.at)
        if len(self.state.catalog.ids) > len(self._everything):
            history = history.where(known.take(history.items, mode="clip"))
        trained, home = partial(self.state.trained, user_id), self.model.placements.home
        return Context(query, allowed, history, trained, home)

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
        ranked = self._ranked([entry for entry in entries if isinstance(entry, Context)])
        for entry in entries:
            if isinstance(entry, Context):
                yield explain(self.model, entry, add_ratings(self.model, entry, next(ranked)))
            else:
                yield entry

    def _ranked(self, contexts: Sequence[Context], sums: Floats | None = None) -> Iterator[Picks]:
        """`contexts` differ only in their users. `sums` is as in `Ranking.lists`."""
        query, allowed, *_, ranking = contexts[0]
        histories = Histories.stacked([context.history for context in contexts])
        times, n = np.array([query.at] * len(contexts)), candidate_count(query)
        lists = ranking.lists(histories, times, allowed, query.allow_seen, n, sums)
        for row, context in enumerate(contexts):
            picks = precomputed.picks_of(lists, row, lists.items[row] >= 0)
            yield diversify(self.model, context, fall_back(self.model, context, picks))
