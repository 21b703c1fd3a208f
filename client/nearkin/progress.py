"""What long work tells the user: notes on what it decided, and progress bars."""

import functools
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

notes = logging.getLogger("nearkin.notes")  # the commands print these on stderr

_lock = threading.Lock()


def note(text: str) -> None:
    notes.info("%s", text)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar, and yield the function that advances it. Bars nest, and any thread may advance.

    Bars show on a terminal only. With no `total`, one only shows that work goes on.
    """
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    with _lock:
        bars = _bars()
        task = bars.add_task(description, total=total)
        bars.start()
    try:
        yield lambda amount: bars.advance(task, amount)
    finally:
        with _lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()


@functools.cache
def _bars() -> "Progress":
    from rich import progress  # slow to import, and no query needs it
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
