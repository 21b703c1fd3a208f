"""TF-IDF of a text's words, pairs of words, and pieces of 2 to 5 characters.

Pieces match across spelling mistakes and word endings, and in scripts that have no spaces.
"""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from nearkin_classifier.encoders.category import normalize
from nearkin_common.arrays import Floats, Longs, starts_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_CHARACTERS = 5_000  # the rest of a text is not read
MAX_TERMS = 50_000

_WORD = re.compile(r"\w+")
_WORD_MARK = "\t"  # begins a word's term, which no piece can equal
_FEW_TEXTS = 1_000  # with more, a term must be in two of them


@dataclass(frozen=True, eq=False)
class TfIdf:
    terms: Sequence[str]  # sorted, so the words come first
    idf: Floats

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        counts: Counter[str] = Counter()
        for text in texts:
            counts.update(set(_terms(text)))
        least = 1 if len(texts) <= _FEW_TEXTS else 2
        common = sorted((-count, term) for term, count in counts.items() if count >= least)
        terms = sorted(term for _, term in common[:MAX_TERMS])
        idf = 1 + np.log((1 + len(texts)) / np.array([1 + counts[term] for term in terms]))
        return cls(terms, idf.astype(np.float32))

    def weigh(self, text: str) -> tuple[Longs, Floats]:
        """The text's known terms and their weights. Words and pieces share a unit length evenly."""
        counts = Counter(map(self._indices.get, _terms(text)))
        counts.pop(None, None)
        indices = np.fromiter(counts, np.int64, len(counts))
        weights = (1 + np.log(np.fromiter(counts.values(), np.float32))) * self.idf[indices]
        is_piece = (indices >= self._word_count).view(np.int8)
        lengths = np.sqrt(2 * np.bincount(is_piece, weights * weights), dtype=np.float32)
        return indices, weights / lengths[is_piece]

    def matrix(self, texts: Sequence[str]) -> "csr_array[np.float32]":
        """The weights as (texts, terms)."""
        from scipy.sparse import csr_array

        indices, weights = zip(*map(self.weigh, texts), strict=True)
        starts = starts_of(list(map(len, indices))).astype(np.int32)
        arrays = np.concatenate(weights), np.concatenate(indices, dtype=np.int32), starts
        return csr_array(arrays, shape=(len(texts), len(self.terms))).sorted_indices()

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.terms)}

    @cached_property
    def _word_count(self) -> int:
        return sum(term <= _WORD_MARK or term.startswith(_WORD_MARK) for term in self.terms)


def _terms(text: str) -> list[str]:
    text = normalize(text[:MAX_CHARACTERS])[:MAX_CHARACTERS]
    words = _WORD.findall(text)
    terms = [_WORD_MARK + term for term in (*words, *map(" ".join, itertools.pairwise(words)))]
    for token in text.split():
        terms += _pieces(token)
    return terms


def _pieces(token: str) -> list[str]:
    token = f" {token} "
    return [token[at : at + n] for n in range(2, 6) for at in range(len(token) - n + 1)]
