"""The default oracles of `dispatch` and `two-stage`: exact where that is affordable, and else prices and annealing."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.ledger import Clock, Ledger
from wattbound.core.results import Bound
from wattbound.core.schema import Floats, InstanceT, Ints, SolutionT, column
from wattbound.formulations.annealing import restart
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch
from wattbound.formulations.dispatch.bounds.subgradient import find_ranges
from wattbound.formulations.dispatch.search.annealing import anneal
from wattbound.formulations.dispatch.search.staged import placed
from wattbound.formulations.exact import solve_exactly
from wattbound.heuristics.dispatch import round_robin
from wattbound.heuristics.two_stage import repaired
from wattbound.problems import assignments, dispatch, two_stage
from wattbound.problems.spread import costs_with_power

MAX_ENUMERATED = 5_000_000
EXACT_JOBS = 25
# The first and the longest annealing run, in moves for each job.
_FIRST_RUN, _LONGEST_RUN = 500, 200_000
_SEARCH_SHARE = 0.95


def auto(ledger: Ledger[dispatch.Instance, dispatch.Solution]) -> None:
    instance = ledger.instance

    def offer(center: Ints) -> float:
        return ledger.offer(dispatch.assemble(instance, center)).objective

    offer(start := round_robin(instance, np.random.default_rng(0)))
    if (best := exact_dispatch(instance, lambda: ledger.over)) is not None:
        ledger.prove(Bound(offer(best), math.inf))
    else:
        _approach(ledger, dispatch.weighted_costs(instance), start, offer)


def auto_two_stage(ledger: Ledger[two_stage.Instance, two_stage.Solution]) -> None:
    instance = ledger.instance
    vms, slots = column(instance.jobs, "vms"), two_stage.slots_per_center(instance)
    if vms.sum() > sum(slots) or vms.max(initial=0) > max(slots):
        ledger.prove(Bound(math.inf, math.inf))
        return
    costs = costs_with_power(instance)

    def power_of(choices: Ints) -> Floats:
        return np.sum([row[(choices == k) @ vms] for k, row in enumerate(costs.power)], axis=0)

    def offer(center: Ints) -> float:
        return ledger.offer(placed(instance, center)).objective if power_of(center) < math.inf else math.inf

    if not instance.jobs or assignments.count(instance) <= MAX_ENUMERATED:
        best = assignments.cheapest(instance, lambda choices: assignments.costs(instance, choices) + power_of(choices))
        ledger.prove(Bound(offer(best), math.inf))
        return
    start = round_robin(instance, np.random.default_rng(0))
    with suppress(DoesNotApply):
        offer(start := repaired(instance, start))
    _approach(ledger, costs, start, offer)


def _approach(
    ledger: Ledger[InstanceT, SolutionT], costs: dispatch.Costs, center: Ints, offer: Callable[[Ints], float]
) -> None:
    limit, jobs, rng = ledger.limits[0], len(center), np.random.default_rng(0)
    dearest = jobs * (costs.delay.max() + costs.energy.max(axis=1).sum()) + costs.power[np.isfinite(costs.power)].max()

    def run(moves: int, clock: Clock) -> None:
        nonlocal center
        offer(center := anneal(costs, center, moves, rng, clock))

    def improve() -> None:
        seconds = _SEARCH_SHARE * ledger.seconds_left()
        restart(ledger, limit, seconds, run, first=_FIRST_RUN * jobs, most=_LONGEST_RUN * jobs)
        if jobs <= EXACT_JOBS and not ledger.settled(limit) and not ledger.over:
            solve_exactly(ledger, "highs", limit, ledger.seconds_left())

    def target() -> float:
        return best.objective if (best := ledger.best(limit)) else float(dearest)

    def bound() -> None:
        for ranges in find_ranges(costs, target, lambda: ledger.over or ledger.settled(limit)):
            ledger.prove(Bound(ranges[0].bound, math.inf))

    ledger.together(improve, bound)
