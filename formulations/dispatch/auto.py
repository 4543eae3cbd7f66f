"""The default oracles of `dispatch` and `two-stage`: exact where that is affordable, and else prices and annealing."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.ledger import Clock, Ledger
from wattbound.core.results import Bound
from wattbound.core.schema import Floats, Ints, SolutionT, column
from wattbound.formulations.annealing import alongside, restart
from wattbound.formulations.dispatch.bounds.certificate import certified_bound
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
_SEARCH_SHARE, _BOUND_SHARE_BEFORE_SOLVER = 0.95, 0.2

FieldsT = TypeVar("FieldsT", bound=dispatch.Fields)


def auto(ledger: Ledger[dispatch.Instance, dispatch.Solution]) -> None:
    instance = ledger.instance

    def offer(center: Ints) -> float:
        return ledger.offer(dispatch.assemble(instance, center)).objective

    offer(start := round_robin(instance, np.random.default_rng(0)))
    if (best := exact_dispatch(instance, lambda: ledger.over)) is not None:
        ledger.prove(Bound(offer(best), math.inf))
    _approach(ledger, dispatch.Certificate, dispatch.weighted_costs(instance), start, offer)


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
    start = round_robin(instance, np.random.default_rng(0))
    with suppress(DoesNotApply):
        offer(start := repaired(instance, start))
    _approach(ledger, two_stage.Certificate, costs, start, offer)


def _approach(
    ledger: Ledger[FieldsT, SolutionT],
    kind: type[dispatch.Ranges],
    costs: dispatch.Costs,
    start: Ints,
    offer: Callable[[Ints], float],
) -> None:
    instance, limit, jobs = ledger.instance, ledger.limits[0], len(start)
    if not jobs:
        ledger.prove(certified_bound(kind, instance, costs, []))
        return
    if jobs <= EXACT_JOBS:
        ledger.aim_at_proof(limit, "exact")
    dearest = jobs * (costs.delay.max() + costs.energy.max(axis=1).sum()) + costs.power[np.isfinite(costs.power)].max()

    def improve(seed: int) -> None:
        center, rng = start, np.random.default_rng(seed)

        def run(moves: int, clock: Clock) -> None:
            nonlocal center
            offer(center := anneal(costs, center, moves, rng, clock))

        restart(
            ledger, limit, _SEARCH_SHARE * ledger.seconds_left(), run, first=_FIRST_RUN * jobs, most=_LONGEST_RUN * jobs
        )

    def target() -> float:
        return best.objective if (best := ledger.best(limit)) else float(dearest)

    def bound() -> None:
        clock = ledger.clock(
            ledger.seconds_left() * (_BOUND_SHARE_BEFORE_SOLVER if jobs <= EXACT_JOBS else 1), limit, proving=True
        )
        for ranges in find_ranges(costs, target, lambda: clock() >= 1) if ledger.needs_proof(limit) else ():
            ledger.prove(certified_bound(kind, instance, costs, ranges))
        if jobs <= EXACT_JOBS and not ledger.finished(limit) and not ledger.over:
            solve_exactly(ledger, "highs", limit, ledger.seconds_left())

    alongside(ledger, bound, improve)
