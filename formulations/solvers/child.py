"""Running a function in a child process that can be stopped, for solvers that overrun their time limits.

The child is `python -m` on this module, so it never imports the user's script. A child that finishes its job waits for
the next one, and every child exits when its parent does.
"""

import atexit
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from wattbound.core.errors import BoundError, InputError

_DONE = "done"
_SCRATCH = "WATTBOUND_CHILD_SCRATCH"
_idle: list["_Child"] = []


class ChildDied(Exception):
    """The child ended in the middle of a job."""


class _Child:
    def __init__(self) -> None:
        self.scratch = Path(tempfile.gettempdir(), f"wattbound-{uuid.uuid4().hex}")
        # Its own session keeps Ctrl-C away from it, and lets one signal end any solver that it starts.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), _SCRATCH: str(self.scratch)},
        )
        self.messages: queue.Queue[Any] = queue.Queue()
        threading.Thread(
            target=_relay,
            args=(self.process.stdout, self.messages, lambda: self.messages.put(ChildDied())),
            daemon=True,
        ).start()

    def kill(self) -> None:
        _kill(self.process.pid)
        self.process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)


def scratch_folder() -> Path:
    """In a child: a folder for temporary files, which is removed however the child ends."""
    (folder := Path(os.environ[_SCRATCH])).mkdir(mode=0o700, exist_ok=True)
    return folder


def _follow_the_parent() -> None:
    shutil.rmtree(os.environ[_SCRATCH], ignore_errors=True)
    _kill(os.getpid())


def _kill(pid: int) -> None:
    # For a process that has just died, macOS and Windows refuse permission.
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


def _relay(stream: IO[bytes], messages: queue.Queue[Any], at_end: Callable[[], None]) -> None:
    try:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(stream))
    finally:
        at_end()


def in_child(job: Callable[..., None], arguments: tuple[Any, ...], abandoned: Callable[[], bool]) -> Iterator[Any]:
    """Call `job(emit, *arguments)` in a child, and yield what it emits until it returns or is `abandoned`."""
    _idle[:] = [child for child in _idle if child.process.poll() is None]
    child = _idle.pop() if _idle else _Child()
    finished = False
    try:
        assert child.process.stdin is not None
        try:
            pickle.dump((job, arguments), child.process.stdin)
            child.process.stdin.flush()
        except OSError:
            raise ChildDied from None
        while not finished:
            try:
                message = child.messages.get(timeout=0.05)
            except queue.Empty:
                if abandoned():
                    return
                continue
            if isinstance(message, Exception):
                raise message
            if not (finished := isinstance(message, str) and message == _DONE):
                yield message
    finally:
        if finished:
            _idle.append(child)
        else:
            child.kill()


@atexit.register
def _dismiss() -> None:
    while _idle:
        _idle.pop().kill()


def _serve() -> None:
    # Solvers print, so messages get a private copy of standard output.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    jobs: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_relay, args=(sys.stdin.buffer, jobs, _follow_the_parent), daemon=True).start()
    lock = threading.Lock()

    def emit(message: Any) -> None:
        with lock, suppress(BrokenPipeError):
            pickle.dump(message, channel)
            channel.flush()

    while True:
        job, arguments = jobs.get()
        try:
            job(emit, *arguments)
            emit(_DONE)
        except InputError as error:
            emit(error)
        except Exception:
            emit(BoundError(f"the solver failed:\n{traceback.format_exc()}"))


if __name__ == "__main__":
    _serve()
