"""Splitting and sampling rows. No split separates identical rows, or the rows of one group."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearkin_common.arrays import Doubles, Ints, Longs
from nearkin_common.kernels import kernel


def distinct(rows: Doubles) -> tuple[Longs, Longs]:
    """The index of each distinct row's first copy, and for every row which of them it equals."""
    which, _ = pd.factorize(_hashes(rows.view(np.uint64)))
    return np.flatnonzero(np.diff(np.maximum.accumulate(which), prepend=-1)), which


def split_groups(rows: Doubles, given: Ints | None = None) -> Longs:
    """Each row's group, from 0. Rows share one if they are identical, or share a `given` group.

    In `given`, -1 means none.
    """
    firsts, which = distinct(rows)
    if given is None:
        return which
    grouped = given >= 0
    size = len(firsts) + int(given.max()) + 1
    links = (which[grouped], len(firsts) + given[grouped])
    graph = coo_array((np.ones(len(links[0]), bool), links), shape=(size, size))
    return np.unique(connected_components(graph, directed=False)[1][which], return_inverse=True)[1]


def split(groups: Longs, count: float, random: np.random.Generator) -> tuple[Longs, Longs]:
    """About `count` rows in whole groups, and the other rows. Each side gets at least one group."""
    sizes = np.bincount(groups)
    order = random.permutation(np.flatnonzero(sizes))
    taken = np.searchsorted(sizes[order].cumsum() - sizes[order] / 2, count)
    chosen = np.zeros(len(sizes), bool)
    chosen[order[: max(1, min(int(taken), len(order) - 1))]] = True
    return np.flatnonzero(chosen[groups]), np.flatnonzero(~chosen[groups])


def sample(labels: Ints, most: int, random: np.random.Generator) -> Longs:
    """The indices of about `most` rows or fewer. Rare classes are oversampled, to be present."""
    if len(labels) <= most:
        return np.arange(len(labels))
    sizes = np.bincount(labels)
    chances = np.maximum(most / len(labels), most / 10 / len(sizes) / np.maximum(sizes, 1))
    return np.flatnonzero(random.random(len(labels)) < chances[labels])


@kernel(nogil=True)
def _hashes(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A 64-bit hash of each row, by the mixing step of SplitMix64."""
    hashes = np.empty(len(bits), np.uint64)
    for row in range(len(bits)):
        state = np.uint64(0)
        for cell in bits[row]:
            is_zero = cell << np.uint64(1) == 0  # -0.0 equals 0.0
            state += (np.uint64(0) if is_zero else cell) + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        hashes[row] = state
    return hashes
