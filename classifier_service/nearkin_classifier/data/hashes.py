"""Telling rows apart by a hash."""

import numpy as np
from numpy.typing import NDArray

from nearkin_common.arrays import Doubles, Longs
from nearkin_common.kernels import kernel

Hashes = NDArray[np.uint64]


@kernel()
def hashes(rows: Doubles) -> Hashes:
    """A 64-bit hash of each row. -0.0 equals 0.0."""
    bits, states = rows.view(np.uint64), np.empty(len(rows), np.uint64)
    for row in range(len(bits)):
        state = np.uint64(0)
        for cell in bits[row]:
            is_zero = cell << np.uint64(1) == 0
            state = _mixed(state + (np.uint64(0) if is_zero else cell))
        states[row] = state
    return states


@kernel()
def fingerprints(rows: Doubles, columns: Longs, digests: Doubles) -> Hashes:
    """A hash of each row's values that no other table would change. It is part of stored ids.

    `columns` is (columns, 3): a column of `rows`, its salt, and where the `digests` of its texts
    start, or -1 for numbers. A fraction is rounded to 32 bits, about ten digits, since programs
    that copy a table often change the last ones.
    """
    states, cell = np.zeros(len(rows), np.uint64), np.empty(1)
    bits = cell.view(np.uint64)
    for row in range(len(rows)):
        for at in range(len(columns)):
            value, start = rows[row, columns[at, 0]], columns[at, 2]
            cell[0] = digests[start + int(value)] if start >= 0 and value >= 0 else value + 0.0
            own = np.uint64(1) if np.isnan(value) else bits[0]
            if start < 0 and value % 1 > 0:
                own = (own + np.uint64(1 << 19)) >> np.uint64(20) << np.uint64(20)
            states[row] += _mixed(_mixed(own) + np.uint64(columns[at, 1]))
    return states


@kernel(inline="always")
def _mixed(state: np.uint64) -> np.uint64:
    """The mixing step of SplitMix64."""
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)
