"""Telling rows apart by a hash."""

import numpy as np
from numpy.typing import NDArray

from nearkin_common.arrays import Doubles
from nearkin_common.kernels import kernel

Hashes = NDArray[np.uint64]


@kernel()
def hashes(rows: Doubles) -> Hashes:
    """A 64-bit hash of each row, by the mixing step of SplitMix64. -0.0 equals 0.0."""
    bits, states = rows.view(np.uint64), np.empty(len(rows), np.uint64)
    for row in range(len(bits)):
        state = np.uint64(0)
        for cell in bits[row]:
            is_zero = cell << np.uint64(1) == 0
            state += (np.uint64(0) if is_zero else cell) + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        states[row] = state
    return states
