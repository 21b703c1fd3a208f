"""Makes Ratings of columns of ids, values and times: sorts the ids and merges repeated pairs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.recommender.options import Feedback
from nearkin_recommender.data.ratings import Ratings

_WHOLE_NUMBER = re.compile(r"-?[0-9]+")


class Item(NamedTuple):
    title: str = ""
    genres: Sequence[str] = ()


@dataclass(frozen=True)
class Rows:
    """Ratings as they came. Ids are in any order and may repeat or go unused; so may pairs."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    users: NDArray[np.int32]  # index into user_ids, one a row
    items: NDArray[np.int32]  # index into item_ids, one a row
    values: NDArray[np.float32]
    times: NDArray[np.int64] | None

    def take(self, keep: NDArray[np.bool_]) -> "Rows":
        if keep.all():
            return self
        columns = self.users[keep], self.items[keep], self.values[keep]
        times = None if self.times is None else self.times[keep]
        return Rows(self.user_ids, self.item_ids, *columns, times)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """The rows of `parts`, one after another. All have times, or none has."""
        if len(parts) == 1:
            return parts[0]
        user_ids: list[str] = []
        item_ids: list[str] = []
        columns = []
        for part in parts:
            columns.append((part.users + len(user_ids), part.items + len(item_ids)))
            user_ids += part.user_ids
            item_ids += part.item_ids
        users, items = map(np.concatenate, zip(*columns, strict=True))
        values = np.concatenate([part.values for part in parts])
        times = [part.times for part in parts if part.times is not None]
        return cls(
            user_ids, item_ids, users, items, values, np.concatenate(times) if times else None
        )


def assemble(
    source: str, feedback: Feedback, rows: Rows, catalog: Mapping[str, Item]
) -> tuple[Ratings, list[str]]:
    """The `tidied` rows, and notes on those that went. Every item of `catalog` is included."""
    rows, gone = tidied(rows, feedback, catalog.keys())
    items = [catalog.get(item_id, Item()) for item_id in rows.item_ids]
    ratings = Ratings(
        source=source,
        feedback=feedback,
        user_ids=rows.user_ids,
        item_ids=rows.item_ids,
        titles=[item.title for item in items],
        genres=[item.genres for item in items],
        users=rows.users,
        items=rows.items,
        values=rows.values,
        times=rows.times,
    )
    return ratings, as_notes(gone)


def tidied(
    rows: Rows, feedback: Feedback, more_items: Iterable[str] = ()
) -> tuple[Rows, Counter[str]]:
    """One row a pair, with the ids in use, each once and in order; and how many went, and why.

    Of repeated ratings the latest stands, or the last row if they are of one time. Counts add up.
    A count or click of 0 or less is no interaction.
    """
    gone: Counter[str] = Counter()

    def counted(kept: Rows, why: str) -> Rows:
        gone[why] = len(rows.values) - len(kept.values)
        return kept

    if feedback == "clicks":
        rows = counted(rows.take(rows.values > 0), "rows skipped for a value of 0 or less")
        rows = replace(rows, values=np.ones_like(rows.values))
    how = "counts add up" if feedback == "counts" else "the latest stands"
    rows = counted(
        _merged(_sorted(rows, ()), add=feedback == "counts"),
        f"rows merged with another of the same user and item ({how})",
    )
    if feedback == "counts":  # after merging, so that a return cancels a purchase
        rows = counted(rows.take(rows.values > 0), "pairs skipped for a value of 0 or less")
    return _sorted(rows, more_items), gone


def as_notes(gone: Counter[str]) -> list[str]:
    return [f"{why}: {count:,}" for why, count in gone.items() if count]


def are_whole_numbers(ids: Iterable[str]) -> bool:
    return all(map(_WHOLE_NUMBER.fullmatch, ids))


def in_order(ids: Iterable[str]) -> list[str]:
    """Each id once: by value if all are whole numbers, and otherwise as text."""
    ordered = sorted(dict.fromkeys(ids))
    if are_whole_numbers(ordered):
        ordered.sort(key=int)  # stable, so 007 stays before 7
    return ordered


def _sorted(rows: Rows, more_items: Iterable[str]) -> Rows:
    """`rows` with the ids in use, each once and in order."""
    user_ids, users = _renumbered(rows.user_ids, rows.users, ())
    item_ids, items = _renumbered(rows.item_ids, rows.items, more_items)
    return Rows(user_ids, item_ids, users, items, rows.values, rows.times)


def _renumbered(
    ids: Sequence[str], codes: NDArray[np.int32], more: Iterable[str]
) -> tuple[list[str], NDArray[np.int32]]:
    used = np.zeros(len(ids), bool)
    used[codes] = True
    ordered = in_order(chain(compress(ids, used.tolist()), more))
    return ordered, recoded(codes, ids, ordered)


def recoded(codes: NDArray[np.int32], old: Sequence[str], new: Sequence[str]) -> NDArray[np.int32]:
    """Indices into `old` as indices into `new`, which has all the ids that they use."""
    if new == old:
        return codes
    index = {text: position for position, text in enumerate(new)}
    return np.array([index.get(text, -1) for text in old], np.int32)[codes]


def _merged(rows: Rows, add: bool) -> Rows:
    """`rows` with only the latest of each pair, which with `add` takes the sum of them all."""
    pairs = rows.users.astype(np.int64)
    pairs *= len(rows.item_ids)
    pairs += rows.items
    if (np.diff(np.sort(pairs)) != 0).all():
        return rows
    order = np.argsort(pairs, kind="stable")
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    del pairs
    candidates = order
    if rows.times is not None:
        times = rows.times[order]
        newest = np.repeat(np.maximum.reduceat(times, starts), np.diff(starts, append=len(order)))
        candidates = np.where(times == newest, order, -1)
    latest = np.maximum.reduceat(candidates, starts)
    if add:
        values = rows.values.copy()
        values[latest] = np.add.reduceat(values[order], starts, dtype=np.float64)
        rows = replace(rows, values=values)
    keep = np.zeros(len(order), bool)
    keep[latest] = True
    return rows.take(keep)
