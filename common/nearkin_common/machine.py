"""What this process may use of the machine. In a container that is less than it can see."""

import functools
import os
from contextlib import suppress
from pathlib import Path

import joblib


@functools.cache
def core_count() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    return int(joblib.cpu_count())


def memory_limit() -> int:
    """The machine's memory in bytes, or its container's limit if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in "memory.max", "memory/memory.limit_in_bytes":  # cgroups 2 and 1
        with suppress(OSError, ValueError):  # it is absent, or "max"
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def follow_cpu_quota() -> None:
    """Keep libraries from starting a thread for each core that they see, beyond the quota."""
    if hasattr(os, "sched_getaffinity") and core_count() < len(os.sched_getaffinity(0)):
        from threadpoolctl import threadpool_limits

        # BLAS, OpenMP and Arrow read this as they load. numpy's BLAS has loaded already.
        if not any(map(os.environ.get, ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"))):
            threadpool_limits(core_count())
        os.environ["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS") or str(core_count())
