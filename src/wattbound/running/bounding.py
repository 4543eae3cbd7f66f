"""Running the oracle, and summing up what it established."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Generic, Literal

from wattbound.core.ledger import Improvement, Ledger, Status
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Problem
from wattbound.core.schema import Certificate, InstanceT, SolutionT, fingerprint
from wattbound.core.settings import Settings
from wattbound.core.timing import counting_work, now
from wattbound.formulations.driver import drive
from wattbound.formulations.exact import require_solver
from wattbound.running.compiling import prepare
from wattbound.running.matching import Target

# Makes a certificate, which can be large, when it is asked for.
Proof = Callable[[], Certificate]
# What a bound is a bound on. It is other than the objective only for a model that its user has changed.
Subject = Literal["the objective", "the relaxation", "your objective", "your objective, relaxed"]
_NOT_FIGURES = ("solution", "proof", "history", "pricing")


@dataclass(frozen=True)
class Bounded(Generic[SolutionT]):
    """What an oracle established at one service limit. A figure that does not exist is None.

    With `match`, the bound is that on the solutions which serve no item worse than the named one. `solution` and its
    `service` are always those on the instance as it was given. `certified_bound` is what the `certificate` proves,
    and `lower_bound` may rest on the word of whatever it is `proved_by`. `history` has each improvement, timed in
    seconds of search or, if an `effort` was given, in its units. `seconds` are always those of the wall clock.
    """

    instance: str
    status: Status
    lower_bound: float | None
    certified_bound: float | None
    proved_by: str
    objective: float | None
    service: float | None
    gap: float | None
    floor: float | None
    service_limit: float | None
    match: str | None
    solver: str
    seconds: float
    interrupted: bool
    solution: SolutionT | None = field(repr=False)
    proof: Proof | None = field(repr=False)
    subject: Subject = "the objective"
    effort: float | None = None
    history: Sequence[Improvement] = field(default=(), repr=False)
    pricing: Callable[[Certificate], list[dict[str, object]]] | None = field(default=None, repr=False)

    @property
    def certificate(self) -> Certificate | None:
        return self.proof() if self.proof else None

    @property
    def prices(self) -> list[dict[str, object]]:
        """For `batch`, what the certified bound charges for nodes and power over time. Other problems have no rows."""
        return self.pricing(self.proof()) if self.pricing and self.proof else []

    def as_dict(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in _NOT_FIGURES}


def find_bound(
    problem: Problem[InstanceT, SolutionT],
    instance: InstanceT,
    target: Target[InstanceT, SolutionT],
    settings: Settings,
    name: str = "",
) -> Bounded[SolutionT]:
    require_solver(settings)
    prepare([(problem, target.instance)])
    started = time.perf_counter()
    with counting_work(settings.by_effort):
        end = now() + settings.seconds
        oracle = OracleRun(Ledger(problem, target.instance, [target.limit]), settings)
        if target.reference is not None:
            oracle.ledger.offer(problem.rules.carry(target.instance, target.reference))
        drive([oracle], end - now())
    return summed_up(oracle, instance, target, name, time.perf_counter() - started)


def summed_up(
    oracle: OracleRun[InstanceT, SolutionT],
    instance: InstanceT,
    target: Target[InstanceT, SolutionT],
    name: str,
    seconds: float,
) -> Bounded[SolutionT]:
    ledger = oracle.ledger
    rules, limit = ledger.problem.rules, target.limit
    best = ledger.best(limit)
    lower = finite(ledger.lower(limit))
    solution, service = (best.solution, best.service) if best else (None, None)
    if solution is not None and target.is_matched:
        solution = rules.carry(instance, solution)
        service = rules.evaluate(instance, solution).service
    return Bounded(
        instance=name,
        status=ledger.status(limit),
        lower_bound=lower,
        certified_bound=certified.lower_bound if (certified := ledger.certified(limit)) and lower is not None else None,
        proved_by=ledger.strongest(limit).proved_by,
        objective=best.objective if best else None,
        service=service,
        gap=above(best.objective if best else None, lower),
        floor=finite(ledger.floors[limit]),
        service_limit=finite(limit),
        match=target.label,
        solver=oracle.settings.solver,
        seconds=seconds,
        interrupted=oracle.interrupted,
        solution=solution,
        proof=proof_of(ledger, instance, target) if lower is not None else None,
        effort=oracle.settings.effort,
        history=ledger.history(limit),
        pricing=partial(prices, instance) if (prices := ledger.problem.displays.prices) else None,
    )


def proof_of(
    ledger: Ledger[InstanceT, SolutionT], instance: InstanceT, target: Target[InstanceT, SolutionT]
) -> Proof | None:
    """The best certificate, made out for the instance as it was given."""
    bound = ledger.certified(target.limit)
    reference = target.reference
    if bound is None or (proof := bound.proof) is None:
        return None
    if reference is None or not target.is_matched:
        return proof

    @cache
    def matched() -> Certificate:
        matched_to = reference.model_dump(mode="json", exclude={"meta"})
        return proof().model_copy(update={"instance_sha256": fingerprint(instance), "matched_to": matched_to})

    return matched


def above(objective: float | None, reference: float | None) -> float | None:
    """objective / reference − 1, where 0/0 is no gap. A reference of 0 or less gives no other figure."""
    if objective is None or reference is None:
        return None
    if reference <= 0:
        return 0.0 if objective == reference == 0 else None
    return objective / reference - 1


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
