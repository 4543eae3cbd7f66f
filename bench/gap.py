"""Gap analysis: each method against the bound at its own service."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from wattbound.bench.methods import Outcome, judge, run_method
from wattbound.bench.users import USER
from wattbound.core.errors import InputError
from wattbound.core.ledger import Ledger
from wattbound.core.problem import Method, Problem
from wattbound.core.schema import Certificate, Document
from wattbound.formulations.driver import drive

COLUMNS = (
    *("problem", "instance", "method", "online", "objective", "service", "lower_bound", "best"),
    *("gap_min", "gap_max", "excess", "floor", "status", "seconds", "error"),
)


@dataclass(frozen=True)
class Bounded:
    """What an oracle established at one service limit. A figure that does not exist is None."""

    instance: str
    status: str
    lower_bound: float | None
    objective: float | None
    service: float | None
    gap: float | None
    floor: float | None
    service_limit: float | None
    solver: str
    seconds: float
    interrupted: bool
    solution: Any = field(repr=False)
    certificate: Certificate | None = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("solution", "certificate")}


@dataclass(frozen=True)
class Entry:
    """A method's result, or a given solution, before it meets the bound."""

    name: str
    online: bool | None
    outcome: Outcome


@dataclass(frozen=True)
class Comparison:
    """The gap table of one instance. `oracle` is the result at the common service limit.

    `frontier` lists each service limit with its bound and its best objective.
    """

    problem: Problem[Any, Any]
    instance: Document
    entries: Sequence[Entry]
    rows: list[dict[str, Any]]
    oracle: Bounded
    frontier: list[tuple[float, float, float | None]]


def find_bound(
    problem: Problem[Any, Any], instance: Document, name: str, limit: float, solver: str, seconds: float, certify: bool
) -> Bounded:
    started = time.perf_counter()
    ledger = Ledger(problem, instance, [limit], seconds, wants_certificate=certify)
    drive(ledger, solver)
    return _summary(ledger, name, limit, solver, time.perf_counter() - started)


def attempt(
    problem: Problem[Any, Any],
    instance: Document,
    method: Method[Any, Any],
    seed: int,
    models: Sequence[Any],
    name: str,
) -> Entry:
    """Run a method. A user's method that fails gets a row that says why, so that the other rows stand."""
    try:
        outcome = run_method(problem, instance, method, seed, models, name)
    except InputError as error:
        if method.source != USER:
            raise
        outcome = Outcome(violations=[str(error)])
    return Entry(method.name, method.online, outcome)


def compare(
    problem: Problem[Any, Any], instance: Document, name: str, entries: Sequence[Entry], limit: float, seconds: float
) -> Comparison:
    started = time.perf_counter()
    valid = [entry.outcome for entry in entries if entry.outcome.feasible]
    ledger = Ledger(problem, instance, [limit, *(o.service for o in valid if o.service is not None)], seconds)
    for outcome in valid:
        ledger.offer(outcome.solution)
    drive(ledger)
    # Where a kind of instance has figures of its own, the oracle's solution gets a row, to show them for it too.
    if (best := ledger.best(limit)) and problem.figures(
        instance, found := judge(problem, instance, best.solution, name)
    ):
        entries = [*entries, Entry("optimum" if ledger.settled(limit) else "best found", False, found)]
        ledger.limits = sorted({*ledger.limits, best.service})
    return comparison_from(ledger, name, entries, limit, time.perf_counter() - started)


def comparison_from(
    ledger: Ledger[Any, Any], name: str, entries: Sequence[Entry], limit: float, seconds: float
) -> Comparison:
    rows = [_row(ledger, name, entry, limit) for entry in entries]
    frontier = [(at, ledger.lower(at), best.objective if (best := ledger.best(at)) else None) for at in ledger.limits]
    return Comparison(
        ledger.problem, ledger.instance, entries, rows, _summary(ledger, name, limit, "auto", seconds), frontier
    )


def above(objective: float | None, reference: float | None) -> float | None:
    """objective / reference − 1, where 0/0 is no gap, and any other division by 0 has no figure."""
    if objective is None or reference is None:
        return None
    if reference == 0:
        return 0.0 if objective == 0 else None
    return objective / reference - 1


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _summary(ledger: Ledger[Any, Any], name: str, limit: float, solver: str, seconds: float) -> Bounded:
    best, lower, certified = ledger.best(limit), finite(ledger.lower(limit)), ledger.certified(limit)
    return Bounded(
        instance=name,
        status=ledger.status(limit),
        lower_bound=lower,
        objective=best.objective if best else None,
        service=best.service if best else None,
        gap=above(best.objective if best else None, lower),
        floor=finite(ledger.problem.floor(ledger.instance, limit)),
        service_limit=finite(limit),
        solver=solver,
        seconds=seconds,
        interrupted=ledger.interrupted,
        solution=best.solution if best else None,
        certificate=certified.certificate if certified and lower is not None else None,
    )


def _row(ledger: Ledger[Any, Any], name: str, entry: Entry, limit: float) -> dict[str, Any]:
    outcome = entry.outcome
    row = dict.fromkeys(COLUMNS) | {
        "problem": ledger.problem.name,
        "instance": name,
        "method": entry.name,
        "online": entry.online,
    }
    if outcome.service is None:
        return row | {"error": summarise(outcome.violations)}
    best, lower = ledger.best(outcome.service), ledger.lower(outcome.service)
    assert best is not None, "the method's own solution is in the ledger"
    return row | {
        "objective": outcome.objective,
        "service": outcome.service,
        "lower_bound": lower,
        "best": best.objective,
        "gap_min": above(outcome.objective, best.objective),
        "gap_max": above(outcome.objective, lower),
        "excess": above(outcome.objective, finite(ledger.lower(limit))),
        "floor": ledger.problem.floor(ledger.instance, outcome.service),
        "status": ledger.status(outcome.service),
        "seconds": outcome.seconds,
        **outcome.details,
        **ledger.problem.figures(ledger.instance, outcome),
    }


def summarise(violations: Sequence[str]) -> str:
    return violations[0] + (f" (and {len(violations) - 1:,} more violations)" if len(violations) > 1 else "")
