"""The items that a model knows."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.errors import InvalidInput, NotFound, listed, quoted
from nearkin_common.arrays import Flags, Ints, Longs
from nearkin_common.registry import Part
from nearkin_recommender.data.vocabulary import Vocabulary


class Item(NamedTuple):
    title: str = ""
    genres: tuple[str, ...] = ()
    listed: bool = False  # by an items file, which keeps it in the catalog without ratings


@dataclass(frozen=True)
class Catalog:
    """Items by number. In a model, the most rated come first."""

    ids: Vocabulary
    titles: list[str]  # empty where unknown
    genres: Sequence[tuple[str, ...]]
    listed: Flags
    counts: Longs  # of ratings, once a model is fitted

    @classmethod
    def of(cls, ids: Sequence[str], items: Mapping[str, Item], counts: Longs | None = None) -> Self:
        titles, genres, flags = zip(*(items.get(item_id, Item()) for item_id in ids), strict=True)
        counts = np.zeros(len(ids), np.int64) if counts is None else counts
        return cls(Vocabulary(ids), [*titles], genres, np.array(flags), counts)

    def items(self) -> dict[str, Item]:
        return dict(zip(self.ids, map(Item, self.titles, self.genres, self.listed), strict=True))

    def __len__(self) -> int:
        return len(self.ids)

    def number(self, item_id: str) -> int:
        if item_id not in self.ids.numbers:
            raise NotFound(f"the model has no item {quoted(item_id)}", reason="UNKNOWN_ITEM")
        return self.ids.numbers[item_id]

    def stored(self) -> dict[str, Any]:
        texts = {"ids": self.ids, "titles": self.titles, "genres": [*map(json.dumps, self.genres)]}
        return {**texts, "listed": self.listed, "counts": self.counts}

    @classmethod
    def load(cls, part: Part) -> Self:
        parsed = {text: tuple(json.loads(text)) for text in set(part["genres"])}
        genres = [parsed[text] for text in part["genres"]]
        return cls(Vocabulary(part["ids"]), part["titles"], genres, part["listed"], part["counts"])

    def in_genres(self, genres: Iterable[str]) -> Flags:
        """For each item, whether it has one of `genres`."""
        flags = np.zeros(len(self), np.bool_)
        for genre in {genre.casefold(): genre for genre in genres}.values():
            if genre.casefold() not in self._by_genre:
                known = listed(self.genre_names, 20) or "none"
                raise InvalidInput(
                    f"no item has the genre {quoted(genre)}; the model's genres: {known}",
                    reason="UNKNOWN_GENRE",
                )
            flags[self._by_genre[genre.casefold()][1]] = True
        return flags

    @cached_property
    def genre_names(self) -> list[str]:
        """The most frequent first."""
        genres = sorted(self._by_genre.values(), key=lambda genre: -len(genre[1]))
        return [name for name, _ in genres]

    @cached_property
    def _by_genre(self) -> dict[str, tuple[str, Ints]]:
        """For each genre in lower case, its first spelling and its items."""
        names: dict[str, str] = {}
        members = defaultdict(list)
        for item, genres in enumerate(self.genres):
            for genre in genres:
                members[names.setdefault(genre.casefold(), genre)].append(item)
        return {key: (name, np.array(members[name], np.int32)) for key, name in names.items()}
