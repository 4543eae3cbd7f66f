"""The books of one search: the best solutions and bounds so far, and the time that is left."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from wattbound.core.errors import BelowTheBound, BoundError
from wattbound.core.problem import Problem
from wattbound.core.results import Bound
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.settings import DEFAULT_GAP, Settings

OPTIMAL_GAP = 1e-6
# Once the answer is known, a certificate is improved for at most so many seconds, or until it is within this share.
_PROOF_S, _PROOF_GAP = 1.0, 0.002
# A search has stalled if its gap has not shrunk by this share for so many seconds, and this share of its time so far.
_NOTICEABLE, _STALL_S, _STALL_SHARE = 0.01, 5.0, 0.7

Status = Literal["optimal", "feasible", "bounded", "infeasible", "unknown"]
# The share of some allotted time that has passed.
Clock = Callable[[], float]
# How a solver in a child process hands in a solution, or a bound as a number.
Emit = Callable[[SolutionT | float], None]
# What the default rules for stopping give way to: a proof that may come, or one that an exact method will bring.
Aim = Literal["likely", "exact"]
T = TypeVar("T")


def within(seconds: float, outer: Clock = lambda: 0.0) -> Clock:
    """A clock for so many seconds from now, which also runs out when an outer one does."""
    start = time.monotonic()
    return lambda: (time.monotonic() - start) / seconds if seconds > 0 and outer() < 1 else 1.0


@dataclass(frozen=True)
class Found(Generic[SolutionT]):
    """A valid solution with the evaluator's figures."""

    solution: SolutionT
    objective: float
    service: float


def scored(problem: Problem[InstanceT, SolutionT], instance: InstanceT, solution: SolutionT) -> Found[SolutionT]:
    score = problem.rules.evaluate(instance, solution)
    if score.objective is None or score.service is None:
        raise BoundError(f"an oracle made an invalid solution: {score.violations[0]}")
    return Found(solution, score.objective, score.service)


class WarmStarts:
    """What one search leaves for the next, on an instance that differs by matching alone: one value of each type.

    These only steer a search. Every bound is valued afresh on its own instance.
    """

    def __init__(self) -> None:
        self._values: dict[type, object] = {}

    def keep(self, value: object) -> None:
        self._values[type(value)] = value

    def get(self, kind: type[T]) -> T | None:
        value = self._values.get(kind)
        return value if isinstance(value, kind) else None


