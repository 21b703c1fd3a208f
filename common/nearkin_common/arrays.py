"""The kinds of array that both services' kernels take."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Integer = int | np.int64  # kernels cast their literals, or numba compiles a copy for each value
Flags = NDArray[np.bool_]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


def frozen(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """`values` as a read-only array, like those of a loaded model.

    numba compiles a kernel again for each mix of writable and read-only arguments. With all of them
    read-only, training and serving share one compiled copy.
    """
    array = np.ascontiguousarray(values, dtype).view()
    array.setflags(write=False)
    return array


def starts_of(lengths: ArrayLike) -> Longs:
    """Where each of some runs starts when they are laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
