"""An array that grows at its end, while readers keep the part that they were given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin_common.arrays import frozen


class Growing:
    def __init__(self, start: NDArray[Any]) -> None:
        self._room, self._size = np.array(start), len(start)

    def __len__(self) -> int:
        return self._size

    @property
    def array(self) -> NDArray[Any]:
        """As it is now. Nothing that is added later changes this view."""
        return frozen(self._room[: self._size], self._room.dtype)

    def extend(self, more: ArrayLike) -> None:
        added = np.asarray(more, self._room.dtype)
        if (size := self._size + len(added)) > len(self._room):
            room = np.empty_like(self._room, shape=(size + size // 4, *self._room.shape[1:]))
            room[: self._size] = self._room[: self._size]
            self._room = room
        self._room[self._size : size] = added
        self._size = size
