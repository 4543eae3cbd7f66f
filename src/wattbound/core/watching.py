"""Noticing which files are opened for reading, by wattbound or by a user's code."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_watchers: list[Callable[[str], None]] = []


@contextmanager
def watching_reads(on_read: Callable[[str], None]) -> Iterator[None]:
    """Call `on_read(path)` before each file is opened for reading. If it raises, the file is not opened."""
    _install()
    _watchers.append(on_read)
    try:
        yield
    finally:
        _watchers.remove(on_read)


@cache
def _install() -> None:
    def hook(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and _watchers:
            path, _, flags = arguments
            if isinstance(path, str | bytes | os.PathLike) and isinstance(flags, int) and not flags & os.O_WRONLY:
                for on_read in list(_watchers):
                    on_read(os.fsdecode(path))

    sys.addaudithook(hook)
