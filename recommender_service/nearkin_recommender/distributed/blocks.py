"""Blocks of users that are held by the workers of a cluster."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from nearkin_recommender.distributed.cluster import Cluster, Held
from nearkin_recommender.linalg.blocks import Block, Blocks, Result, add


@dataclass
class ClusterBlocks(Blocks[Block]):
    cluster: Cluster
    held: Sequence[Held]
    strip_size: int = 2**22  # each sum is a pass over all blocks, which may lie on disk

    def map(self, function: Callable[[Block], Result]) -> Blocks[Result]:
        shipped = self.cluster.ship(function)
        held = [self.cluster.call(place, shipped, block) for place, block in enumerate(self.held)]
        return ClusterBlocks(self.cluster, held)

    def sum(self, function: Callable[[Block], Result]) -> Result:
        """Each worker keeps one running sum, however many blocks it has. Those are then paired."""
        total: Result = self.cluster.fetch(self._total(function))
        return total

    def collect(self) -> Sequence[Block]:
        return list(self._one_by_one())

    def joined(self: "ClusterBlocks[tuple[NDArray[Any], ...]]") -> list[NDArray[Any]]:
        """The arrays are mapped from temporary files, so that they need not fit in memory."""
        with ExitStack() as stack:
            files: list[IO[bytes]] = []
            for arrays in self._one_by_one():
                files = files or [stack.enter_context(tempfile.TemporaryFile()) for _ in arrays]
                for file, array in zip(files, arrays, strict=True):
                    file.write(np.ascontiguousarray(array).data)
            return [_mapped(file, like) for file, like in zip(files, arrays, strict=True)]

    def _one_by_one(self) -> Iterator[Block]:
        return map(self.cluster.fetch, self.held)

    def _total(self, function: Callable[[Block], Any]) -> Held:
        cluster = self.cluster
        step, pair = cluster.ship(partial(_added, function)), cluster.ship(add)
        sums: dict[int, Held] = {}
        for place, block in enumerate(self.held):
            lane = place % cluster.lanes
            sums[lane] = cluster.call(lane, step, block, sums.get(lane))
        while len(sums) > 1:
            lanes = list(sums)
            for lane, other in zip(lanes[::2], lanes[1::2], strict=False):
                sums[lane] = cluster.call(lane, pair, sums[lane], sums.pop(other))
        return sums[0]


def _added(function: Callable[[Any], Any], block: Any, before: Any) -> Any:
    result = function(block)
    if before is None:
        return result
    if isinstance(result, np.ndarray):  # it may be items x items, so spare a third
        return np.add(result, before, out=result)
    return add(before, result)


def _mapped(file: IO[bytes], like: NDArray[Any]) -> NDArray[Any]:
    file.flush()
    return np.asarray(np.memmap(file, like.dtype, "r")).reshape(-1, *like.shape[1:])
