"""Running works side by side: each on a core of its own, or by turns on one.

On one core, only one thread runs at any moment. It hands over when it reports work, pauses or ends, to the ready
thread that has run least. So where time is counted in work, every run has the same order.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

from wattbound.core.timing import Pace, current_pace, paced_by

THREAD_NAME = "oracle"
# A turn lasts at least this many seconds, so that handing over takes little of the time.
_TURN_S = 0.02

Work = Callable[[], None]


def started(work: Work) -> threading.Thread:
    """A thread that goes by the same time as this one, and does not keep the process alive."""
    thread = threading.Thread(target=copy_context().run, args=(work,), name=THREAD_NAME, daemon=True)
    thread.start()
    return thread


def side_by_side(works: Sequence[Work]) -> None:
    """Return when all are done. None of them may raise."""
    pace = current_pace()
    if isinstance(pace, _Runner):
        helpers = [_Runner(pace.core) for _ in works]
        threads = [started(partial(helper.run, work)) for helper, work in zip(helpers, works, strict=True)]
        pace.wait_for(helpers)
    else:
        threads = [started(work) for work in works]
    for thread in threads:
        thread.join()


@contextmanager
def on_one_core(wanted: bool = True) -> Iterator[None]:
    """In here, this thread and all that it runs `side_by_side` take turns."""
    pace = current_pace()
    with paced_by(_Runner(_Core(pace)) if wanted and not isinstance(pace, _Runner) else pace):
        yield


class _Core:
    """Only the runner whose turn it is touches this, so it needs no lock."""

    def __init__(self, pace: Pace) -> None:
        self.pace = pace
        self.runners: list[_Runner] = []
        self._least_used_s = 0.0

    def ready(self) -> list["_Runner"]:
        moment = self.pace.now()
        return [runner for runner in self._able() if runner.wakes_at <= moment]

    def next_runner(self) -> "_Runner":
        """If all have paused, time passes until the first wakes."""
        chosen = min(self.ready(), key=lambda runner: runner.used_s, default=None)
        if chosen is None:
            chosen = min(self._able(), key=lambda runner: runner.wakes_at)
            self.pace.pause(max(chosen.wakes_at - self.pace.now(), 0))
            chosen.wakes_at = -math.inf
        # A runner that is new, or has waited, has no claim to the time in which it did not want the core.
        self._least_used_s = chosen.used_s = max(chosen.used_s, self._least_used_s)
        return chosen

    def _able(self) -> list["_Runner"]:
        return [runner for runner in self.runners if not any(helper in self.runners for helper in runner.helpers)]


class _Runner(Pace):
    """One thread's place on a shared core."""

    is_one_core = True

    def __init__(self, core: _Core) -> None:
        self.core = core
        self.counts_work = core.pace.counts_work
        self.used_s = 0.0
        self.wakes_at = -math.inf
        self.helpers: Sequence[_Runner] = ()
        self._turn_began = core.pace.now()
        self._may_run = threading.Semaphore(0)
        core.runners.append(self)

    def now(self) -> float:
        return self.core.pace.now()

    def spend(self, seconds: float) -> None:
        self.core.pace.spend(seconds)
        if self.now() - self._turn_began >= _TURN_S:
            self._hand_over()

    def pause(self, seconds: float) -> None:
        self.wakes_at = self.now() + seconds
        self._hand_over()

    def core_share(self) -> float:
        return 1 / len({self, *self.core.ready()})

    def wait_for(self, helpers: Sequence["_Runner"]) -> None:
        self.helpers = helpers
        self._hand_over()

    def run(self, work: Work) -> None:
        self._wait_for_a_turn()
        try:
            with paced_by(self):
                work()
        finally:
            self.core.runners.remove(self)
            self.core.next_runner()._may_run.release()

    def _hand_over(self) -> None:
        self.used_s += self.now() - self._turn_began
        self.core.next_runner()._may_run.release()
        self._wait_for_a_turn()

    def _wait_for_a_turn(self) -> None:
        self._may_run.acquire()
        self._turn_began = self.now()
