"""A dense symmetric matrix in half the memory, which inverts itself in place."""

from collections.abc import Callable
from functools import partial
from typing import Self, TypeVar

import numpy as np

from nearkin.errors import InvalidInput
from nearkin_common.arrays import Doubles, Floats
from nearkin_common.kernels import in_parallel, one_blas_thread

Result = TypeVar("Result")

BAND = 256  # rows


class Symmetric:
    """Kept as bands of rows, each up to the end of its square on the diagonal."""

    def __init__(self, size: int, band_of: Callable[[slice], Floats] | None = None) -> None:
        """`band_of` gives those rows up to the column where they stop. Without it, all is 0."""
        self.size = size
        self._bands = for_bands(size, band_of or _zeros)

    def band(self, row: int) -> Floats:
        """The band that holds `row`, to be filled in."""
        return self._bands[row // BAND]

    def rows(self, rows: slice) -> Floats:
        """The whole rows of one band."""
        number = rows.start // BAND
        later = (band[:, rows].T for band in self._bands[number + 1 :])
        whole = np.empty((rows.stop - rows.start, self.size), np.float32)
        return np.concatenate([self._bands[number], *later], axis=1, out=whole)

    def whole(self) -> Floats:
        return np.concatenate(for_bands(self.size, self.rows))

    def diagonal(self) -> Floats:
        return np.concatenate([band[:, -len(band) :].diagonal() for band in self._bands])

    def invert(self, ridge: Doubles) -> Self:
        """Add `ridge` to the diagonal, and become the inverse.

        This is Gauss-Jordan elimination by bands, at the same cost as LAPACK's Cholesky inverse.
        That needs the whole square, and its threads wait on each other so often that beside one
        busy process, such as a server, it runs several times slower than one thread.
        """
        for band in self._bands:
            band[:, -len(band) :] += np.diag(ridge[band.shape[1] - len(band) : band.shape[1]])
        with one_blas_thread():
            for pivot in _slices(self.size):
                self._eliminate(pivot)
        for band in self._bands:
            np.negative(band, out=band)
        return self

    def _eliminate(self, pivot: slice) -> None:
        own = self.band(pivot.start)
        try:
            root = np.linalg.inv(np.linalg.cholesky(own[:, pivot].astype(np.float64)))
        except np.linalg.LinAlgError:
            raise InvalidInput("the ridge is too small for this data; give a larger one") from None
        root = root.astype(np.float32)
        scaled = np.empty((self.size, len(own)), np.float32)

        def scale(rows: slice) -> None:
            column = own[:, rows].T if rows.start < pivot.start else self.band(rows.start)[:, pivot]
            np.matmul(column, root.T, out=scaled[rows])

        in_parallel(scale, _slices(self.size))
        others = [rows for rows in reversed(_slices(self.size)) if rows != pivot]
        in_parallel(partial(self._update, pivot, root, scaled), others)
        own[:, pivot] = -root.T @ root

    def _update(self, pivot: slice, root: Floats, scaled: Floats, rows: slice) -> None:
        band = self.band(rows.start)
        band -= scaled[rows] @ scaled[: rows.stop].T
        if rows.start < pivot.start:
            self.band(pivot.start)[:, rows] = root.T @ scaled[rows].T
        else:
            band[:, pivot] = scaled[rows] @ root


def for_bands(size: int, work: Callable[[slice], Result]) -> list[Result]:
    """`work` on each band of rows. The bands fill the cores, so BLAS gets one thread for each."""
    with one_blas_thread():
        return in_parallel(work, _slices(size))


def _slices(size: int) -> list[slice]:
    return [slice(first, min(first + BAND, size)) for first in range(0, size, BAND)]


def _zeros(rows: slice) -> Floats:
    return np.zeros((rows.stop - rows.start, rows.stop), np.float32)
