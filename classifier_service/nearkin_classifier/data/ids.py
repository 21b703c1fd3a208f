"""The ids of examples: those of a column, or else ones that follow from each row's own values.

A derived id does not depend on the row's place in the table, or on its other rows. It is the digest
of the row's values, so that it outlasts a change of label. Rows with equal values go by their
aliases instead, which also take in the label and count the copies.
"""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin_classifier.data.hashes import Hashes, fingerprints, hashes
from nearkin_classifier.encoders.base import Feature
from nearkin_classifier.encoders.category import CategoricalFeature, unseen
from nearkin_classifier.encoders.text import TextFeature
from nearkin_classifier.encoders.vector import VectorFeature
from nearkin_common.arrays import Doubles, Ints, Longs, frozen

Texts = NDArray[np.bytes_]  # in UTF-8

_DERIVED = re.compile(r"r[0-9a-f]{15}")  # the letter keeps a spreadsheet from reading a number
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


@dataclass(frozen=True)
class Ids:
    texts: Texts
    aliases: Longs  # by which a row is found when it has another id; 0 for one in no table
    features: Sequence[str]  # those that aliases and derived ids follow from
    column: str = ""  # the table's column of ids; empty where they are derived

    @classmethod
    def derive(
        cls,
        features: Sequence[Feature],
        rows: Doubles,
        classes: Sequence[str],
        labels: Ints,
        names: Sequence[str] = (),
    ) -> Self:
        """From the features with these `names`, by default all."""
        names = names or [feature.name for feature in features]
        values = (Fingerprints(features, names).of(rows) >> 4).astype(np.int64)
        digests = np.array([*map(unseen, classes)])
        pairs = np.column_stack([values.view(np.float64), digests[labels]])
        aliases = (hashes(pairs) >> 5).astype(np.int64)
        aliases += _copy_numbers(aliases)
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        return cls(_written(np.where(counts[which] == 1, values, aliases)), aliases, names)

    def take(self, chosen: Longs) -> Self:
        return replace(self, texts=self.texts[chosen], aliases=self.aliases[chosen])

    def stored(self) -> dict[str, Any]:
        own = {"ids": self.texts, "ids-aliases": self.aliases, "ids-column": self.column}
        return own | {"ids-features": list(self.features)}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(*(stored[n] for n in ("ids", "ids-aliases", "ids-features", "ids-column")))


def alias_in(text: str) -> int:
    """The alias that an id may spell, or 0."""
    return int(text[1:], 16) if _DERIVED.fullmatch(text) else 0


def as_texts(ids: Sequence[str]) -> Texts:
    return np.array([text.encode() for text in ids], np.bytes_)


class Fingerprints:
    """Hashes rows by their values: the same for a row of any table, and for a query."""

    def __init__(self, features: Sequence[Feature], names: Sequence[str] = ()) -> None:
        columns: list[tuple[int, int, int]] = []
        digests: list[float] = []
        wanted, end = set(names), len(features)
        for index, feature in enumerate(features):
            start, end = end, end + feature.width
            if wanted and feature.name not in wanted:
                continue
            salt, texts = zlib.crc32(feature.name.encode()) << 24, texts_of(feature)
            columns.append((index, salt, -1 if texts is None else len(digests)))
            digests += map(unseen, texts or ())
            if isinstance(feature, VectorFeature):
                columns += [(axis, salt + 1 + axis - start, -1) for axis in range(start, end)]
        self._columns, self._digests = np.array(columns), np.array(digests, np.float64)

    def of(self, rows: Doubles) -> Hashes:
        return fingerprints(frozen(rows, np.float64), self._columns, self._digests)


def texts_of(feature: Feature) -> Sequence[str] | None:
    """The texts that the feature's cells are indices into, if they are."""
    if isinstance(feature, CategoricalFeature):
        return feature.categories
    return feature.texts if isinstance(feature, TextFeature) else None


def _copy_numbers(keys: Longs) -> Longs:
    """For each key, how many equal ones come before it."""
    order, numbers = keys.argsort(kind="stable"), np.empty_like(keys)
    numbers[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return numbers


def _written(numbers: Longs) -> Texts:
    characters = np.full((len(numbers), 16), ord("r"), np.uint8)
    for place in range(15):
        characters[:, 15 - place] = _DIGITS[numbers >> 4 * place & 15]
    return characters.view("S16").ravel()
