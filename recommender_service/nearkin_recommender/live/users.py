"""Each user's ratings as they stand now: the model's, with the live changes laid over them."""

from collections.abc import Iterator, Mapping

import numpy as np

from nearkin_recommender.data.histories import Histories
from nearkin_recommender.live.changes import Changes
from nearkin_recommender.model import Model

NOBODY = Histories.of_one([], [], [])

Waiting = dict[str, tuple[float, int]]  # by item id, the value and time of a rating


class Users:
    def __init__(self, model: Model, changes: Changes) -> None:
        self._model = model
        self._changes = changes
        self._numbers = model.user_ids.numbers

    def unchanged(self, user_id: str) -> int | None:
        """The user's number in the model, if the model has all there is to know of them."""
        return None if user_id in self._changes.users else self._numbers.get(user_id)

    def trained(self, user_id: str) -> Histories:
        """The ratings that training had, unless the user has been forgotten."""
        changes = self._changes.users.get(user_id)
        return NOBODY if changes and changes.forgotten else self._stored(user_id)

    def ratings(self, user_id: str) -> tuple[Histories, Waiting]:
        """The user's ratings of the items that the model knows, and of those it does not yet."""
        changes = self._changes.users.get(user_id)
        if changes is None:
            return self._stored(user_id), {}
        numbers = self._model.catalog.ids.numbers
        given = {
            item_id: (v, time) for item_id, (v, time) in changes.ratings.items() if v is not None
        }
        history = _replaced(
            NOBODY if changes.forgotten else self._stored(user_id),
            [numbers[item_id] for item_id in changes.ratings if item_id in numbers],
            {numbers[item_id]: given.pop(item_id) for item_id in list(given) if item_id in numbers},
        )
        order = np.argsort(history.times, kind="stable")
        return Histories.of_one(
            history.items[order], history.values[order], history.times[order]
        ), given

    def history(self, user_id: str, just_rated: Mapping[int, float], at: int) -> Histories:
        """What answers rest on: the user's ratings, then `just_rated` a second apart up to `at`."""
        history = self.ratings(user_id)[0]
        if not just_rated:
            return history
        timed = enumerate(just_rated.items(), start=at + 1 - len(just_rated))
        return _replaced(history, list(just_rated), {item: (v, time) for time, (item, v) in timed})

    def from_place(self, start: int) -> Iterator[tuple[int, str]]:
        """The places and ids of the users with ratings: the model's, then those who came later."""
        user_ids = self._model.user_ids
        for place in range(start, len(user_ids)):
            if self._has_ratings(user_ids[place]):
                yield place, user_ids[place]
        newcomers = [
            user_id for user_id in list(self._changes.users) if user_id not in self._numbers
        ]
        for place in range(max(start, len(user_ids)), len(user_ids) + len(newcomers)):
            if self._has_ratings(newcomers[place - len(user_ids)]):
                yield place, newcomers[place - len(user_ids)]

    def _has_ratings(self, user_id: str) -> bool:
        if self.unchanged(user_id) is not None:
            return True
        history, waiting = self.ratings(user_id)
        return bool(len(history.items) or waiting)

    def _stored(self, user_id: str) -> Histories:
        user = self._numbers.get(user_id)
        return NOBODY if user is None else self._model.histories.user(user)


def _replaced(
    history: Histories, dropped: list[int], added: Mapping[int, tuple[float, int]]
) -> Histories:
    """`history` without the items `dropped`, and with those `added` at its end."""
    kept = ~np.isin(history.items, dropped) if len(history.items) else slice(0)
    return Histories.of_one(
        np.concatenate([history.items[kept], list(added)]),
        np.concatenate([history.values[kept], [value for value, _ in added.values()]]),
        np.concatenate([history.times[kept], [time for _, time in added.values()]]),
    )
