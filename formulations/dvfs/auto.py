"""The default oracle: potentials and spells for bounds, annealing for schedules, and the MILP if small."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound
from wattbound.core.schema import Floats, Ints, column, in_order
from wattbound.formulations.dvfs.ascent import Ascent, Potential, arc_count, grid
from wattbound.formulations.dvfs.certificate import certified
from wattbound.formulations.dvfs.columns import MAX_TASKS, generate
from wattbound.formulations.dvfs.extent import extent
from wattbound.formulations.dvfs.guided import guided_plan
from wattbound.formulations.dvfs.potential import potential_bound
from wattbound.formulations.dvfs.routes import Plan, improve, plan
from wattbound.formulations.dvfs.spells import Spells
from wattbound.formulations.exact import solve_exactly
from wattbound.heuristics.dvfs.demand import least_late, servers_needed
from wattbound.heuristics.dvfs.power import schedule, switch_cost
from wattbound.problems import dvfs

Books = Ledger[dvfs.Instance, dvfs.Solution]

_EXACT_VARIABLES = 30_000
_MAX_ARCS = 30_000_000
_ARC_STEPS_PER_S = 2e8
# Nodes per window, and the first and last temperature as shares of the cost of switching.
_STAGES = [(0.125, 0.2, 0.05), (2, 0.1, 0.03), (8, 0.03, 0.012), (32, 0.012, 0.005), (128, 0.005, 0.002)]
_STAGES += [(512, 0.003, 0.0007), (8192, 0.0012, 0.0003)]
_STEPS = 150


def auto(instance: dvfs.Instance, ledger: Books) -> None:
    if not instance.tasks:
        ledger.offer(schedule(instance, *np.zeros((2, 0), np.int64)))
    needed = max(least_late(instance), servers_needed(instance) > instance.servers)
    if needed:
        ledger.prove(Bound(math.inf, needed - 0.5))
    ledger.together(lambda: _bounds(ledger), lambda: _schedules(ledger), lambda: _exact(ledger))


def _exact(ledger: Books) -> None:
    for limit, seconds in ledger.turns():
        if extent(ledger.instance, limit).variables <= _EXACT_VARIABLES:
            solve_exactly(ledger, "highs", limit, seconds)


def _bounds(ledger: Books) -> None:
    instance = ledger.instance
    if ledger.wants_certificate:
        ledger.prove(certified(instance, Potential.flat(), ledger.limits[0]))
    if not instance.tasks:
        return
    for limit, seconds in ledger.turns(0.9, settled_too=ledger.wants_certificate):
        end, best, best_value = time.monotonic() + seconds, Potential.flat(), -math.inf
        for potential in _potentials(ledger, limit, seconds * (0.4 if len(instance.tasks) <= MAX_TASKS else 0.9)):
            value = potential_bound(instance, potential.nodes, potential.values, limit)
            if value > best_value:
                best, best_value = potential, value
                ledger.prove(certified(instance, best, limit) if ledger.wants_certificate else Bound(value, limit))
        # Where servers are too few, the bound grows with the rent until it passes what any schedule could cost.
        if ledger.best(limit) is None and potential_bound(instance, best.nodes, 1e6 * best.rent, limit) > _most(
            instance
        ):
            ledger.prove(Bound(math.inf, limit))
        for idle_share, part in [(1.0, 1.0)] if limit < 1 else [(1.0, 0.5), (0.2, 1.0)]:
            _price_spells(ledger, best, limit, idle_share, part * (end - time.monotonic()))


def _price_spells(ledger: Books, potential: Potential, limit: float, idle_share: float, seconds: float) -> None:
    clock = ledger.clock(seconds, None if ledger.wants_certificate else limit)
    if clock() >= 1 or ledger.status(limit) == "infeasible":
        return
    spells, best = Spells(ledger.instance, idle_share), None
    for prices in generate(spells, spells.potential_prices(potential.nodes, potential.values), limit, clock):
        ledger.prove(Bound(prices.lower_bound, limit))
        best = prices if best is None or prices.lower_bound > best.lower_bound else best
    if best is not None and ledger.wants_certificate:
        listed = {"idle_share": idle_share, "prices": np.where(best.grades, best.values, 0), "grades": best.grades}
        ledger.prove(certified(ledger.instance, potential, limit, listed))


def _potentials(ledger: Books, limit: float, seconds: float) -> Iterator[Potential]:
    instance, end = ledger.instance, time.monotonic() + seconds
    scale = switch_cost(instance) or float(dvfs.task_arrays(instance).watt_ticks.mean()) or 1.0
    potential, steepness = Potential.flat(), 1.0 if limit < 1 else None
    for resolution, hot, cold in _STAGES:
        nodes, left = grid(instance, resolution), end - time.monotonic()
        if left <= 0 or ledger.over or (ledger.settled(limit) and not ledger.wants_certificate):
            return
        arcs = arc_count(instance, nodes)
        if arcs > min(_MAX_ARCS, left * _ARC_STEPS_PER_S / 30):
            return
        if resolution < 1 and arcs < 1e5:
            continue
        choices = [steepness] if steepness is not None else [1.0, 0.2, 0.05, 0.015, 0.004, 0.0]
        tried = []
        for choice in choices:
            ascent = Ascent(instance, potential.on(nodes), limit, choice)
            tried.append(ascent.cool(hot * scale, cold * scale, _STEPS, ledger.clock(left / len(choices))))
            yield tried[-1]
        values = [potential_bound(instance, p.nodes, p.values, limit) if len(tried) > 1 else 0 for p in tried]
        potential, steepness = tried[np.argmax(values)], choices[np.argmax(values)]


def _most(instance: dvfs.Instance) -> float:
    """Joules that suffice for any starts and levels: each gap is spent off if it is long enough, and else idle."""
    gap = sum(t.ticks * (t.watts + instance.idle_watts) for t in (instance.boot, instance.shutdown))
    work = dvfs.task_arrays(instance).watt_ticks.max(axis=1).sum()
    off = instance.off_watts * instance.servers * instance.horizon
    return 1.01 * instance.tick_s * (work + gap * (len(instance.tasks) + instance.initially_on) + off)


def _schedules(ledger: Books) -> None:
    instance, rng = ledger.instance, np.random.default_rng(0)
    if not instance.tasks or all(map(ledger.settled, ledger.limits)):
        return
    started = time.monotonic()
    current = guided_plan(instance, *_guide(ledger))
    ledger.offer(schedule(instance, current.start, current.level))
    handing_in_s = time.monotonic() - started
    for limit, seconds in ledger.turns(0.97):
        known = ledger.closest(limit)
        if known is not None and known.service < current.late > limit:
            current = _plan_of(instance, known.solution)
        seconds -= min(handing_in_s, seconds / 2)
        for sweeps, clock in ledger.runs(limit, seconds, 200, most=20 * len(instance.tasks) ** 2):
            current = _anneal(ledger, current, limit, rng, sweeps, clock)


def _guide(ledger: Books) -> tuple[Ints, Floats]:
    """A rough potential, if one is to be had at once."""
    *_, potential = Potential.flat(), *_potentials(ledger, 0, min(0.2, ledger.seconds_left() / 50))
    return potential.nodes, potential.values


def _anneal(
    ledger: Books, start: Plan, limit: float, rng: np.random.Generator, sweeps: int, clock: Callable[[], float]
) -> Plan:
    instance = ledger.instance
    late_limit = int(min(limit, len(instance.tasks)))
    best = start
    for candidate in improve(instance, start, late_limit, rng, heat=0.15, sweeps=sweeps, clock=clock):
        best = min(best, candidate, key=lambda p: (max(p.late, late_limit), p.cost))
    if best is not start:
        ledger.offer(schedule(instance, best.start, best.level))
    return best


def _plan_of(instance: dvfs.Instance, solution: dvfs.Solution) -> Plan:
    runs = in_order(instance.tasks, solution.tasks)
    return plan(instance, column(runs, "start"), column(runs, "level"))
