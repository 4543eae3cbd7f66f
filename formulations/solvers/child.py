"""Running a function in a child process that can be stopped, for solvers that overrun their time limits.

The child is `python -m` on this module, so it never imports the user's script. A child that finishes its job waits for
the next one, and every child exits when its parent does.

If the caller is on one core, the child runs in its turn: it reports its work, and waits while the others have theirs.
"""

import atexit
import math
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
from typing import IO, Any, NamedTuple

from wattbound.core.errors import BoundError, InputError
from wattbound.core.timing import Pace, current_pace, paced_by

_DONE = "done"
_SCRATCH = "WATTBOUND_CHILD_SCRATCH"
_idle: list["_Child"] = []


class ChildDied(Exception):
    """The child ended in the middle of a job."""


class _Spent(NamedTuple):
    """A child's report of its work, after which it waits for its next turn."""

    seconds: float


class _Turn(NamedTuple):
    """The parent's word that the child may run. `now` is infinite once the job should end."""

    now: float
    counts_work: bool
    core_share: float

    @classmethod
    def of(cls, pace: Pace, *, is_last: bool = False) -> "_Turn":
        return cls(math.inf if is_last else pace.now(), pace.counts_work, pace.core_share())


class _InParentsTurn(Pace):
    """The pace of a child whose parent is on one core. The monotonic clock is the same in both."""

    is_one_core = True

    def __init__(self, turn: _Turn, report: Callable[[_Spent], _Turn]) -> None:
        self.counts_work = turn.counts_work
        self._turn = turn
        self._report = report

    def now(self) -> float:
        return self._turn.now if self.counts_work else max(self._turn.now, super().now())

    def spend(self, seconds: float) -> None:
        self._turn = self._report(_Spent(seconds))

    def core_share(self) -> float:
        return self._turn.core_share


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

    def send(self, message: object) -> None:
        assert self.process.stdin is not None
        try:
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()
        except OSError:
            raise ChildDied from None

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


def _ready_child() -> _Child:
    with suppress(IndexError):
        while True:
            if (child := _idle.pop()).process.poll() is None:
                return child
    return _Child()


def in_child(
    job: Callable[..., None],
    arguments: tuple[Any, ...],
    abandoned: Callable[[], bool],
    should_end: Callable[[], bool] = lambda: False,
) -> Iterator[Any]:
    """Call `job(emit, *arguments)` in a child, and yield what it emits until it returns or is `abandoned`.

    On one core, a job that `should_end` finds at its next `spend` that its time is up.
    """
    child = _ready_child()
    pace = current_pace()
    finished = False
    try:
        child.send((job, arguments, _Turn.of(pace) if pace.is_one_core else None))
        while not finished:
            try:
                message = child.messages.get(timeout=0.05)
            except queue.Empty:
                if abandoned():
                    return
                continue
            if isinstance(message, Exception):
                raise message
            if isinstance(message, _Spent):
                pace.spend(message.seconds)
                child.send(_Turn.of(pace, is_last=should_end()))
            elif not (finished := isinstance(message, str) and message == _DONE):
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
    orders: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_relay, args=(sys.stdin.buffer, orders, _follow_the_parent), daemon=True).start()
    lock = threading.Lock()

    def emit(message: Any) -> None:
        with lock, suppress(BrokenPipeError):
            pickle.dump(message, channel)
            channel.flush()

    def report(spent: _Spent) -> _Turn:
        emit(spent)
        turn: _Turn = orders.get()
        return turn

    while True:
        job, arguments, turn = orders.get()
        try:
            with paced_by(_InParentsTurn(turn, report) if turn else Pace()):
                job(emit, *arguments)
            emit(_DONE)
        except InputError as error:
            emit(error)
        except Exception:
            emit(BoundError(f"the solver failed:\n{traceback.format_exc()}"))


if __name__ == "__main__":
    # The messages' classes must be pickled under this module's own name, which is not that of a main module.
    from wattbound.formulations.solvers import child

    child._serve()
