"""The Gram matrix X'X of a sparse users x items matrix, strip by strip.

Items are numbered from the most rated down. The columns of the first ones, the head, are nearly
full. They are copied into dense panels, which vector instructions multiply with every column; by
symmetry that also gives the head's rows. The products among the other items, the tail, are summed
one by one and stay sparse.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from nearkin.progress import progress
from nearkin_common.arrays import Floats, Ints, Longs
from nearkin_common.kernels import in_parallel, kernel
from nearkin_recommender.linalg.blocks import Blocks
from nearkin_recommender.linalg.csr import CSR, ScipyCSR
from nearkin_recommender.linalg.inverse import BAND, Symmetric

Result = TypeVar("Result")

_PANEL = 128  # columns
_PANEL_USERS = 4096  # rows: a panel stays in the processor's cache
_PANEL_DENSITY = 0.015  # below this share of users, scattering is quicker
_MAX_PANEL_CELLS = 2**27  # in the sums of all panels together


class Strip(NamedTuple):
    """Some rows of the Gram matrix."""

    first: int  # the item of the first row
    dense: Floats  # [rows, the first columns]
    sparse: CSR  # the other columns


class Gram:
    def __init__(self, blocks: Blocks[CSR], counts: Longs) -> None:
        """`counts` has about how many entries each column holds, in falling order."""
        self.size = size = len(counts)
        full = int((counts >= _PANEL_DENSITY * blocks.sum(lambda rows: rows.rows)).sum())
        panels = min(full // _PANEL, _MAX_PANEL_CELLS // (_PANEL * max(size, 1)))
        self._head = head = panels * _PANEL
        self._panels = blocks.sum(partial(_panel_sums, panels=panels, size=size))
        self._tails = blocks.map(partial(_tail, head=head, size=size))

    def map_strips(self, function: Callable[[Strip], Result], step: int = 2**31) -> list[Result]:
        """`function` of each strip of rows, in order; called on several threads.

        No strip reaches across a multiple of `step`.
        """
        head, size = self._head, self.size
        pairs = self._tails.sum(lambda tail: _pair_counts(*tail))
        cells = np.cumsum(np.minimum(pairs[head:], size - head) + head + 1)
        cuts = np.flatnonzero(np.diff(cells // max(self._tails.strip_size, 16 * size))) + 1
        bounds = sorted(
            {*range(0, head + 1, _PANEL), *(head + cuts).tolist(), *range(0, size, step), size}
        )

        def work(rows: tuple[int, int]) -> Result:
            result = function(self._strip(*rows))
            advance(rows[1] - rows[0])
            return result

        with progress("Comparing items", size) as advance:
            return in_parallel(work, pairwise(bounds))

    def symmetric(self) -> Symmetric:
        matrix = Symmetric(self.size)
        self.map_strips(lambda strip: _copy_strip(matrix.band(strip.first), strip), BAND)
        return matrix

    def _strip(self, first: int, end: int) -> Strip:
        dense = _dense_rows(self._panels, first, end)
        if first < self._head:
            return Strip(first, dense, CSR.empty(end - first))
        sums = self._tails.sum(partial(_tail_sums, first=first, end=end))
        return Strip(first, dense, CSR.of_scipy(sums))


def _panel_sums(rows: CSR, panels: int, size: int) -> Floats:
    """[panels, items, _PANEL]: each panel's products with its own and all later items."""
    sums = np.zeros((panels, size, _PANEL), np.float32)
    for first in range(0, rows.rows if panels else 0, 2 * _PANEL_USERS):
        parts = [first + _PANEL_USERS * half for half in range(2)]
        for columns in in_parallel(partial(_by_item, rows, size), parts):
            in_parallel(partial(_multiply_panel, columns, sums), range(panels))
    return sums


def _by_item(rows: CSR, size: int, first: int) -> CSR:
    """Items x users, for the panel's worth of users from `first` on."""
    starts = rows.starts[min(first, rows.rows) : first + _PANEL_USERS + 1]
    entries = slice(starts[0], starts[-1])
    part = CSR.of(starts - starts[0], rows.columns[entries], rows.weights[entries])
    return part.transposed(size)


