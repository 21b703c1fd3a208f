"""What each user has of each item: a rating, or their events with it summed up."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin_common.arrays import Doubles, Flags, Floats, Integer, Ints, Longs, frozen
from nearkin_common.kernels import kernel
from nearkin_recommender.data.ragged import Ragged
from nearkin_recommender.linalg.csr import CSR

HOUR = 3600
DAY = 24 * HOUR
VISIT = HOUR  # a request this soon after the user's last event belongs to the same visit
NO_TIME = -(2**40)  # before any date, and still safe to subtract

# The columns of `Histories.tallies`. Those from RECENT on fade with their half-lives, in seconds
# before the user's last event.
ORDERS, ORDER_SHARE, RECENT, SEASON, YEAR, LAST_ORDER, VIEWS, CARTS = range(TALLIES := 8)
HALF_LIVES = DAY * np.array([np.inf, np.inf, 15, 60, 240, 30, 7, 15])


class _Columns(NamedTuple):
    starts: Longs
    items: Ints
    values: Floats
    times: Longs  # seconds since 1970, or NO_TIME
    tallies: Floats  # [entries, TALLIES] of purchases, views and carts; or [entries, 0]


class Histories(_Columns, Ragged):
    """Each user's items, in the order of their last events."""

    __slots__ = ()

    @classmethod
    def of(
        cls,
        starts: ArrayLike,
        items: ArrayLike,
        values: ArrayLike,
        times: ArrayLike,
        tallies: ArrayLike | None = None,
    ) -> Self:
        items = frozen(items, np.int32)
        return cls(
            frozen(starts, np.int64),
            items,
            frozen(values, np.float32),
            frozen(times, np.int64),
            frozen(np.empty((len(items), 0)) if tallies is None else tallies, np.float32),
        )

    def matrix(self, weights: ArrayLike) -> CSR:
        """Users x items, with one of `weights` for each entry."""
        return CSR.of(self.starts, self.items, weights)

    def item_sums(self, weights: ArrayLike, size: int) -> Doubles:
        """For each of at least `size` items, the sum of the `weights` of its entries."""
        return np.bincount(self.items, weights, size).astype(np.float64)


@kernel()
def seen_items(histories: Histories, user: Integer) -> Ints:
    """Those that the user has rated or bought, and not merely looked at."""
    own = slice(histories.starts[user], histories.starts[user + 1])
    if not histories.tallies.shape[1]:
        return histories.items[own].copy()
    return histories.items[own][histories.tallies[own, ORDERS] > 0]


@kernel()
def without_seen(allowed: Flags, history: Histories) -> Flags:
    """A copy of `allowed` without one user's seen items. It may end before some of those."""
    left = allowed.copy()
    for item in seen_items(history, np.int64(0)):
        if item < len(left):
            left[item] = False
    return left
