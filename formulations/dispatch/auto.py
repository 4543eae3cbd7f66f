"""The default oracles of `dispatch` and `two-stage`: exact where that is affordable, and else prices and annealing."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.results import Bound
from wattbound.core.schema import Floats, Ints, SolutionT, column
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import alongside, restart
from wattbound.formulations.dispatch.bounds.certificate import certified_bound
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch
from wattbound.formulations.dispatch.bounds.subgradient import affordable, find_ranges, tangent_range
from wattbound.formulations.dispatch.parameters import DEFAULTS, Parameters
from wattbound.formulations.dispatch.search.annealing import anneal
from wattbound.formulations.dispatch.search.staged import placed
from wattbound.formulations.exact import solve_exactly
from wattbound.heuristics.dispatch import round_robin
from wattbound.heuristics.two_stage import repaired
from wattbound.problems import assignments, dispatch, two_stage
from wattbound.problems.spread import costs_with_power

FieldsT = TypeVar("FieldsT", bound=dispatch.Fields)

# Seconds of work to cost one job of one assignment on one centre, among many at once.
_ENUMERATION_S = 5e-9


def opening(instance: dispatch.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    return _opening(dispatch.Certificate, instance, dispatch.weighted_costs(instance), parameters)


def opening_two_stage(instance: two_stage.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    if not _has_room(instance):
        return Opening(None, Bound(math.inf, math.inf))
    return _opening(two_stage.Certificate, instance, costs_with_power(instance), parameters)


def _has_room(instance: two_stage.Instance) -> bool:
    vms = column(instance.jobs, "vms")
    slots = two_stage.slots_per_center(instance)
    return bool(vms.sum() <= sum(slots) and vms.max(initial=0) <= max(slots))


def _opening(
    kind: type[dispatch.Ranges], instance: dispatch.Fields, costs: dispatch.Costs, parameters: Parameters
) -> Opening:
    ranges = [tangent_range(costs)] if instance.jobs else []
    plain = certified_bound(kind, instance, costs, ranges, with_prices=False)
    return Opening("exact" if len(instance.jobs) <= parameters.exact_jobs else None, plain)


def auto(oracle: OracleRun[dispatch.Instance, dispatch.Solution], parameters: Parameters = DEFAULTS) -> None:
    instance = oracle.instance

    def offer(center: Ints) -> float:
        return oracle.ledger.offer(dispatch.assemble(instance, center)).objective

    offer(start := round_robin(instance, oracle.rng()))
    is_open = not oracle.ledger.settled(oracle.limits[0])
    if is_open and (best := exact_dispatch(instance, lambda: oracle.over, parameters)) is not None:
        oracle.ledger.prove(Bound(offer(best), math.inf))
    _approach(oracle, dispatch.Certificate, dispatch.weighted_costs(instance), start, offer, parameters)


def auto_two_stage(
    oracle: OracleRun[two_stage.Instance, two_stage.Solution], parameters: Parameters = DEFAULTS
) -> None:
    instance = oracle.instance
    if not _has_room(instance):
        return
    costs = costs_with_power(instance)

    def power_of(choices: Ints) -> Floats:
        return np.sum([row[(choices == k) @ costs.vms] for k, row in enumerate(costs.power)], axis=0)

    def offer(center: Ints) -> float:
        return oracle.ledger.offer(placed(instance, center)).objective if power_of(center) < math.inf else math.inf

    is_open = not oracle.ledger.settled(oracle.limits[0])
    if is_open and (not instance.jobs or assignments.count(instance) <= parameters.enumerated):
        best = assignments.cheapest(instance, lambda choices: assignments.costs(instance, choices) + power_of(choices))
        oracle.ledger.prove(Bound(offer(best), math.inf))
        spend(_ENUMERATION_S * assignments.count(instance) * costs.delay.size)
    start = round_robin(instance, oracle.rng())
    with suppress(DoesNotApply):
        offer(start := repaired(instance, start))
    _approach(oracle, two_stage.Certificate, costs, start, offer, parameters)


def _approach(
    oracle: OracleRun[FieldsT, SolutionT],
    kind: type[dispatch.Ranges],
    costs: dispatch.Costs,
    start: Ints,
    offer: Callable[[Ints], float],
    parameters: Parameters,
) -> None:
    limit = oracle.limits[0]
    jobs = len(start)
    if not jobs:
        return
    is_small = oracle.aim(limit) == "exact"
    dearest = jobs * (costs.delay.max() + costs.energy.max(axis=1).sum()) + costs.power[np.isfinite(costs.power)].max()

    def improve(rng: np.random.Generator) -> None:
        center = start

        def run(moves: int, clock: Clock) -> None:
            nonlocal center
            offer(center := anneal(costs, center, moves, rng, clock, parameters.cooling))

        seconds = parameters.search_share * oracle.seconds_left()
        restart(oracle, limit, seconds, run, first=parameters.first_run * jobs, most=parameters.longest_run * jobs)

    def target() -> float:
        return best.objective if (best := oracle.ledger.best(limit)) else float(dearest)

    def bound() -> None:
        share = parameters.prices_share_before_solver if is_small else 1
        clock = oracle.clock(share * oracle.seconds_left(), limit, proving=True)
        if oracle.needs_proof(limit) and affordable(costs, parameters.price_cells):
            for ranges in find_ranges(costs, target, lambda: clock() >= 1):
                oracle.ledger.prove(certified_bound(kind, oracle.instance, costs, ranges, with_prices=True))
        if is_small and not oracle.finished(limit) and not oracle.over:
            solve_exactly(oracle, "highs", limit, oracle.seconds_left())

    alongside(oracle, bound, improve)
