"""The default oracle: prices for bounds, annealing for schedules, and an exact model where it is small."""

import math

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.priority import prices
from wattbound.formulations.priority.limits import binds, horizon, latest_ends, least_service
from wattbound.formulations.priority.search import anneal, packed
from wattbound.heuristics.priority import double_priority, min_turnaround
from wattbound.problems import priority

Books = Ledger[priority.Instance, priority.Solution]

_EXACT_TASKS = 40
_EXACT_TERMS = 300_000


def auto(instance: priority.Instance, ledger: Books) -> None:
    tasks, rng = priority.task_arrays(instance), np.random.default_rng(0)
    if instance.tasks:
        ledger.prove(Bound(math.inf, least_service(instance) - 0.5))
    cheapest = np.searchsorted(priority.cores(instance)[0], tasks.cost.argmin(axis=1))
    ledger.offer(packed(instance, cheapest, np.argsort(tasks.arrival, kind="stable")))
    for method in (min_turnaround, double_priority):
        ledger.offer(method(instance, rng))
    ledger.together(lambda: _bounds(ledger), lambda: _schedules(ledger))


def _bounds(ledger: Books) -> None:
    instance, tasks = ledger.instance, priority.task_arrays(ledger.instance)
    count = len(instance.tasks)
    most = np.abs(tasks.cost).max(axis=1).sum() + tasks.waiting * horizon(instance)
    for limit, seconds in ledger.turns(0.9 if count > _EXACT_TASKS else 0.2):
        for value in prices.bounds(instance, limit, 200 + 20 * count, ledger.clock(seconds, limit)):
            ledger.prove(Bound(math.inf if value > 1.001 * most else value, limit))
    for limit, seconds in ledger.turns():
        terms = (latest_ends(instance, limit) - tasks.arrival).astype(float) @ tasks.ticks.sum(axis=1)
        if not binds(instance, limit) and count * len(priority.cores(instance)[0]) <= 10_000 and count <= 1000:
            solve_exactly(ledger, "highs", limit, seconds)
        elif count <= _EXACT_TASKS:
            solve_exactly(ledger, "highs" if terms <= _EXACT_TERMS else "cpsat", limit, seconds)


def _schedules(ledger: Books) -> None:
    instance, rng, count = ledger.instance, np.random.default_rng(0), len(ledger.instance.tasks)
    for limit, seconds in ledger.turns(0.95):
        for moves, clock in ledger.runs(limit, seconds, 300 * count, most=5000 * count**2):
            if known := ledger.closest(limit):
                ledger.offer(anneal(instance, known.solution, limit, moves, rng, clock))
