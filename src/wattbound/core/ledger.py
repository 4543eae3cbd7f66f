"""The books of one search: the best solutions and bounds so far, and when each came."""

import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple

from wattbound.core.errors import BelowTheBound, BoundError
from wattbound.core.problem import Problem
from wattbound.core.results import Bound
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.timing import now

OPTIMAL_GAP = 1e-6

Status = Literal["optimal", "feasible", "bounded", "infeasible", "unknown"]
# How a solver in a child process hands in a solution, or a bound as a number.
Emit = Callable[[SolutionT | float], None]


class Improvement(NamedTuple):
    """The bound and the best objective after so many seconds of search. A figure that does not exist is None."""

    seconds: float
    lower_bound: float | None
    objective: float | None

    @classmethod
    def of(cls, seconds: float, lower_bound: float, best: "Found[SolutionT] | None") -> "Improvement":
        return cls(seconds, lower_bound if math.isfinite(lower_bound) else None, best.objective if best else None)

    @property
    def gap(self) -> float:
        if self.objective is None or self.lower_bound is None or self.lower_bound <= 0:
            return math.inf
        return self.objective / self.lower_bound - 1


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


class Ledger(Generic[InstanceT, SolutionT]):
    """Oracles `offer` solutions and `prove` bounds, from any thread.

    Service limits are whole numbers or infinity. A bound serves every smaller one, and a solution every larger one.
    """

    def __init__(self, problem: Problem[InstanceT, SolutionT], instance: InstanceT, limits: Iterable[float]) -> None:
        self.problem = problem
        self.instance = instance
        self.limits = sorted(set(limits))
        self.floors = {limit: problem.rules.floor(instance, limit) for limit in self.limits}
        self._lock = threading.Lock()
        self._closed = False
        self._opened_at: float | None = None
        self._earlier_s = 0.0
        self._found: list[Found[SolutionT]] = []
        self._bounds: list[Bound] = []
        self._history: dict[float, list[Improvement]] = {limit: [] for limit in self.limits}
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
                self._record()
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
                self._record()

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
        lower = self.lower(limit)
        certified = self.certified(limit)
        if certified and certified.lower_bound >= lower - OPTIMAL_GAP * abs(lower) / 2:
            return certified
        return max((b for b in self._bounds if b.service_limit >= limit), key=lambda b: b.lower_bound)

    def certified(self, limit: float) -> Bound | None:
        """The best bound that comes with a certificate."""
        bounds = (b for b in self._bounds if b.proof and b.service_limit >= limit)
        return max(bounds, key=lambda b: b.lower_bound, default=None)

    def status(self, limit: float) -> Status:
        lower = self.lower(limit)
        best = self.best(limit)
        if best is None:
            return "infeasible" if lower == math.inf else "bounded"
        return "optimal" if best.objective - lower <= OPTIMAL_GAP * best.objective else "feasible"

    def settled(self, limit: float) -> bool:
        return self.status(limit) in ("optimal", "infeasible")

    def gap(self, limit: float) -> float:
        best = self.best(limit)
        lower = self.lower(limit)
        return best.objective / lower - 1 if best and lower > 0 else math.inf

    def history(self, limit: float) -> list[Improvement]:
        """Each improvement of the bound or of the best objective, at one of the ledger's limits."""
        return list(self._history[limit])

    @property
    def seconds(self) -> float:
        """For how long the books have been open to a search, in all."""
        opened_at = self._opened_at
        return self._earlier_s + (0.0 if opened_at is None else now() - opened_at)

    def open(self) -> None:
        """A search begins, or goes on."""
        with self._lock:
            self._closed = False
            self._opened_at = now()

    def close(self) -> None:
        """Accept nothing until the books are opened again, so that a thread which overran changes no result."""
        with self._lock:
            self._closed = True
            self._earlier_s = self.seconds
            self._opened_at = None

    def _record(self) -> None:
        seconds = self.seconds
        for limit, steps in self._history.items():
            if not any(bound.service_limit >= limit for bound in self._bounds):
                continue
            step = Improvement.of(seconds, self.lower(limit), self.best(limit))
            if steps and steps[-1]._replace(seconds=seconds) == step:
                continue
            if steps and steps[-1].seconds == seconds:
                steps[-1] = step
            else:
                steps.append(step)

    def _audit(self) -> None:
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
