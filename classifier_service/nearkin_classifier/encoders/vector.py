"""Vectors of one length, such as embeddings. A cell holds its vector's norm.

Scaled to unit length, vectors lie in the same order by Euclidean distance as by cosine.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin.errors import InvalidInput
from nearkin_classifier.encoders.base import Column, EmbeddedFeature, Profile, Value, is_absent
from nearkin_classifier.encoders.number import MAX_MAGNITUDE
from nearkin_common.arrays import Doubles

if TYPE_CHECKING:
    from nearkin_common.tables import Table


@dataclass(frozen=True)
class VectorFeature(EmbeddedFeature):
    kind = "vector"

    dimensions: int
    by_cosine: bool  # whether only its direction counts

    @classmethod
    def read(cls, table: "Table", position: int, by_cosine: bool) -> Column | None:
        if (vectors := table.vectors(position)) is None:
            return None
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        if (huge := norms > MAX_MAGNITUDE).any():
            place = table.where(int(huge.argmax()), position)
            raise InvalidInput(f"{place}: the vector's numbers are too large", reason="BAD_CELL")
        feature = cls(table.names[position], bool(np.isnan(norms).any()), len(vectors.T), by_cosine)
        return Column(feature, norms, feature._scaled(vectors, norms))

    @property
    def width(self) -> int:
        return self.dimensions

    @property
    def expects(self) -> str:  # type: ignore[override]
        return f"a vector of {self.dimensions:,} finite numbers"

    @property
    def interface(self) -> str:
        return self.expects

    def encode(self, value: Value) -> float:
        if is_absent(value):
            return math.nan
        vector = _as_array(value)
        if vector.shape != (self.dimensions,):
            raise ValueError(value)
        norm = math.sqrt(np.einsum("i,i", vector, vector))
        if not norm <= MAX_MAGNITUDE and not np.isnan(vector).all():
            raise ValueError(value)
        return norm

    def decode(self, number: float) -> None:
        """A vector is not shown: its numbers tell a reader nothing, and would fill a reply."""

    def embed(self, values: Sequence[Value], cells: Doubles) -> Doubles:
        vectors = np.zeros((len(values), self.dimensions))
        for row in np.flatnonzero(cells > 0).tolist():
            vectors[row] = _as_array(values[row])
        return self._scaled(vectors, cells)

    def embed_column(self, column: Column) -> Doubles:
        assert column.coordinates is not None
        return column.coordinates

    def profile(self, known: Doubles) -> Profile:
        size = 1.0 if self.by_cosine or not known.any() else float(known.mean())
        return Profile(axes=self.width, deviation=size, range=size)

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"dimensions": self.dimensions, "by_cosine": self.by_cosine}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(*(stored[n] for n in ("name", "may_be_missing", "dimensions", "by_cosine")))

    def _scaled(self, vectors: Doubles, norms: Doubles) -> Doubles:
        """The coordinates, written over `vectors`."""
        vectors[~(norms > 0)] = 0
        if self.by_cosine:
            vectors /= np.where(norms > 0, norms, 1)[:, None]
        return vectors


def _as_array(value: Value) -> Doubles:
    if isinstance(value, str):
        return np.array(value.strip().strip("[]{}").replace(",", " ").split(), np.float64)
    return np.asarray(value, np.float64)
