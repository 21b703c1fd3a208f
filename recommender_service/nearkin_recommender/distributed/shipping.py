"""How functions and rows travel, and what a worker must have installed to take them."""

import asyncio
import io
import itertools
import pickle
import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Generic, NamedTuple, TypeVar

import cloudpickle
from numba.extending import is_jitted

Value = TypeVar("Value")

INSTALLED = f"Nearkin {version('nearkin')} on Python {platform.python_version().rpartition('.')[0]}"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Kernels go by name. Sent whole, they would be compiled again past the worker's cache."""
        return value.__qualname__ if is_jitted(value) else super().reducer_override(value)


class Packed(NamedTuple, Generic[Value]):
    """A value as bytes, which Dask can weigh and move to disk. Many small strings it cannot."""

    data: bytes

    @classmethod
    def of(cls, value: Value) -> "Packed[Value]":
        with io.BytesIO() as buffer:
            _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
            return cls(buffer.getvalue())

    def unpacked(self) -> Value:
        value: Value = pickle.loads(self.data)
        return value


def call(function: bytes, *arguments: Any) -> Any:
    return Packed[Callable[..., Any]](function).unpacked()(*arguments)


async def unanswered(addresses: Sequence[str], seconds: float, dask_worker: Any) -> list[str]:
    """The workers that do not answer in `seconds`. As `dask_worker`, Dask passes the asker."""

    async def is_silent(address: str) -> bool:
        for _ in range(2):  # the asker may be the one that stood still
            with suppress(OSError, ValueError):  # a time-out, or another kind of server
                await asyncio.wait_for(dask_worker.rpc(address).ping(), seconds / 2)
                return False
        return True

    return list(itertools.compress(addresses, await asyncio.gather(*map(is_silent, addresses))))