@kernel(nogil=True, fastmath=True)
def _multiply_panel(columns: CSR, sums: Floats, number: int) -> None:
    """Add to `sums[number]` the products of that panel with `columns`, which is items x users."""
    starts, users, weights = columns
    first = number * _PANEL
    height = 0
    for entry in range(len(users)):
        height = max(height, users[entry] + 1)
    panel = np.zeros((height, _PANEL), np.float32)
    for item in range(first, first + _PANEL):
        for entry in range(starts[item], starts[item + 1]):
            panel[users[entry], item - first] = weights[entry]

    for item in range(first, len(starts) - 1):
        row = sums[number, item]
        entry, end = starts[item], starts[item + 1]
        while entry + 4 <= end:  # four users at a time spare three loads and stores of the row
            a, b = panel[users[entry]], panel[users[entry + 1]]
            c, d = panel[users[entry + 2]], panel[users[entry + 3]]
            p, q, r, s = weights[entry], weights[entry + 1], weights[entry + 2], weights[entry + 3]
            for lane in range(_PANEL):
                row[lane] += p * a[lane] + q * b[lane] + r * c[lane] + s * d[lane]
            entry += 4
        for last in range(entry, end):
            a, p = panel[users[last]], weights[last]
            for lane in range(_PANEL):
                row[lane] += p * a[lane]


@kernel(nogil=True)
def _dense_rows(panels: Floats, first: int, end: int) -> Floats:
    """Whole rows for the items of one panel; for later items, the columns that panels cover."""
    count, size = panels.shape[0], panels.shape[1]
    own = min(first // _PANEL, count)
    rows = np.empty((end - first, size if own < count else count * _PANEL), np.float32)
    for row in range(end - first):
        for number in range(own):
            source, target = panels[number, first + row], rows[row, number * _PANEL :]
            for lane in range(_PANEL):
                target[lane] = source[lane]
    if own < count:
        for tile in range(first, size, 32):
            source = panels[own, tile : tile + 32]
            for row in range(_PANEL):
                target = rows[row, tile:]
                for column in range(len(source)):
                    target[column] = source[column, row]
    return rows


def _tail(rows: CSR, head: int, size: int) -> tuple[CSR, CSR]:
    """The entries beyond the panels, by user and by item."""
    by_user = rows.between(head, size)
    return by_user, by_user.transposed(size)


@kernel(nogil=True)
def _pair_counts(by_user: CSR, by_item: CSR) -> Longs:
    """How many products each item's row sums."""
    counts = np.zeros(len(by_item.starts) - 1, np.int64)
    for user in range(len(by_user.starts) - 1):
        for entry in range(by_user.starts[user], by_user.starts[user + 1]):
            counts[by_user.columns[entry]] += by_user.starts[user + 1] - by_user.starts[user]
    return counts


def _tail_sums(tail: tuple[CSR, CSR], first: int, end: int) -> ScipyCSR:
    return CSR(*_scatter(*tail, first, end)).scipy(tail[1].rows)


@kernel(nogil=True)
def _scatter(by_user: CSR, by_item: CSR, first: int, end: int) -> tuple[Longs, Ints, Floats]:
    """The tail's rows from `first` to `end`, as the arrays of a CSR matrix."""
    size = len(by_item.starts) - 1
    user_starts, items, values = by_user
    products = np.zeros(end - first, np.int64)
    room = 1
    for row in range(end - first):
        for user in by_item.columns[by_item.starts[first + row] : by_item.starts[first + row + 1]]:
            products[row] += user_starts[user + 1] - user_starts[user]
        room += min(products[row], size)

    starts = np.zeros(end - first + 1, np.int64)
    columns, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    sums = np.zeros(size, np.float32)
    count = np.uint64(0)
    for row in range(end - first):
        raters = range(by_item.starts[first + row], by_item.starts[first + row + 1])
        for rater in raters:
            user, factor = by_item.columns[rater], by_item.weights[rater]
            for entry in range(np.uint64(user_starts[user]), np.uint64(user_starts[user + 1])):
                sums[np.uint32(items[entry])] += factor * values[entry]
        if products[row] >= size:  # read the sums back by whichever way is shorter
            for item in range(size):
                columns[count], weights[count] = item, sums[item]
                count += np.uint64(sums[item] != 0)
                sums[item] = 0
        else:
            for rater in raters:
                user = by_item.columns[rater]
                for entry in range(np.uint64(user_starts[user]), np.uint64(user_starts[user + 1])):
                    column = np.uint32(items[entry])
                    columns[count], weights[count] = column, sums[column]
                    count += np.uint64(sums[column] != 0)
                    sums[column] = 0
        starts[row + 1] = count
    return starts, columns[:count], weights[:count]


@kernel(nogil=True)
def _copy_strip(band: Floats, strip: Strip) -> None:
    for row in range(len(strip.dense)):
        source, target = strip.dense[row], band[(strip.first + row) % BAND]
        for column in range(min(len(source), len(target))):
            target[column] = source[column]
        for entry in range(strip.sparse.starts[row], strip.sparse.starts[row + 1]):
            if strip.sparse.columns[entry] < len(target):
                target[strip.sparse.columns[entry]] = strip.sparse.weights[entry]
