"""The items that a model knows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.errors import InvalidInput, NotFound, quoted
from nearkin_common.arrays import Flags, Ints, Longs


@dataclass(frozen=True)
class Catalog:
    """Items by number, the most rated first."""

    ids: Sequence[str]
    titles: Sequence[str]
    genres: Sequence[tuple[str, ...]]
    counts: Longs  # of ratings in training

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {item_id: item for item, item_id in enumerate(self.ids)}

    def number(self, item_id: str) -> int:
        if item_id not in self.numbers:
            raise NotFound(f"the model has no item {quoted(item_id)}", reason="UNKNOWN_ITEM")
        return self.numbers[item_id]

    def among(self, item_ids: Iterable[str]) -> Flags:
        """For each item, whether `item_ids` names it."""
        numbers = self.numbers
        flags = np.zeros(len(self), np.bool_)
        flags[[numbers[item_id] for item_id in item_ids if item_id in numbers]] = True
        return flags

    def in_genres(self, genres: Iterable[str]) -> Flags:
        """For each item, whether it has one of `genres`."""
        flags = np.zeros(len(self), np.bool_)
        for genre in {genre.casefold(): genre for genre in genres}.values():
            if genre.casefold() not in self._by_genre:
                known = ", ".join(map(quoted, self.genre_names[:20])) or "none"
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
