"""One oracle at work on one instance: its books, its time, its threads, and whether it may stop."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np

from wattbound.core.ledger import OPTIMAL_GAP, Ledger
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.settings import Settings
from wattbound.core.stopping import Aim, StoppingRule
from wattbound.core.threads import Work, on_one_core, side_by_side
from wattbound.core.timing import Clock, now
from wattbound.core.warm_starts import WarmStarts

# A scout wants the best solution, and no certificate.
_SCOUTING = StoppingRule(gap=0.0, proof_s=0.0)


@dataclass
class _Deadline:
    moment: float
    outer: "_Deadline | None" = None

    def soonest(self) -> float:
        return min(self.moment, self.outer.soonest()) if self.outer else self.moment


class OracleRun(Generic[InstanceT, SolutionT]):
    """What an oracle's `auto` is handed. It writes in the `ledger`, from any thread, until the run is `over`.

    The driver may `open` it several times. Whoever drives it may lower `threads` first, to share the cores among runs.
    """

    def __init__(
        self,
        ledger: Ledger[InstanceT, SolutionT],
        settings: Settings,
        warm_starts: WarmStarts | None = None,
        stopping: StoppingRule | None = None,
    ) -> None:
        self.ledger = ledger
        self.problem = ledger.problem
        self.instance = ledger.instance
        self.limits = ledger.limits
        self.settings = settings
        self.seed = settings.seed
        self.threads = settings.threads
        self.warm_starts = warm_starts or WarmStarts()
        self.stopping = stopping or StoppingRule()
        self.times_opened = 0
        # By service limit, whatever an oracle that resumes keeps from one opening to the next.
        self.kept: dict[float, Any] = {}
        self.interrupted = False
        # Whether its last opening ended by itself, with much of its time left.
        self.has_given_up = False
        self.failure: BaseException | None = None
        self._deadline = _Deadline(-math.inf)
        # A thread keeps the deadline under which it began, so that one which overran does not go on in the next run.
        self._of_this_thread = threading.local()
        self._aims: dict[float, Aim] = {}
        self._proving_since: dict[float, float] = {}

    def rng(self, stream: int = 0) -> np.random.Generator:
        """Random numbers that follow from the seed, and differ by `stream` and each time that the run is resumed."""
        return np.random.default_rng([stream, self.seed, max(self.times_opened - 1, 0)])

    def aim_at_proof(self, limit: float, aim: Aim) -> None:
        """Go on past the default gap and, if an exact method is at work, past a stall too."""
        self._aims[limit] = aim

    def aim(self, limit: float) -> Aim | None:
        return self._aims.get(limit)

    def finished(self, limit: float) -> bool:
        """Whether the answer is known as well as was asked."""
        enough = self.settings.gap
        if enough is None:
            enough = 0.0 if limit in self._aims else self.stopping.gap
        return self.ledger.settled(limit) or self.ledger.gap(limit) <= enough

    def stalled(self, limit: float, since: float) -> bool:
        """Whether little more is coming. A search that began when `now()` was `since` asks between its runs."""
        if self.settings.gap == 0 or self.aim(limit) == "exact" or self.ledger.best(limit) is None:
            return False
        now_s = self.ledger.seconds
        has_goal = self.settings.gap is not None or limit in self._aims
        return self.stopping.has_stalled(self.ledger.history(limit), now_s - (now() - since), now_s, has_goal=has_goal)

    def needs_proof(self, limit: float) -> bool:
        """Whether there is still a point in better duals."""
        if not self.finished(limit):
            return True
        lower = self.ledger.lower(limit)
        certified = self.ledger.certified(limit)
        if lower == math.inf or certified is None:
            return lower < math.inf
        if self.settings.certify:
            return certified.lower_bound < lower * (1 - OPTIMAL_GAP)
        has_time = self.ledger.seconds - self._proving_since.get(limit, math.inf) < self.stopping.proof_s
        return has_time and certified.lower_bound < lower * (1 - self.stopping.proof_gap)

    def turns(self, share: float = 1.0, *, proving: bool = False) -> Iterator[tuple[float, float]]:
        """Each open service limit in rising order, with an equal part of `share` of the time left.

        For whoever is `proving`, a limit is open until its certificate is good too.
        """
        end = now() + share * self.seconds_left()
        for index, limit in enumerate(self.limits):
            waiting = [
                one for one in self.limits[index:] if (self.needs_proof(one) if proving else not self.finished(one))
            ]
            if limit in waiting and not self.over:
                yield limit, max(0.0, end - now()) / len(waiting)

    def seconds_left(self) -> float:
        return self._deadline_here().soonest() - now()

    @property
    def over(self) -> bool:
        return self.seconds_left() <= 0

    def clock(self, seconds: float, limit: float | None = None, *, proving: bool = False) -> Clock:
        """The share of `seconds` that has passed; 1 at once when the run is over, or `limit` is no longer open."""
        start = now()

        def passed() -> float:
            if limit is not None and self.finished(limit):
                if proving:
                    self._proving_since.setdefault(limit, self.ledger.seconds)
                if not (proving and self.needs_proof(limit)):
                    return 1.0
            return (now() - start) / seconds if seconds > 0 and not self.over else 1.0

        return passed

    def together(self, *works: Work) -> None:
        """Run each work in a thread, and wait for all. With one thread to use, they take turns at `spend`.

        A failure ends the run, and is raised once the others have handed in.
        """
        with on_one_core(self.threads == 1):
            side_by_side([self.guarded(work) for work in works])
        if self.failure is not None:
            raise self.failure

    def guarded(self, work: Work) -> Work:
        """The work, for a thread of its own. Its failure is kept, and ends the run."""
        deadline = self._deadline_here()

        def run() -> None:
            self._of_this_thread.deadline = deadline
            try:
                work()
            except BaseException as error:
                self.failure = self.failure or error
                self.stop()

        return run

    def scout(self, seconds: float) -> "OracleRun[InstanceT, SolutionT]":
        """A short run of the default oracle, with empty books. It is open, and ends with this one at the latest."""
        settings = replace(self.settings, solver="auto", certify=False)
        scout = OracleRun(Ledger(self.problem, self.instance, self.limits), settings, stopping=_SCOUTING)
        scout.threads = self.threads
        scout.open(seconds)
        scout._deadline.outer = self._deadline_here()
        return scout

    def open(self, seconds: float) -> None:
        """Start the clock."""
        self._deadline = _Deadline(now() + seconds)
        self.times_opened += 1
        self.ledger.open()

    def stop(self) -> None:
        """Ask the oracle to hand in what it has."""
        self._deadline.moment = min(self._deadline.moment, now())

    def close(self) -> None:
        """Accept nothing more."""
        self.stop()
        self.ledger.close()

    def _deadline_here(self) -> _Deadline:
        return getattr(self._of_this_thread, "deadline", self._deadline)
