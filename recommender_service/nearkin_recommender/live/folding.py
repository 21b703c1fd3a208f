"""Folds live changes into the ratings that a model is trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput
from nearkin_common.registry import ModelFolder
from nearkin_recommender.data.ratings import Ratings
from nearkin_recommender.data.readers.assemble import Item, Rows, assemble
from nearkin_recommender.live.changes import Changes, UserChanges
from nearkin_recommender.live.location import stored_changes


def changes_to_fold(folder: ModelFolder, store: str | None, live: bool) -> Changes:
    """The model's live changes. Without `live`, only who is forgotten: that always holds."""
    changes = stored_changes(folder, store)
    if live:
        return changes
    return Changes({user: UserChanges(True) for user, c in changes.users.items() if c.forgotten})


def summary(changes: Changes) -> list[str]:
    """Notes on what `changes` bring to a training."""
    values = [value for user in changes.users.values() for value, _ in user.ratings.values()]
    counts = {
        "live ratings folded in": len(values) - values.count(None),
        "ratings taken back": values.count(None),
        "forgotten users left out": sum(user.forgotten for user in changes.users.values()),
    }
    return [f"{what}: {count:,}" for what, count in counts.items() if count]


def fold_in(ratings: Ratings, changes: Changes) -> Ratings:
    """`ratings` as the server would show them with `changes` laid over."""
    if not changes.users:
        return ratings
    rows = Rows(
        ratings.user_ids,
        ratings.item_ids,
        ratings.users,
        ratings.items,
        ratings.values,
        ratings.times,
    )
    catalog = dict(zip(ratings.item_ids, map(Item, ratings.titles, ratings.genres), strict=True))
    rows = fold_rows(rows, changes)
    if not len(rows.values):
        raise InvalidInput(f"no rating of {ratings.source} is left after the live changes")
    return assemble(ratings.source, ratings.feedback, rows, catalog)[0]


def fold_rows(rows: Rows, changes: Changes) -> Rows:
    """`rows` without what `changes` replace or remove, and with their ratings at the end."""
    live = [
        (user_id, item_id, *rating)
        for user_id, user in changes.users.items()
        for item_id, rating in user.ratings.items()
    ]
    user_ids, users = _numbered(rows.user_ids, [entry[0] for entry in live])
    item_ids, items = _numbered(rows.item_ids, [entry[1] for entry in live])
    values = np.array([entry[2] for entry in live], np.float32)  # NaN where taken back
    times = np.array([entry[3] for entry in live], np.int64)

    forgotten = {user_id for user_id, user in changes.users.items() if user.forgotten}
    gone = np.array([user_id in forgotten for user_id in user_ids], bool)[rows.users]
    touched = np.flatnonzero(np.isin(rows.users, users))
    gone[touched] |= np.isin(
        rows.users[touched].astype(np.int64) * len(item_ids) + rows.items[touched],
        users.astype(np.int64) * len(item_ids) + items,
    )
    kept, given = rows.take(~gone), ~np.isnan(values)
    return replace(
        kept,
        user_ids=user_ids,
        item_ids=item_ids,
        users=np.append(kept.users, users[given]),
        items=np.append(kept.items, items[given]),
        values=np.append(kept.values, values[given]),
        times=None if kept.times is None else np.append(kept.times, times[given]),
    )


def _numbered(known: Sequence[str], ids: Sequence[str]) -> tuple[list[str], NDArray[np.int32]]:
    """`known` with the new ones of `ids` added, and the index of each of `ids` in that."""
    index = {text: number for number, text in enumerate(known)}
    numbers = [index.setdefault(text, len(index)) for text in ids]
    return list(index), np.array(numbers, np.int32)
