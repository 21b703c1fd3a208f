"""The items that a model knows."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearkin.errors import InvalidInput, NotFound, listed, quoted
from nearkin_common.arrays import Flags, Ints, Longs
from nearkin_common.registry import Part
from nearkin_recommender.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class Catalog:
    """Items by number. In a model, the most rated come first."""

    ids: Vocabulary
    titles: Sequence[str]  # empty where unknown
    genres: Sequence[tuple[str, ...]]
    counts: Longs = field(default_factory=lambda: np.empty(0, np.int64))  # a model's ratings

    def __len__(self) -> int:
        return len(self.ids)

    def number(self, item_id: str) -> int:
        if item_id not in self.ids.numbers:
            raise NotFound(f"the model has no item {quoted(item_id)}", reason="UNKNOWN_ITEM")
        return self.ids.numbers[item_id]

    def reordered(self, order: Ints, counts: Longs) -> Self:
        items = order.tolist()
        return type(self)(
            Vocabulary(self.ids[item] for item in items),
            [self.titles[item] for item in items],
            [self.genres[item] for item in items],
            counts,
        )

    def stored(self) -> dict[str, Any]:
        genres = [json.dumps(genres) for genres in self.genres]
        return {"ids": self.ids, "titles": [*self.titles], "genres": genres, "counts": self.counts}

    @classmethod
    def load(cls, part: Part) -> Self:
        parsed = {text: tuple(json.loads(text)) for text in set(part["genres"])}
        genres = [parsed[text] for text in part["genres"]]
        return cls(Vocabulary(part["ids"]), part["titles"], genres, part["counts"])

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
