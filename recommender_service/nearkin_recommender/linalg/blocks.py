"""Data in blocks of whole users, here or on a cluster. Fitting reaches it through functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Block = TypeVar("Block", covariant=True)
Result = TypeVar("Result")


class Blocks(ABC, Generic[Block]):
    """Blocks of users, in order, wherever they are held. Several threads may call at once.

    A function may be sent to other machines, so it holds no Blocks and changes nothing outside.
    """

    strip_size: int  # about how many numbers a `sum` should return, where the caller can choose

    @abstractmethod
    def map(self, function: Callable[[Block], Result]) -> "Blocks[Result]":
        """The result for each block, kept where that block is."""

    @abstractmethod
    def sum(self, function: Callable[[Block], Result]) -> Result:
        """The results for all blocks, added with `add`. The caller may change the sum in place."""

    @abstractmethod
    def collect(self) -> Sequence[Block]:
        """The blocks themselves, here."""

    def joined(self: "Blocks[tuple[NDArray[Any], ...]]") -> list[NDArray[Any]]:
        """For blocks that are tuples of arrays: each member's arrays, laid end to end."""
        members = zip(*self.collect(), strict=True)
        return [arrays[0] if len(arrays) == 1 else np.concatenate(arrays) for arrays in members]


def add(first: Any, second: Any) -> Any:
    """The sum of two results. Tuples add member by member."""
    if isinstance(first, tuple):
        return tuple(map(add, first, second))
    return first + second


@dataclass
class LocalBlocks(Blocks[Block]):
    """Blocks in memory. One is enough, as the kernels spread a block over the cores."""

    blocks: Sequence[Block]
    strip_size: int = 2**19  # stays in the processor's cache

    def map(self, function: Callable[[Block], Result]) -> Blocks[Result]:
        return LocalBlocks([function(block) for block in self.blocks], self.strip_size)

    def sum(self, function: Callable[[Block], Result]) -> Result:
        return reduce(add, map(function, self.blocks))

    def collect(self) -> Sequence[Block]:
        return self.blocks
