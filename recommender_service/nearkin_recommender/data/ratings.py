"""Who rated what: the one form of data that training and evaluation take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nearkin.recommender.options import Feedback


@dataclass(frozen=True)
class Ratings:
    """One row for each pair of a user and an item, in any order.

    Ids are text as the source wrote it, sorted, by value where all are whole numbers; so the order
    of indices is the order of ids. Every user has a rating. An item may have none, where an items
    file lists it.
    """

    source: str  # the name of the file or data set, without its folder
    feedback: Feedback
    user_ids: Sequence[str]
    item_ids: Sequence[str]
    titles: Sequence[str]  # one an item; empty where unknown
    genres: Sequence[Sequence[str]]  # one list an item
    users: NDArray[np.int32]  # index into user_ids, one a row
    items: NDArray[np.int32]  # index into item_ids, one a row
    values: NDArray[np.float32]
    times: NDArray[np.int64] | None  # seconds since 1970; None where the source has none
