"""Splitting and sampling rows. No split separates the copies of a row, or the rows of one group."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearkin_classifier.data.hashes import hashes
from nearkin_common.arrays import Doubles, Ints, Longs

FOLDS = 5

_CHANCE_REPEATS = 0.1  # a row that chance would give this many times is no copy
_COMMON_SHARE, _COMMON_ROWS = 0.05, 10  # nor is one that makes up this much of the table


def distinct(rows: Doubles) -> tuple[Longs, Longs]:
    """The index of each distinct row's first copy, and for every row which of them it equals."""
    which, _ = pd.factorize(hashes(np.ascontiguousarray(rows)))
    return np.flatnonzero(np.diff(np.maximum.accumulate(which), prepend=-1)), which


def split_groups(rows: Doubles, given: Ints | Longs | None = None) -> Longs:
    """Each row's group, from 0. Rows share one if they are copies, or share a `given` group.

    In `given`, -1 means none.
    """
    which = _copies(rows)
    if given is None:
        return which
    grouped = given >= 0
    count = int(which.max()) + 1
    size = count + int(given.max()) + 1
    links = (which[grouped], count + given[grouped])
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


def split_by_time(times: Doubles, groups: Longs, share: float) -> tuple[Longs, Longs]:
    """About `share` of the rows, up to some moment, and the rows of groups that begin after it.

    A row with no time counts as early. Either side may be empty.
    """
    times = np.nan_to_num(times, nan=-np.inf)
    earlier = times[times < times.max()]
    last = min(np.quantile(times, share, method="lower"), earlier.max(initial=-np.inf))
    is_early = times <= last
    return np.flatnonzero(is_early), np.flatnonzero(~np.isin(groups, groups[is_early]))


def folds_of(groups: Longs) -> Longs:
    """Each row's fold. The groups are dealt out at random."""
    sizes = np.bincount(groups)
    folds = np.zeros(len(sizes), np.int64)
    folds[sizes > 0] = np.random.default_rng(0).permutation(np.count_nonzero(sizes)) % FOLDS
    return folds[groups]


def sample(labels: Ints, most: int, random: np.random.Generator) -> Longs:
    """The indices of about `most` rows or fewer. Rare classes are oversampled, to be present."""
    if len(labels) <= most:
        return np.arange(len(labels))
    sizes = np.bincount(labels)
    chances = np.maximum(most / len(labels), most / 10 / len(sizes) / np.maximum(sizes, 1))
    return np.flatnonzero(random.random(len(labels)) < chances[labels])


def _copies(rows: Doubles) -> Longs:
    """A number for each row, from 0, that its copies share.

    Identical rows are not always copies. Where the columns have few values, or one row is very
    common, new rows will repeat old ones too, and a test should count them as they come. But equal
    measurements in several columns mean that one record was entered twice.
    """
    firsts, which = distinct(rows)
    counts = np.bincount(which)
    repeated = np.flatnonzero(counts > 1)
    expected = np.full(len(repeated), float(len(rows)))  # if the columns were independent
    for column in rows.T:
        if not (expected >= _CHANCE_REPEATS).any():
            break
        values = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= np.bincount(values)[values[firsts[repeated]]] / len(rows)
    is_separate = counts >= max(_COMMON_SHARE * len(rows), _COMMON_ROWS)
    is_separate[repeated[expected >= _CHANCE_REPEATS]] = True
    if not is_separate.any():
        return which
    return pd.factorize(np.where(is_separate[which], -1 - np.arange(len(rows)), which))[0]
