"""The time by which searches go: the monotonic clock or, under `--effort`, the work that they have reported."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The share of some allotted time that has passed.
Clock = Callable[[], float]


class Pace:
    """How time passes for a thread. This kind runs freely, by the monotonic clock."""

    # Whether `now` is the work reported so far; and whether nothing else may run while this thread does.
    counts_work = False
    is_one_core = False

    def now(self) -> float:
        return time.monotonic()

    def spend(self, seconds: float) -> None:
        """The monotonic clock moves by itself."""

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def core_share(self) -> float:
        """The share of the coming time in which this thread can expect to run."""
        return 1.0


class _WorkMeter(Pace):
    counts_work = True
    is_one_core = True

    def __init__(self) -> None:
        self._seconds = 0.0

    def now(self) -> float:
        return self._seconds

    def spend(self, seconds: float) -> None:
        self._seconds += float(seconds)

    def pause(self, seconds: float) -> None:
        self._seconds += seconds


_FREE = Pace()
_pace = ContextVar("pace", default=_FREE)


def current_pace() -> Pace:
    return _pace.get()


@contextmanager
def paced_by(pace: Pace) -> Iterator[None]:
    token = _pace.set(pace)
    try:
        yield
    finally:
        _pace.reset(token)


@contextmanager
def counting_work(wanted: bool = True) -> Iterator[None]:
    """In here, `now` is the work reported so far. Where work is being counted already, that count goes on."""
    pace = current_pace()
    with paced_by(_WorkMeter() if wanted and not pace.counts_work else pace):
        yield


def now() -> float:
    """Seconds since some fixed moment."""
    return _pace.get().now()


def spend(seconds: float) -> None:
    """Report the work just done, as seconds of one core that are estimated from sizes, and never read from a clock.

    Every loop that reads a clock must call this, or under `--effort` its time would never pass. On one core, other
    threads take their turns here, so the caller must hold no lock.
    """
    _pace.get().spend(seconds)


def pause(seconds: float) -> None:
    """Wait, and leave the core to others."""
    _pace.get().pause(seconds)


def never() -> float:
    """The clock of work that has no limit in time."""
    return 0.0


def within(seconds: float, outer: Clock = never) -> Clock:
    """A clock for so many seconds from now, which also runs out when an outer one does."""
    start = now()
    return lambda: (now() - start) / seconds if seconds > 0 and outer() < 1 else 1.0
