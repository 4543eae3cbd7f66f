"""Gap analysis: each method against the best solution that serves no worse than it did."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, NotRequired, TypedDict, cast

from wattbound.core.errors import BoundError, InputError, Stuck
from wattbound.core.ledger import Improvement, Status
from wattbound.core.methods import USER, Method
from wattbound.core.problem import Problem
from wattbound.core.progress import progress
from wattbound.core.results import Bound
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.settings import Settings
from wattbound.core.timing import counting_work, now
from wattbound.core.training import Part
from wattbound.running.bounding import Bounded, Proof, above, finite, proof_of, summed_up
from wattbound.running.compiling import prepare
from wattbound.running.matching import Ledgers, Match, Target, effective_match, target_of
from wattbound.running.methods import Outcome, run_method, summarise
from wattbound.running.turns import search_in_turn

NOT_RUN = "Not run: the command was interrupted."
_TOTAL_SHARE = 0.25


class GapRow(TypedDict):
    """One method on one instance; see docs/commands.md. The evaluator's other details follow these fields."""

    problem: str
    instance: str
    method: str
    online: bool | None
    objective: float | None
    unit: str
    service: float | None
    match: Match
    lower_bound: float | None
    certified_bound: float | None
    proved_by: str | None
    best: float | None
    gap_min: float | None
    gap_max: float | None
    width: float | None
    certified_gap: float | None
    excess: float | None
    floor: float | None
    status: Status | None
    seconds: float | None
    interrupted: bool
    error: str | None
    conditions: str
    lateness_s: NotRequired[float]
    max_lateness_s: NotRequired[float]
    total: NotRequired[float | None]
    total_bound: NotRequired[float | None]
    saving: NotRequired[float | None]


COLUMNS = tuple(name for name in GapRow.__annotations__ if name in GapRow.__required_keys__)


@dataclass(frozen=True)
class Entry(Generic[SolutionT]):
    """A method's result, or a given solution, before it meets the bound."""

    name: str
    online: bool | None
    outcome: Outcome[SolutionT]
    seed: int = 0


@dataclass(frozen=True)
class Terms:
    """How methods are measured. With a `lateness_price`, per second, they are also ranked."""

    settings: Settings
    match: Match = "items"
    lateness_price: float | None = None


class FrontierPoint(NamedTuple):
    service_limit: float
    lower_bound: float
    best: float | None


@dataclass(frozen=True)
class Comparison(Generic[InstanceT, SolutionT]):
    """The gap table of one instance. `oracle` is the result at the common service limit.

    `best` has the best solution known for each row, `proofs` its certificate, and `histories` the course of its search.
    `frontier` has the service limits bounded on the instance itself.
    """

    problem: Problem[InstanceT, SolutionT]
    instance: InstanceT
    entries: Sequence[Entry[SolutionT]]
    rows: list[GapRow]
    best: Sequence[SolutionT | None]
    proofs: Sequence[Proof | None]
    histories: Sequence[Sequence[Improvement]]
    oracle: Bounded[SolutionT]
    frontier: list[FrontierPoint]
    terms: Terms

    def beside_its_best(self, method: str | None = None) -> tuple[Entry[SolutionT], SolutionT]:
        """A method's entry, by default the cheapest one's, and the best solution found that serves no worse."""
        pairs = [
            (entry, best)
            for entry, best in zip(self.entries, self.best, strict=True)
            if best is not None and method in (None, entry.name)
        ]
        if not pairs:
            raise InputError(f"There is no valid solution{f' of {method}' if method else ''} to draw.")
        return min(pairs, key=lambda pair: pair[0].outcome.objective or 0)


def attempt(
    problem: Problem[InstanceT, SolutionT],
    instance: InstanceT,
    method: Method[SolutionT],
    seed: int,
    models: Sequence[Part],
    name: str,
) -> Entry[SolutionT]:
    """Run a method. One that is stuck, or a user's that fails, gets a row that says why, so that the others stand."""
    try:
        outcome = run_method(problem, instance, method, seed, models, name)
    except InputError as error:
        if method.source != USER and not isinstance(error, Stuck):
            raise
        outcome = Outcome(violations=[str(error)])
    return Entry(method.name, method.online, outcome)


