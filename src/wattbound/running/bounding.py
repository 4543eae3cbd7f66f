"""Running the oracle, and summing up what it established."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic

from wattbound.core.ledger import Ledger, Status
from wattbound.core.problem import Problem
from wattbound.core.schema import Certificate, InstanceT, SolutionT, fingerprint
from wattbound.formulations.driver import drive
from wattbound.running.matching import Target


@dataclass(frozen=True)
class Bounded(Generic[SolutionT]):
    """What an oracle established at one service limit. A figure that does not exist is None.

    With `match`, the bound is that on the solutions which serve no item worse than the named one. `solution` and its
    `service` are always those on the instance as it was given.
    """

    instance: str
    status: Status
    lower_bound: float | None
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
    certificate: Certificate | None = field(repr=False)

    def as_dict(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("solution", "certificate")}


def find_bound(
    problem: Problem[InstanceT, SolutionT],
    instance: InstanceT,
    target: Target[InstanceT, SolutionT],
    seconds: float,
    *,
    name: str = "",
    match: str | None = None,
    solver: str = "auto",
    certify: bool = False,
) -> Bounded[SolutionT]:
    started = time.perf_counter()
    ledger = Ledger(problem, target.instance, [target.limit], wants_certificate=certify)
    if target.reference is not None:
        ledger.offer(problem.rules.carry(target.instance, target.reference))
    drive(ledger, seconds - (time.perf_counter() - started), solver)
    return summed_up(ledger, instance, target, name, match, solver, time.perf_counter() - started)


def search_in_turn(ledgers: Sequence[Ledger[InstanceT, SolutionT]], seconds: float) -> bool:
    """Share the time among the ledgers by their open limits. Returns whether Ctrl-C cut it short."""
    end, first = time.monotonic() + seconds, ledgers[0] if ledgers else None
    shares = [sum(not ledger.settled(limit) for limit in ledger.limits) for ledger in ledgers]
    for index, ledger in enumerate(ledgers):
        # A solution that serves every item in time does so under any matching too.
        if first and index and (on_time := first.best(0)):
            ledger.offer(ledger.problem.rules.carry(ledger.instance, on_time.solution))
        if shares[index] and (left := end - time.monotonic()) > 0:
            title = f"Bounding {index + 1} of {len(ledgers)}" if len(ledgers) > 1 else "Bounding"
            drive(ledger, left * shares[index] / sum(shares[index:]), title=title)
        if ledger.interrupted:
            return True
    return False


def summed_up(
    ledger: Ledger[InstanceT, SolutionT],
    instance: InstanceT,
    target: Target[InstanceT, SolutionT],
    name: str,
    match: str | None,
    solver: str,
    seconds: float,
) -> Bounded[SolutionT]:
    rules, limit = ledger.problem.rules, target.limit
    best, lower = ledger.best(limit), finite(ledger.lower(limit))
    solution, service = (best.solution, best.service) if best else (None, None)
    if solution is not None and target.is_matched:
        solution = rules.carry(instance, solution)
        service = rules.evaluate(instance, solution).service
    return Bounded(
        instance=name,
        status=ledger.status(limit),
        lower_bound=lower,
        objective=best.objective if best else None,
        service=service,
        gap=above(best.objective if best else None, lower),
        floor=finite(ledger.floors[limit]),
        service_limit=finite(limit),
        match=match,
        solver=solver,
        seconds=seconds,
        interrupted=ledger.interrupted,
        solution=solution,
        certificate=certificate_of(ledger, instance, target) if lower is not None else None,
    )


def certificate_of(
    ledger: Ledger[InstanceT, SolutionT], instance: InstanceT, target: Target[InstanceT, SolutionT]
) -> Certificate | None:
    """The best certificate, made out for the instance as it was given."""
    bound = ledger.certified(target.limit)
    if bound is None or bound.certificate is None:
        return None
    if target.reference is None or not target.is_matched:
        return bound.certificate
    matched_to = target.reference.model_dump(mode="json", exclude={"meta"})
    return bound.certificate.model_copy(update={"instance_sha256": fingerprint(instance), "matched_to": matched_to})


def above(objective: float | None, reference: float | None) -> float | None:
    """objective / reference − 1, where 0/0 is no gap, and any other division by 0 has no figure."""
    if objective is None or reference is None:
        return None
    if reference == 0:
        return 0.0 if objective == 0 else None
    return objective / reference - 1


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
