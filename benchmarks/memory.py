"""The peak memory of a piece of work, on Linux. It needs only the standard library."""

import ctypes
import re
import time
from pathlib import Path


def best_time_and_memory(work, runs):
    """The least seconds and the least peak of added bytes in runs of `work()`, and its result."""
    seconds, peaks = [], []
    for _ in range(runs):
        result = None  # frees the last run's
        ctypes.CDLL(None).malloc_trim(0)  # so that reusing freed memory counts
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, start = _status("VmRSS"), time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
        peaks.append(_status("VmHWM") - before)
    return min(seconds), min(peaks), result


def size(count):
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _status(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
