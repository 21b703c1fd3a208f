"""The answers of a model and its live changes. Serving and evaluation both ask here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nearkin.errors import Unsupported
from nearkin_common.arrays import Doubles, Flags, Floats, Ints
from nearkin_recommender.answers.rules import Rules, diversified
from nearkin_recommender.answers.users import Users
from nearkin_recommender.live.changes import Changes
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.model import Model
from nearkin_recommender.model.ranker import Lists, all_scores, contributions, rank

NOTHING: Mapping[int, float] = {}


class Picks(NamedTuple):
    """One user's list, best first."""

    items: list[int]
    scores: list[float]
    personal: list[bool]  # whether the history says anything of the item


class Recommender:
    def __init__(self, model: Model, changes: Changes | None = None) -> None:
        self.model = model
        self._changes = changes or Changes()
        self.users = Users(model, self._changes)
        self._last_rated = model.histories.times[model.histories.starts[1:] - 1]
        self._everything = np.ones(len(model.catalog), np.bool_)
        self._shown_for: tuple[frozenset[str], Flags] = (frozenset(), self._everything)

    def recommend(
        self, user_ids: Sequence[str], rules: Rules, just_rated: Mapping[int, float] = NOTHING
    ) -> list[Picks]:
        """A list for each user: from the prediction matrix where that is exact, else scored now."""
        allowed = rules.allowed(self.model.catalog, self._shown())
        plain = not (just_rated or rules.allow_seen or rules.diversity)
        known = [self._look_up(user_id, rules, allowed) if plain else None for user_id in user_ids]
        if all(known):
            return known  # type: ignore[return-value]

        rest = [user_id for user_id, picks in zip(user_ids, known, strict=True) if not picks]
        histories = Histories.stacked([self.users.history(u, just_rated, rules.at) for u in rest])
        users, times = np.arange(len(rest)), np.full(len(rest), rules.at)
        lists = rank(
            self.model.ranker, histories, users, times, allowed, rules.allow_seen, rules.pool
        )
        scored = (self._pick(lists, row, rules) for row in range(len(rest)))
        return [picks or next(scored) for picks in known]

    def explain_scores(self, history: Histories, items: Sequence[int], at: int) -> Floats:
        """[history, items]: what each history item adds to each score."""
        return contributions(self.model.ranker, history, at, np.array(items, np.int32))

    def predict(
        self, user_id: str, history: Histories, items: Sequence[int], at: int, explain: bool = False
    ) -> tuple[Doubles, Floats | None]:
        """The ratings; with `explain`, also [history, items] what each history item adds."""
        self.check_rated()
        model, targets = self.model, np.array(items, np.int32)
        if model.predictor is not None:
            trained = self.users.trained(user_id)
            return model.predictor.predict(model.scale, history, trained, targets, at, explain)
        scores = all_scores(model.ranker, history, at)[targets].astype(np.float64)
        return scores, self.explain_scores(history, items, at) if explain else None

    def check_rated(self) -> None:
        if not self.model.scale.is_rated:
            raise Unsupported(
                f"this model was trained on {self.model.scale.feedback}, so it has no ratings to "
                "predict; ask for recommendations, whose scores rank the items",
                reason="NO_RATINGS",
            )

    def similar(self, item: int, n: int) -> tuple[Ints, Floats]:
        neighbors, similarities = self.model.similar.row(item)
        kept = self._shown()[neighbors]
        return neighbors[kept][:n], similarities[kept][:n]

    def _shown(self) -> Flags:
        """For each item, whether it is not hidden."""
        hidden, (seen_hidden, shown) = self._changes.hidden, self._shown_for
        if hidden is not seen_hidden:
            shown = ~self.model.catalog.among(hidden) if hidden else self._everything
            self._shown_for = hidden, shown
        return shown

    def _look_up(self, user_id: str, rules: Rules, allowed: Flags) -> Picks | None:
        """The user's list from the prediction matrix, if that holds it whole."""
        user = self.users.unchanged(user_id)
        if user is None or not self.model.ranker.ranks_as_later(
            self._last_rated.item(user), rules.at
        ):
            return None
        matrix = self.model.matrix
        if allowed is self._everything:
            picks = _cut(matrix, user, slice(rules.n))
        else:
            picks = _cut(matrix, user, allowed.take(matrix.items[user]).nonzero()[0][: rules.n])
        return picks if len(picks.items) == rules.n and picks.items[-1] >= 0 else None

    def _pick(self, lists: Lists, row: int, rules: Rules) -> Picks:
        listed = slice(rules.pool if lists.items[row, -1] >= 0 else lists.items[row].argmin())
        if not rules.diversity:
            return _cut(lists, row, listed)
        items, scores = lists.items[row, listed], lists.scores[row, listed]
        return _cut(lists, row, diversified(self.model.similar, items, scores, rules))


def _cut(lists: Lists, row: int, places: slice | np.ndarray) -> Picks:
    items, scores, personal = lists
    return Picks(
        items[row][places].tolist(), scores[row][places].tolist(), personal[row][places].tolist()
    )
