"""Ids and their numbers. Arrays hold the numbers, and requests and files the ids."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from nearkin_common.arrays import Flags, Ints

_WHOLE_NUMBER = re.compile(r"-?[0-9]+")


class Vocabulary(list[str]):
    """Ids by number, each once. It must not be changed."""

    @classmethod
    def ordered(cls, ids: Iterable[str], by_value: bool | None = None) -> Self:
        """Each of `ids` once: `by_value` or as text. By default, by value if all are numbers."""
        found = sorted(dict.fromkeys(ids))
        if are_whole_numbers(found) if by_value is None else by_value:
            found.sort(key=int)  # stable, so 007 stays before 7
        return cls(found)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {text: number for number, text in enumerate(self)}

    def encode(self, ids: Iterable[str]) -> Ints:
        """The number of each of `ids`, or -1."""
        number = self.numbers.get
        return np.array([number(text, -1) for text in ids], np.int32)

    def recode(self, codes: Ints, ids: Sequence[str]) -> Ints:
        """Indices into `ids` as numbers of this vocabulary."""
        return codes if self == ids else self.encode(ids)[codes]

    def mask(self, ids: Iterable[str]) -> Flags:
        """For each number, whether `ids` names it."""
        flags = np.zeros(len(self) + 1, np.bool_)  # the last takes the unknown ids
        flags[self.encode(ids)] = True
        return flags[:-1]


def in_use(ids: Sequence[str], codes: Ints) -> Iterable[str]:
    """Those of `ids` that some of the indices `codes` point to."""
    used = np.zeros(len(ids), np.bool_)
    used[codes] = True
    return compress(ids, used.tolist())


def are_whole_numbers(ids: Iterable[str]) -> bool:
    return all(map(_WHOLE_NUMBER.fullmatch, ids))
