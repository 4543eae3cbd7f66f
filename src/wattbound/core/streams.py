"""Keeping what other code prints out of standard output, which may be JSON."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_OUTPUT, _ERROR = 1, 2


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """For Python's own prints, and for those of native code and of subprocesses."""
    sys.stdout.flush()
    saved = os.dup(_OUTPUT)
    try:
        os.dup2(_ERROR, _OUTPUT)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, _OUTPUT)
        os.close(saved)
