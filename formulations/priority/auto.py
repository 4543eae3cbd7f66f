"""The default oracle: a Lagrangian bound, annealing for schedules, and an exact model where it is small."""

import math
from functools import partial

import numpy as np

from wattbound.core.ledger import Clock, Ledger
from wattbound.formulations.annealing import alongside, restart
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.priority.bounds.certificate import certified_bound
from wattbound.formulations.priority.bounds.multipliers import find_end_duals, find_service_duals
from wattbound.formulations.priority.bounds.relaxation import EndDuals, Relaxation, ServiceDuals, kinds_of
from wattbound.formulations.priority.search.annealing import anneal
from wattbound.heuristics.priority.methods import double_priority, min_turnaround
from wattbound.problems import priority

Books = Ledger[priority.Instance, priority.Solution]

# Under a service limit, a solver gets up to this many tasks: HiGHS up to this many terms, and CP-SAT beyond.
EXACT_TASKS, _HIGHS_TERMS = 40, 300_000
# With no limit, the model is a plain assignment, which HiGHS gets up to this many tasks and variables.
ASSIGNMENT_TASKS, _ASSIGNMENT_VARIABLES = 1000, 10_000
# Shares of the time: for the duals, alone or before a solver; and for the search.
_DUALS_SHARE, _DUALS_SHARE_BEFORE_SOLVER, _SEARCH_SHARE = 0.9, 0.2, 0.95


def auto(ledger: Books) -> None:
    instance, tasks, rng = ledger.instance, priority.task_arrays(ledger.instance), np.random.default_rng(0)
    ledger.prove_least_service(priority.least_service(instance))
    cheapest = np.searchsorted(priority.cores(instance)[0], tasks.cost.argmin(axis=1))
    ledger.offer(priority.packed(instance, cheapest, np.argsort(tasks.arrival, kind="stable")))
    for method in (min_turnaround, double_priority):
        ledger.offer(method(instance, rng))
    if not instance.tasks:
        kinds = kinds_of(instance)
        ledger.prove(certified_bound(instance, EndDuals.none(kinds), ServiceDuals.none(kinds), math.inf, 0.0))
        return
    for limit in ledger.limits:
        if _solver(instance, limit):
            ledger.aim_at_proof(limit, "exact")
    alongside(ledger, partial(_bounds, ledger), partial(_schedules, ledger))


def _solver(instance: priority.Instance, limit: float) -> str | None:
    """The solver that the exact model is small enough for."""
    tasks, count = priority.task_arrays(instance), len(instance.tasks)
    assignable = count <= ASSIGNMENT_TASKS and count * len(priority.cores(instance)[0]) <= _ASSIGNMENT_VARIABLES
    if assignable and not priority.binds(instance, limit):
        return "highs"
    if count > EXACT_TASKS:
        return None
    terms = (priority.latest_ends(instance, limit) - tasks.arrival).astype(float) @ tasks.ticks.sum(axis=1)
    return "highs" if terms <= _HIGHS_TERMS else "cpsat"


def _bounds(ledger: Books) -> None:
    kinds = kinds_of(ledger.instance)
    for limit in ledger.limits:
        _prove_without_service(ledger, limit, EndDuals.none(kinds))
    share = _DUALS_SHARE if len(ledger.instance.tasks) > EXACT_TASKS else _DUALS_SHARE_BEFORE_SOLVER
    for limit, seconds in ledger.turns(share, proving=True):
        _price(ledger, limit, ledger.clock(seconds, limit, proving=True))
    for limit, seconds in ledger.turns():
        if solver := _solver(ledger.instance, limit):
            solve_exactly(ledger, solver, limit, seconds)


def _price(ledger: Books, limit: float, clock: Clock) -> None:
    instance, tasks = ledger.instance, priority.task_arrays(ledger.instance)
    # If any solution exists, one costs at most half of this.
    dearest = 2 * (np.abs(tasks.cost).max(axis=1).sum() + tasks.waiting * priority.horizon(instance))
    relaxation = _prove_without_service(ledger, limit, end := find_end_duals(instance, limit))
    if priority.binds(instance, limit):
        for value, duals in find_service_duals(relaxation, limit, 200 + 20 * len(instance.tasks), clock):
            ledger.prove(certified_bound(instance, end, duals, limit, math.inf if value > dearest else value))


def _prove_without_service(ledger: Books, limit: float, end: EndDuals) -> Relaxation:
    relaxation, free = Relaxation(ledger.instance, end, limit), ServiceDuals.none(kinds_of(ledger.instance))
    ledger.prove(certified_bound(ledger.instance, end, free, limit, relaxation.value(free).value))
    return relaxation


def _schedules(ledger: Books, seed: int) -> None:
    instance, rng, count = ledger.instance, np.random.default_rng(seed), len(ledger.instance.tasks)

    def run(limit: float, moves: int, clock: Clock) -> None:
        if known := ledger.closest(limit):
            ledger.offer(anneal(instance, known.solution, limit, moves, rng, clock))

    for limit, seconds in ledger.turns(_SEARCH_SHARE):
        restart(ledger, limit, seconds, partial(run, limit), first=300 * count, most=5000 * count**2)