class Contest(Generic[InstanceT, SolutionT]):
    """Some entries on one instance, each with the target that it is measured against, and those targets' books."""

    def __init__(
        self,
        problem: Problem[InstanceT, SolutionT],
        instance: InstanceT,
        entries: Sequence[Entry[SolutionT]],
        common: Target[InstanceT, SolutionT],
        terms: Terms,
    ) -> None:
        self.problem = problem
        self.instance = instance
        self.common = common
        self.terms = terms
        self.match = effective_match(problem, terms.match)
        self._conditions = problem.measures.conditions(instance)
        self.total_bound: float | None = None
        self.entries: list[Entry[SolutionT]] = []
        self.targets: list[Target[InstanceT, SolutionT] | None] = []
        for entry in (
            entries
            if terms.lateness_price is None
            else sorted(entries, key=lambda e: (not e.outcome.feasible, self._total(e.outcome)))
        ):
            try:
                target = target_of(problem, instance, entry.outcome, self.match) if entry.outcome.feasible else None
            except InputError as error:
                entry = replace(entry, outcome=Outcome(violations=[str(error)]))
                target = None
            self.entries.append(entry)
            self.targets.append(target)
        self.ledgers = Ledgers(problem, [common, *filter(None, self.targets)], terms.settings)
        self._offer_the_entries()

    def _total(self, outcome: Outcome[SolutionT]) -> float:
        return (outcome.objective or 0) + (self.terms.lateness_price or 0) * outcome.details.get("lateness_s", 0)

    def _offer_the_entries(self) -> None:
        """Each target gets its own entry's solution, and then any cheaper one that might serve as well."""
        valid = [(e.outcome, t) for e, t in zip(self.entries, self.targets, strict=True) if t is not None]
        for theirs, target in [*valid, (None, self.common)]:
            ledger = self.ledgers[target]
            rivals = sorted(
                (other for other, _ in valid if other is not theirs), key=lambda other: other.objective or 0
            )
            for outcome in [theirs, *rivals] if theirs else rivals:
                best = ledger.best(target.limit)
                cheaper = best is None or (outcome.objective or 0) < best.objective
                within = outcome.serves_as_well_as(theirs) if theirs else (outcome.service or 0) <= target.limit
                if cheaper and within and outcome.solution is not None:
                    ledger.offer(self.problem.rules.carry(target.instance, outcome.solution))

    def comparison(
        self, name: str, seconds: float = 0, *, interrupted: bool = False
    ) -> Comparison[InstanceT, SolutionT]:
        """The table as the books now stand."""
        ledger = self.ledgers[self.common]
        carry = self.problem.rules.carry
        oracle = summed_up(self.ledgers.oracle(self.common), self.instance, self.common, name, seconds)
        found = [self.ledgers[target].best(target.limit) if target else None for target in self.targets]
        return Comparison(
            self.problem,
            self.instance,
            self.entries,
            rows=[self._row(name, *pair, interrupted) for pair in zip(self.entries, self.targets, strict=True)],
            best=[carry(self.instance, best.solution) if best else None for best in found],
            proofs=[
                proof_of(self.ledgers[target], self.instance, target) if target else None for target in self.targets
            ],
            histories=[self.ledgers[target].history(target.limit) if target else () for target in self.targets],
            terms=self.terms,
            oracle=replace(oracle, interrupted=interrupted),
            frontier=[
                FrontierPoint(limit, ledger.lower(limit), best.objective if (best := ledger.best(limit)) else None)
                for limit in ledger.limits
            ],
        )

    def _row(
        self, name: str, entry: Entry[SolutionT], target: Target[InstanceT, SolutionT] | None, interrupted: bool
    ) -> GapRow:
        outcome = entry.outcome
        row = cast(GapRow, dict.fromkeys(COLUMNS))
        row.update(
            {
                "problem": self.problem.name,
                "instance": name,
                "method": entry.name,
                "online": entry.online,
                "unit": self.problem.measures.unit(self.instance),
                "match": self.match,
                "interrupted": interrupted,
                "conditions": " ".join(self._conditions),
            }
        )
        if self.terms.lateness_price is not None:
            row.update({"total": self._total(outcome) if target else None, "total_bound": self.total_bound})
            if target and self._total(outcome) < (self.total_bound or 0):
                raise BoundError(
                    f"{entry.name} has the total {self._total(outcome)!r}, below the bound {self.total_bound!r}"
                )
        if target is None:
            row["error"] = summarise(outcome.violations)
            return row
        ledger = self.ledgers[target]
        best = ledger.best(target.limit)
        lower = ledger.lower(target.limit)
        certified = bound.lower_bound if (bound := ledger.certified(target.limit)) else None
        assert best is not None, "the entry's own solution is in the ledger"
        row.update(
            {
                "objective": outcome.objective,
                "service": outcome.service,
                "lower_bound": lower,
                "certified_bound": certified,
                "proved_by": ledger.strongest(target.limit).proved_by,
                "certified_gap": above(outcome.objective, certified),
                "best": best.objective,
                "gap_min": above(outcome.objective, best.objective),
                "gap_max": above(outcome.objective, lower),
                "width": above(best.objective, lower),
                "excess": above(outcome.objective, finite(self.ledgers[self.common].lower(self.common.limit))),
                "floor": ledger.floors[target.limit],
                "status": ledger.status(target.limit),
                "seconds": outcome.seconds,
            }
        )
        return cast(GapRow, {**row, **outcome.details})


@progress("Measuring the methods")
def compare(
    problem: Problem[InstanceT, SolutionT],
    instance: InstanceT,
    name: str,
    entries: Sequence[Entry[SolutionT]],
    common: Target[InstanceT, SolutionT],
    terms: Terms,
) -> Comparison[InstanceT, SolutionT]:
    prepare([(problem, instance)])
    started = time.perf_counter()
    with counting_work(terms.settings.by_effort):
        end = now() + terms.settings.seconds
        contest = Contest(problem, instance, entries, common, terms)
        try:
            if terms.lateness_price is not None:
                contest.total_bound = total_bound(problem, instance, terms.lateness_price, terms.settings)
            interrupted = search_in_turn(contest.ledgers.oracles(), end - now())
        except KeyboardInterrupt:
            interrupted = True
    return contest.comparison(name, time.perf_counter() - started, interrupted=interrupted)


def total_bound(
    problem: Problem[InstanceT, SolutionT], instance: InstanceT, lateness_price: float, settings: Settings
) -> float:
    """A bound on the objective plus the price of all lateness, found in a share of the settings' seconds."""
    assert problem.oracle.priced is not None
    with counting_work(settings.by_effort):
        found = problem.oracle.priced(instance, lateness_price, _TOTAL_SHARE * settings.seconds)
    return Bound(max(found, problem.rules.floor(instance, math.inf)), math.inf).shaved().lower_bound