class Ledger(Generic[InstanceT, SolutionT]):
    """Oracles `offer` solutions and `prove` bounds, from any thread, until the search is `over`.

    Service limits are whole numbers or infinity. A bound serves every smaller one, and a solution every larger one.
    """

    def __init__(
        self,
        problem: Problem[InstanceT, SolutionT],
        instance: InstanceT,
        limits: Iterable[float],
        *,
        settings: Settings | None = None,
        warm_starts: WarmStarts | None = None,
    ) -> None:
        self.problem = problem
        self.instance = instance
        self.limits = sorted(set(limits))
        self.settings = settings or Settings()
        self.warm_starts = warm_starts or WarmStarts()
        self.threads = self.settings.threads
        self.interrupted = False
        self.failure: BaseException | None = None
        self._deadline = -math.inf
        self._lock = threading.Lock()
        self._closed = False
        self._found: list[Found[SolutionT]] = []
        self._bounds: list[Bound] = []
        self._aims: dict[float, Aim] = {}
        self._proving_since: dict[float, float] = {}
        # By limit: the gap when it last shrank noticeably, and the time.
        self._last_move = dict.fromkeys(self.limits, (math.inf, time.monotonic()))
        self.floors = {limit: problem.rules.floor(instance, limit) for limit in self.limits}
        for limit, floor in self.floors.items():
            self.prove(Bound(floor, limit, proved_by="the floor"))

    def offer(self, solution: SolutionT) -> Found[SolutionT]:
        """Evaluate a solution, and keep it unless another is as good in both objective and service."""
        return self.admit(scored(self.problem, self.instance, solution))

    def admit(self, found: Found[SolutionT]) -> Found[SolutionT]:
        """As `offer`, for a solution that has been scored on this instance."""
        with self._lock:
            rival = self.best(found.service)
            if not self._closed and (rival is None or found.objective < rival.objective):
                self._found = [
                    *(f for f in self._found if f.objective < found.objective or f.service < found.service),
                    found,
                ]
                self._audit()
        return found

    def prove(self, bound: Bound) -> None:
        if math.isnan(bound.lower_bound):
            raise BoundError("an oracle gave NaN as a bound")
        self.book(bound.shaved())

    def book(self, bound: Bound) -> None:
        """A bound that has been lowered for rounding already."""
        with self._lock:
            if not self._closed and not any(_covers(old, bound) for old in self._bounds):
                self._bounds = [*(old for old in self._bounds if not _covers(bound, old)), bound]
                self._audit()

    def prove_least_service(self, service: int) -> None:
        """No solution has better service than this."""
        if service > 0:
            self.prove(Bound(math.inf, service - 1, proved_by="counting"))

    def best(self, limit: float) -> Found[SolutionT] | None:
        return min((f for f in self._found if f.service <= limit), key=lambda f: f.objective, default=None)

    def closest(self, limit: float) -> Found[SolutionT] | None:
        """The best solution within the limit or, failing that, the one with the best service."""
        return self.best(limit) or min(self._found, key=lambda f: f.service, default=None)

    def lower(self, limit: float) -> float:
        return max(b.lower_bound for b in self._bounds if b.service_limit >= limit)

    def strongest(self, limit: float) -> Bound:
        """The best bound, or a certified one that is as good for all purposes."""
        lower, certified = self.lower(limit), self.certified(limit)
        if certified and certified.lower_bound >= lower - OPTIMAL_GAP * abs(lower) / 2:
            return certified
        return max((b for b in self._bounds if b.service_limit >= limit), key=lambda b: b.lower_bound)

    def certified(self, limit: float) -> Bound | None:
        """The best bound that comes with a certificate."""
        bounds = (b for b in self._bounds if b.proof and b.service_limit >= limit)
        return max(bounds, key=lambda b: b.lower_bound, default=None)

    def status(self, limit: float) -> Status:
        lower, best = self.lower(limit), self.best(limit)
        if best is None:
            return "infeasible" if lower == math.inf else "bounded"
        return "optimal" if best.objective - lower <= OPTIMAL_GAP * best.objective else "feasible"

    def settled(self, limit: float) -> bool:
        return self.status(limit) in ("optimal", "infeasible")

    def gap(self, limit: float) -> float:
        best, lower = self.best(limit), self.lower(limit)
        return best.objective / lower - 1 if best and lower > 0 else math.inf

    def aim_at_proof(self, limit: float, aim: Aim) -> None:
        """Go on past the default gap and, if an exact method is at work, past a stall too."""
        self._aims[limit] = aim

    def finished(self, limit: float) -> bool:
        """Whether the answer is known as well as was asked."""
        enough = self.settings.gap
        if enough is None:
            enough = 0.0 if limit in self._aims else DEFAULT_GAP
        return self.settled(limit) or self.gap(limit) <= enough

    def stalled(self, limit: float, since: float) -> bool:
        """Whether neither side has moved for a good while. A search that began at `since` asks between its runs."""
        if self.settings.gap == 0 or self._aims.get(limit) == "exact" or self.best(limit) is None:
            return False
        now = time.monotonic()
        return now - max(self._last_move[limit][1], since) > max(_STALL_S, _STALL_SHARE * (now - since))

    def needs_proof(self, limit: float) -> bool:
        """Whether there is still a point in better duals."""
        if not self.finished(limit):
            return True
        lower, certified, thorough = self.lower(limit), self.certified(limit), self.settings.certify
        if lower == math.inf or certified is None:
            return lower < math.inf
        if certified.lower_bound >= lower * (1 - (OPTIMAL_GAP if thorough else _PROOF_GAP)):
            return False
        return thorough or time.monotonic() - self._proving_since.get(limit, math.inf) < _PROOF_S

    def open(self, seconds: float) -> None:
        """Start the clock."""
        self._deadline, self._closed = time.monotonic() + seconds, False

    def turns(self, share: float = 1.0, *, proving: bool = False) -> Iterable[tuple[float, float]]:
        """Each open service limit in rising order, with an equal part of `share` of the time left.

        For whoever is `proving`, a limit is open until its certificate is good too.
        """
        end = time.monotonic() + share * self.seconds_left()
        for index, limit in enumerate(self.limits):
            waiting = [
                one for one in self.limits[index:] if (self.needs_proof(one) if proving else not self.finished(one))
            ]
            if limit in waiting and not self.over:
                yield limit, max(0.0, end - time.monotonic()) / len(waiting)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def over(self) -> bool:
        return self.seconds_left() <= 0

    def clock(self, seconds: float, limit: float | None = None, *, proving: bool = False) -> Clock:
        """The share of `seconds` that has passed; 1 at once when the search is over, or `limit` is no longer open."""
        start = time.monotonic()

        def passed() -> float:
            if limit is not None and self.finished(limit):
                if proving:
                    self._proving_since.setdefault(limit, time.monotonic())
                if not (proving and self.needs_proof(limit)):
                    return 1.0
            return (time.monotonic() - start) / seconds if seconds > 0 and not self.over else 1.0

        return passed

    def stop(self) -> None:
        """Ask the oracles to hand in what they have."""
        self._deadline = min(self._deadline, time.monotonic())

    def close(self) -> None:
        """Accept nothing more."""
        self.stop()
        with self._lock:
            self._closed = True

    def start(self, work: Callable[[], None]) -> threading.Thread:
        """Run `work` in a thread. Its failure ends the search, and the driver raises it."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self.failure = self.failure or error
                self.stop()

        thread = threading.Thread(target=guarded, name="oracle", daemon=True)
        thread.start()
        return thread

    def together(self, *works: Callable[[], None]) -> None:
        for thread in [self.start(work) for work in works]:
            thread.join()

    def _audit(self) -> None:
        for limit, (gap, _) in self._last_move.items():
            if self._found and self.gap(limit) < (1 - _NOTICEABLE) * gap:
                self._last_move[limit] = self.gap(limit), time.monotonic()
        for bound in self._bounds:
            best = self.best(bound.service_limit)
            if best is not None and best.objective < bound.lower_bound:
                raise BelowTheBound(
                    f"a valid solution costs {best.objective!r}, below the bound {bound.lower_bound!r} "
                    f"at service limit {bound.service_limit}"
                )


def _covers(one: Bound, other: Bound) -> bool:
    """Whether `one` makes `other` useless."""
    stronger = one.lower_bound >= other.lower_bound and one.service_limit >= other.service_limit
    return stronger and (one.proof is not None or other.proof is None)
