"""Categorical features. A value is encoded as the index of its category."""

import hashlib
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin_classifier.encoders.base import Column, Feature, Profile, Value, as_text
from nearkin_common.arrays import Doubles
from nearkin_common.tables.missing import is_missing

if TYPE_CHECKING:
    from nearkin_common.tables import Table

MAX_AXES = 32  # for one feature

_REAL_CATEGORIES = {"none", "-", "--"}  # these mean "missing" among numbers only


@dataclass(frozen=True)
class CategoricalFeature(Feature):
    kind, expects = "category", "a text or a number"

    categories: Sequence[str]  # most frequent first
    missing_texts: Sequence[str]  # how training spelt a missing value, such as "NA"

    @classmethod
    def read(cls, table: "Table", position: int) -> Column:
        codes, texts = table.codes(position)
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:].tolist()
        missing = {t for t in texts if is_missing(t) and t.lower() not in _REAL_CATEGORIES}
        order = sorted(
            (code for code, text in enumerate(texts) if text not in missing and counts[code]),
            key=lambda code: (-counts[code], texts[code]),
        )
        encoded = np.full(len(texts) + 1, np.nan)
        encoded[order] = np.arange(len(order))
        values, categories = encoded[codes], [texts[code] for code in order]
        has_gaps = bool(np.isnan(values).any())
        return Column(cls(table.names[position], has_gaps, categories, sorted(missing)), values)

    def encode(self, value: Value) -> float:
        if isinstance(value, np.ndarray):
            raise ValueError(value)
        if not isinstance(value, str):
            if value is None or math.isnan(value):
                return math.nan
            if math.isinf(value):
                raise ValueError(value)
            value = as_text(value)
        code = self._codes.get(value)
        code = self._normalized_codes.get(normalize(value)) if code is None else code
        return unseen(value) if code is None else code

    def decode(self, number: float) -> str | None:
        return None if math.isnan(number) else self.categories[int(number)]

    def profile(self, known: Doubles) -> Profile:
        count = len(self.categories) + self.may_be_missing
        if count < 2:
            return Profile(maximum=count - 1, categories=count)
        # An unseen category makes an outlier, unless training had categories that occur only once.
        margin = np.inf if 1 in np.bincount(known.astype(int)) else 0
        return Profile(0, 0, count - 1, margin, axes=min(count, MAX_AXES), categories=count)

    def stored(self) -> dict[str, Any]:
        own = {"categories": self.categories, "missing_texts": self.missing_texts}
        return super().stored() | own

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            stored["name"], stored["may_be_missing"], stored["categories"], stored["missing_texts"]
        )

    @cached_property
    def _codes(self) -> dict[str, float]:
        codes = {text: float(code) for code, text in enumerate(self.categories)}
        return dict.fromkeys(["", *self.missing_texts], math.nan) | codes

    @cached_property
    def _normalized_codes(self) -> dict[str, float]:
        return {normalize(text): code for text, code in reversed(self._codes.items())}


def unseen(text: str) -> float:
    """The cell of a text that training never saw: its digest, as a number from -2 to -1."""
    plain = " ".join(unicodedata.normalize("NFC", text).split())
    digest = hashlib.blake2b(plain.encode(), digest_size=8).digest()
    return -1 - (int.from_bytes(digest) >> 12) / 2**52


def normalize(text: str) -> str:
    """`text` without its letter case, outer spaces and quotes, and choice of Unicode form."""
    return unicodedata.normalize("NFKC", text).strip().strip("'").casefold()
