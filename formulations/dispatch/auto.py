"""The default oracles of `dispatch` and `two-stage`: exact where that is affordable, and else prices and annealing."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound
from wattbound.core.schema import Floats, Ints, column
from wattbound.formulations.dispatch import prices, sorting, transport
from wattbound.formulations.dispatch.search import Costs, anneal
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.placement.spread import best_counts, least_watts
from wattbound.heuristics import dispatch as dispatchers
from wattbound.heuristics.two_stage import repaired
from wattbound.problems import dispatch, two_stage

_ENUMERATED = 5_000_000
_EXACT_JOBS = 25


def auto(instance: dispatch.Instance, ledger: Ledger[dispatch.Instance, dispatch.Solution]) -> None:
    def offer(center: Ints) -> float:
        return ledger.offer(dispatch.assemble(instance, center)).objective

    start = dispatchers.round_robin(instance, np.random.default_rng(0))
    offer(start)
    if (best := exact_dispatch(instance, lambda: ledger.over)) is not None:
        ledger.prove(Bound(offer(best), math.inf))
    else:
        no_power = np.zeros((len(instance.centers), 1))
        _approach(ledger, _costs(instance, np.zeros(len(instance.jobs), np.int64), no_power), start, offer)


def auto_two_stage(instance: two_stage.Instance, ledger: Ledger[two_stage.Instance, two_stage.Solution]) -> None:
    vms = column(instance.jobs, "vms")
    total = int(vms.sum())
    slots = two_stage.slots_per_center(instance)
    if total > sum(slots) or vms.max(initial=0) > max(slots):
        ledger.prove(Bound(math.inf, math.inf))
        return
    power = np.full((len(slots), total + 1), np.inf)
    for row, site, room in zip(power, instance.centers, slots, strict=True):
        row[: room + 1] = instance.power_weight * least_watts(site.servers, total)

    def power_of(choices: Ints) -> Floats:
        return np.sum([row[(choices == k) @ vms] for k, row in enumerate(power)], axis=0)

    def offer(center: Ints) -> float:
        return ledger.offer(_placed(instance, center)).objective if power_of(center) < math.inf else math.inf

    if dispatchers.schemes(instance) <= _ENUMERATED:
        best, _ = dispatchers.cheapest_scheme(instance, lambda c: dispatchers.costs(instance, c) + power_of(c))
        ledger.prove(Bound(offer(best), math.inf))
        return
    start = dispatchers.round_robin(instance, np.random.default_rng(0))
    with suppress(DoesNotApply):
        offer(start := repaired(instance, start))
    _approach(ledger, _costs(instance, vms, power), start, offer)


def staged_optimal(instance: two_stage.Instance, rng: np.random.Generator) -> two_stage.Solution:
    """The optimal dispatch, blind to the servers, and then the optimal placement in each centre."""
    center = exact_dispatch(instance)
    if center is None:
        raise DoesNotApply("The dispatch stage is too large to solve exactly.")
    return _placed(instance, repaired(instance, center))


def _placed(instance: two_stage.Instance, center: Ints) -> two_stage.Solution:
    needed = zip(instance.centers, two_stage.vms_per_center(instance, center), strict=True)
    return two_stage.assemble(instance, center, [best_counts(site.servers, vms) for site, vms in needed])


def exact_dispatch(instance: dispatch.Fields, over: Callable[[], bool] = lambda: False) -> Ints | None:
    """An optimal dispatch, or None if that would take too long."""
    if not instance.jobs or len(instance.centers) == 1:
        return np.zeros(len(instance.jobs), np.int64)
    if sorting.applies(instance):
        return sorting.optimum(instance)
    if not transport.affordable(instance):
        return None
    best, least = None, math.inf
    for counts in transport.all_counts(instance):
        if over():
            return None
        for delay, energy, center in transport.trade_offs(instance, counts):
            if instance.energy_weight * energy >= least:
                break
            if (cost := instance.delay_weight * delay + instance.energy_weight * energy) < least:
                best, least = center, cost
    return best


def _costs(instance: dispatch.Fields, vms: Ints, power: Floats) -> Costs:
    seconds, joules = dispatch.alone(instance)
    return Costs(instance.delay_weight * seconds, instance.energy_weight * joules, vms, power)


def _approach(ledger: Ledger[Any, Any], costs: Costs, start: Ints, offer: Callable[[Ints], float]) -> None:
    limit, jobs = ledger.limits[0], len(start)
    ceiling = jobs * (costs.delay.max() + costs.energy.max(axis=1).sum()) + costs.power[np.isfinite(costs.power)].max()

    def improve() -> None:
        center, rng = start, np.random.default_rng(0)
        for moves, clock in ledger.runs(limit, 0.95 * ledger.seconds_left(), 500 * jobs, most=200_000 * jobs):
            offer(center := anneal(costs, center, moves, rng, clock))
        if jobs <= _EXACT_JOBS and not ledger.settled(limit) and not ledger.over:
            solve_exactly(ledger, "highs", limit, ledger.seconds_left())

    def target() -> float:
        return best.objective if (best := ledger.best(limit)) else ceiling

    def bound() -> None:
        for value in prices.bounds(costs, target, lambda: ledger.over or ledger.settled(limit)):
            ledger.prove(Bound(value, math.inf))

    ledger.together(improve, bound)
