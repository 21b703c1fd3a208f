"""Compiling numba kernels, and running them on several cores."""

import functools
import hashlib
import inspect
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numba

from nearkin_common.machine import core_count

Function = TypeVar("Function", bound=Callable[..., Any])
Part = TypeVar("Part")
Result = TypeVar("Result")

_IMPORT = re.compile(r"\nfrom (nearkin\w*)([\w.]*) import (\([^)]*|.*)")

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_callers = 0


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` with its result cached on disk, and the function's types kept.

    Give `nogil=True` to kernels that run long. A short one is better off holding the GIL: beside
    a busy thread, getting it back takes 5 ms. Never use `parallel=True`, which aborts the process
    under concurrent callers; use `in_parallel`.
    """

    def decorate(function: Function) -> Function:
        compiled = numba.njit(cache=True, **options)(function)
        if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
            # numba checks only the kernel's own file, though it compiles in the kernels and
            # constants of others. It has no public way to add to that check.
            index = compiled._cache._cache_file
            index._source_stamp = index._source_stamp, _digest(inspect.getfile(function))
        return compiled  # type: ignore[no-any-return]

    return decorate


@functools.cache
def _digest(file: str) -> str:
    """A digest of `file` and of the Nearkin modules that it imports, directly or not."""
    files = [file]
    for each in files:  # the list grows as imports are found
        files += [other for other in _read(each)[1] if other not in files]
    return hashlib.sha256(b"".join(_read(each)[0] for each in files)).hexdigest()


@functools.cache
def _read(file: str) -> tuple[bytes, list[str]]:
    """A module's source, and the files that its top-level `from nearkin… import` lines name."""
    source, imported = Path(file).read_bytes(), []
    for package, modules, names in _IMPORT.findall(source.decode()):
        if (spec := find_spec(package)) and spec.origin:
            path = Path(spec.origin).parent.joinpath(*modules.split("."))
            stems = ["__init__", *re.findall(r"\w+", names)] if path.is_dir() else []
            imported += [path / f"{stem}.py" for stem in stems] or [path.with_suffix(".py")]
    return source, [str(each) for each in imported if each.is_file()]


def thread_count() -> int:
    """The cores this process may use, or NUMBA_NUM_THREADS where that is set."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or core_count())


def in_parallel(work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """`work` on each part, in order, spread over the cores. It must release the GIL to gain."""
    parts = list(parts)
    if len(parts) <= 1 or thread_count() == 1:
        return [work(part) for part in parts]
    pool = ThreadPoolExecutor(min(thread_count(), len(parts)))
    try:
        return list(pool.map(work, parts))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the parts left


@contextmanager
def one_blas_thread(wanted: bool = True) -> Iterator[None]:
    """Keep BLAS from starting threads of its own while ours use every core.

    The limit applies to the whole process, so the first caller sets it and the last restores it.
    """
    global _blas_callers
    with _blas_lock:
        if wanted and not _blas_callers:
            _blas_limit.enter_context(_blas_controller().limit(limits=1, user_api="blas"))
        _blas_callers += wanted
    try:
        yield
    finally:
        with _blas_lock:
            _blas_callers -= wanted
            if not _blas_callers:
                _blas_limit.close()


@functools.cache
def _blas_controller() -> Any:
    import scipy.linalg.cython_blas  # noqa: F401  # numba's BLAS, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
