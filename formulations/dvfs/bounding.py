"""The bounds of the default oracle: for each service limit, a potential on ever finer grids, and then spell prices."""

import math
import time
from concurrent.futures import Future

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound
from wattbound.formulations.dvfs.ascent import Ascent, Potential, arc_count, grid
from wattbound.formulations.dvfs.certificate import certified
from wattbound.formulations.dvfs.columns import generate
from wattbound.formulations.dvfs.guided import guided_plan
from wattbound.formulations.dvfs.potential import potential_bound
from wattbound.formulations.dvfs.routes import Plan
from wattbound.formulations.dvfs.spells import Spells
from wattbound.heuristics.dvfs.power import switch_cost
from wattbound.problems import dvfs

Books = Ledger[dvfs.Instance, dvfs.Solution]

_MAX_ARCS = 30_000_000
# A low estimate, by which a grid is skipped if the time left would allow too few steps on it.
_ARC_STEPS_PER_S = 1e8
# Nodes per window, and the first and last temperature as shares of the cost of switching.
_STAGES = [
    (0.125, 0.2, 0.05),
    (2, 0.1, 0.03),
    (8, 0.03, 0.012),
    (32, 0.012, 0.005),
    (128, 0.005, 0.002),
    (512, 0.003, 0.0007),
    (8192, 0.0012, 0.0003),
]
_STEPS = 150
_STEEPNESSES = (1.0, 0.2, 0.05, 0.015, 0.004, 0.0)


def prove_bounds(ledger: Books, guide: Future[Plan]) -> None:
    """`guide` gets a plan drawn from the first limit's potential."""
    instance = ledger.instance
    if ledger.wants_certificate:
        ledger.prove(certified(instance, Potential.flat(), ledger.limits[0]))
    if not instance.tasks:
        return
    for limit, seconds in ledger.turns(0.93, settled_too=ledger.wants_certificate):
        end, ascent = time.monotonic() + seconds, _ascend(ledger, limit, 0.4 * seconds)
        if ascent is not None and not guide.done():
            guide.set_result(guided_plan(instance, *ascent.draw(np.random.default_rng(0))))
        best = ascent.potential if ascent else Potential.flat()
        # Where servers are too few, the bound grows with the rent until it passes what any schedule could cost.
        if ledger.best(limit) is None and potential_bound(instance, best.nodes, 1e6 * best.rent, limit) > _most(
            instance
        ):
            ledger.prove(Bound(math.inf, limit))
        for idle_share, part in [(1.0, 1.0)] if limit < 1 else [(1.0, 0.5), (0.2, 1.0)]:
            _price_spells(ledger, best, limit, idle_share, part * (end - time.monotonic()))


def _ascend(ledger: Books, limit: float, seconds: float) -> Ascent | None:
    """The ascent that gave the best bound. With late tasks, the first grid also settles the steepness."""
    instance, end, scale = ledger.instance, time.monotonic() + seconds, _scale(ledger.instance)
    potential, choices, record = Potential.flat(), _STEEPNESSES[: 1 if limit < 1 else None], -math.inf
    best = None
    for resolution, hot, cold in _STAGES:
        if ledger.clock(end - time.monotonic(), None if ledger.wants_certificate else limit)() >= 1:
            break
        arcs = arc_count(instance, nodes := grid(instance, resolution))
        if arcs > min(_MAX_ARCS, (left := end - time.monotonic()) * _ARC_STEPS_PER_S / 30):
            break
        if resolution < 1 and arcs < 1e6:
            continue
        value, tried = -math.inf, choices
        for steepness in tried:
            candidate = Ascent(instance, potential.on(nodes), limit, steepness)
            found = candidate.cool(hot * scale, cold * scale, _STEPS, ledger.clock(left / len(tried)))
            if (reached := potential_bound(instance, found.nodes, found.values, limit)) >= value:
                ascent, value, choices = candidate, reached, (steepness,)
        potential = ascent.potential
        if value > record:
            best, record = ascent, value
            ledger.prove(certified(instance, potential, limit) if ledger.wants_certificate else Bound(value, limit))
    return best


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


def _scale(instance: dvfs.Instance) -> float:
    return switch_cost(instance) or float(dvfs.task_arrays(instance).watt_ticks.mean()) or 1.0


def _most(instance: dvfs.Instance) -> float:
    """Joules that suffice for any starts and levels: each gap is spent off if it is long enough, and else idle."""
    gap = sum(t.ticks * (t.watts + instance.idle_watts) for t in (instance.boot, instance.shutdown))
    work = dvfs.task_arrays(instance).watt_ticks.max(axis=1).sum()
    off = instance.off_watts * instance.servers * instance.horizon
    return 1.01 * instance.tick_s * (work + gap * (len(instance.tasks) + instance.initially_on) + off)
