"""The default oracle: a Lagrangian bound, annealing for schedules, and an exact model where it is small."""

import math
from functools import partial

import numpy as np

from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.timing import Clock
from wattbound.formulations.annealing import alongside, restart
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.priority.bounds.certificate import certified_bound
from wattbound.formulations.priority.bounds.multipliers import find_end_duals, find_service_duals
from wattbound.formulations.priority.bounds.relaxation import EndDuals, Relaxation, ServiceDuals, kinds_of
from wattbound.formulations.priority.parameters import DEFAULTS, Parameters
from wattbound.formulations.priority.search.annealing import anneal
from wattbound.heuristics.priority.methods import double_priority, min_turnaround
from wattbound.problems import priority

Run = OracleRun[priority.Instance, priority.Solution]

# The subgradient steps of the service duals: so many, and so many more for each task.
_STEPS, _STEPS_PER_TASK = 200, 20


def opening(instance: priority.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    kinds = kinds_of(instance)
    end = EndDuals.none(kinds)
    service = ServiceDuals.none(kinds)
    if not instance.tasks:
        return Opening(None, certified_bound(instance, end, service, math.inf, 0.0))
    plain = certified_bound(instance, end, service, limit, Relaxation(instance, end, limit).value(service).value)
    return Opening("exact" if _solver(instance, limit, parameters) else None, plain)


def auto(oracle: Run, parameters: Parameters = DEFAULTS) -> None:
    ledger = oracle.ledger
    instance = oracle.instance
    tasks = priority.task_arrays(instance)
    ledger.prove_least_service(priority.least_service(instance))
    cheapest = np.searchsorted(priority.cores(instance)[0], tasks.cost.argmin(axis=1))
    ledger.offer(priority.packed(instance, cheapest, np.argsort(tasks.arrival, kind="stable")))
    for method in (min_turnaround, double_priority):
        ledger.offer(method(instance, oracle.rng()))
    if instance.tasks:
        alongside(oracle, partial(_bounds, oracle, parameters), partial(_schedules, oracle, parameters))


def _solver(instance: priority.Instance, limit: float, parameters: Parameters) -> str | None:
    """The solver that the exact model is small enough for."""
    tasks = priority.task_arrays(instance)
    count = len(instance.tasks)
    variables = count * len(priority.cores(instance)[0])
    is_assignable = count <= parameters.assignment_tasks and variables <= parameters.assignment_variables
    if is_assignable and not priority.binds(instance, limit):
        return "highs"
    if count > parameters.exact_tasks:
        return None
    terms = (priority.latest_ends(instance, limit) - tasks.arrival).astype(float) @ tasks.ticks.sum(axis=1)
    return "highs" if terms <= parameters.highs_terms else "cpsat"


def _bounds(oracle: Run, parameters: Parameters) -> None:
    is_small = len(oracle.instance.tasks) <= parameters.exact_tasks
    share = parameters.duals_share_before_solver if is_small else parameters.duals_share
    for limit, seconds in oracle.turns(share, proving=True):
        _price(oracle, limit, oracle.clock(seconds, limit, proving=True), parameters)
    for limit, seconds in oracle.turns():
        if solver := _solver(oracle.instance, limit, parameters):
            solve_exactly(oracle, solver, limit, seconds)


def _price(oracle: Run, limit: float, clock: Clock, parameters: Parameters) -> None:
    instance = oracle.instance
    end = find_end_duals(instance, limit, parameters)
    relaxation = Relaxation(instance, end, limit)
    free = ServiceDuals.none(kinds_of(instance))
    oracle.ledger.prove(certified_bound(instance, end, free, limit, relaxation.value(free).value))
    if not priority.binds(instance, limit):
        return
    tasks = priority.task_arrays(instance)
    # If any solution exists, one costs at most half of this.
    dearest = 2 * (np.abs(tasks.cost).max(axis=1).sum() + tasks.waiting * priority.horizon(instance))
    for value, duals in find_service_duals(relaxation, limit, _STEPS + _STEPS_PER_TASK * len(instance.tasks), clock):
        oracle.ledger.prove(certified_bound(instance, end, duals, limit, math.inf if value > dearest else value))


def _schedules(oracle: Run, parameters: Parameters, rng: np.random.Generator) -> None:
    count = len(oracle.instance.tasks)

    def run(limit: float, moves: int, clock: Clock) -> None:
        if known := oracle.ledger.closest(limit):
            oracle.ledger.offer(anneal(oracle.instance, known.solution, limit, moves, rng, clock, parameters.cooling))

    for limit, seconds in oracle.turns(parameters.search_share):
        longest = parameters.longest_run * count**2
        restart(oracle, limit, seconds, partial(run, limit), first=parameters.first_run * count, most=longest)
