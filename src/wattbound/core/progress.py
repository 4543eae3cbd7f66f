"""Progress bars, on standard error and on a terminal only."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

# A step that is over sooner than this shows nothing.
_DELAY_S = 0.3
_shown: ContextVar[Progress | None] = ContextVar("shown", default=None)


@contextmanager
def progress(title: str, total: float | None = None) -> Iterator[Callable[[float, str], None]]:
    """Yields `update(done, remark)`. With no total, the bar only shows that work goes on. A step may hold others."""
    if not sys.stderr.isatty():
        yield lambda done, remark: None
        return
    outer = _shown.get()
    with _display() if outer is None else nullcontext(outer) as bars:
        task = bars.add_task(title, total=total, remark="")
        try:
            yield lambda done, remark: bars.update(task, completed=done, remark=remark)
        finally:
            bars.remove_task(task)


@contextmanager
def _display() -> Iterator[Progress]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
    )
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    timer = threading.Timer(_DELAY_S, bars.start)
    token = _shown.set(bars)
    timer.start()
    try:
        yield bars
    finally:
        _shown.reset(token)
        timer.cancel()
        timer.join()
        bars.live.stop()
