"""The order in which the default oracle finds bounds: a potential on ever finer grids, and then spell prices."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound
from wattbound.formulations.annealing import Cooling
from wattbound.formulations.dvfs.bounds import column_generation, potential
from wattbound.formulations.dvfs.bounds.certificate import certified
from wattbound.formulations.dvfs.bounds.dual_ascent import Ascent, Iterate, arc_count, grid
from wattbound.formulations.dvfs.bounds.potential import Potential
from wattbound.formulations.dvfs.bounds.spells import Spells
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs

Books = Ledger[dvfs.Instance, dvfs.Solution]


class _Stage(NamedTuple):
    """Nodes in each task's window, and the first and last temperature as shares of the cost of switching."""

    resolution: float
    hot: float
    cold: float


_STAGES = [
    _Stage(0.125, 0.2, 0.05),
    _Stage(2, 0.1, 0.03),
    _Stage(8, 0.03, 0.012),
    _Stage(32, 0.012, 0.005),
    _Stage(128, 0.005, 0.002),
    _Stage(512, 0.003, 0.0007),
    _Stage(8192, 0.0012, 0.0003),
]
_STEPS = 150
# The coarsest grid pays only on instances with this many arcs. The finest that fits in memory has at most this many.
COARSE_ARCS, MAX_ARCS = 1_000_000, 30_000_000
# A low estimate of the speed, by which a grid is skipped if the time left would allow fewer steps than these on it.
_ARC_STEPS_PER_S, _FEWEST_STEPS = 1e8, 30
# With late tasks, the first grid tries each of these shares of the idle power, and later ones keep the best.
_IDLE_SHARES = (1.0, 0.2, 0.05, 0.015, 0.004, 0.0)
_SPELL_IDLE_SHARES = (1.0, 0.2)
# Shares of the time: for all bounds, which leaves some to hand in; and, of one limit's turn, for its potential.
_BOUNDS_SHARE, _POTENTIAL_SHARE = 0.93, 0.4
# Where servers are too few, the bound grows with the scarcity. So magnified, it passes what any schedule could cost.
_RAY_LENGTH = 1e6


def prove_bounds(ledger: Books, on_ascent: Callable[[Ascent], None]) -> None:
    """`on_ascent` gets each limit's best ascent, whose soft flow can guide the search for schedules."""
    instance = ledger.instance
    if ledger.wants_certificate:
        ledger.prove(certified(instance, Potential.flat(), ledger.limits[0]))
    if not instance.tasks:
        return
    for limit, seconds in ledger.turns(_BOUNDS_SHARE, settled_too=ledger.wants_certificate):
        end, ascent = time.monotonic() + seconds, _ascend(ledger, limit, _POTENTIAL_SHARE * seconds)
        best = Iterate.flat()
        if ascent is not None:
            on_ascent(ascent)
            best = ascent.iterate
        ray = Potential(best.ticks, _RAY_LENGTH * best.scarcity)
        if ledger.best(limit) is None and potential.value(instance, ray, limit) > _dearest_optimum(instance):
            ledger.prove(Bound(math.inf, limit))
        shares = _SPELL_IDLE_SHARES if limit >= 1 else _SPELL_IDLE_SHARES[:1]
        for done, idle_share in enumerate(shares):
            _price_spells(ledger, best.potential, limit, idle_share, (end - time.monotonic()) / (len(shares) - done))


def _ascend(ledger: Books, limit: float, seconds: float) -> Ascent | None:
    """The ascent that gave the best bound."""
    instance, end, scale = ledger.instance, time.monotonic() + seconds, _temperature_scale(ledger.instance)
    iterate, idle_shares = Iterate.flat(), _IDLE_SHARES if limit >= 1 else _IDLE_SHARES[:1]
    best, record = None, -math.inf
    for stage in _STAGES:
        if ledger.clock(end - time.monotonic(), None if ledger.wants_certificate else limit)() >= 1:
            break
        arcs = arc_count(instance, ticks := grid(instance, stage.resolution))
        if arcs > min(MAX_ARCS, (left := end - time.monotonic()) * _ARC_STEPS_PER_S / _FEWEST_STEPS):
            break
        if stage.resolution < 1 and arcs < COARSE_ARCS:
            continue
        value, tried = -math.inf, idle_shares
        for idle_share in tried:
            candidate = Ascent(instance, iterate.on(ticks), limit, idle_share)
            found = candidate.run(
                Cooling(stage.hot * scale, stage.cold * scale), _STEPS, ledger.clock(left / len(tried))
            )
            if (reached := potential.value(instance, found.potential, limit)) >= value:
                ascent, value, idle_shares = candidate, reached, (idle_share,)
        iterate = ascent.iterate
        if value > record:
            best, record = ascent, value
            ledger.prove(
                certified(instance, iterate.potential, limit) if ledger.wants_certificate else Bound(value, limit)
            )
    return best


def _price_spells(ledger: Books, duals: Potential, limit: float, idle_share: float, seconds: float) -> None:
    clock = ledger.clock(seconds, None if ledger.wants_certificate else limit)
    if clock() >= 1 or ledger.status(limit) == "infeasible":
        return
    spells, best = Spells(ledger.instance, idle_share), None
    for prices in column_generation.find_prices(spells, spells.potential_prices(duals), limit, clock):
        ledger.prove(Bound(prices.lower_bound, limit))
        best = prices if best is None or prices.lower_bound > best.lower_bound else best
    if best is not None and ledger.wants_certificate:
        listed = {"idle_share": idle_share, "prices": np.where(best.grades, best.values, 0), "grades": best.grades}
        ledger.prove(certified(ledger.instance, duals, limit, dvfs.SpellPrices.model_validate(listed)))


def _temperature_scale(instance: dvfs.Instance) -> float:
    return costs(instance).switch or float(dvfs.task_arrays(instance).watt_ticks.mean()) or 1.0


def _dearest_optimum(instance: dvfs.Instance) -> float:
    """Joules that suffice for any starts and levels: each gap is spent off if it is long enough, and else idle."""
    gap = sum(t.ticks * (t.watts + instance.idle_watts) for t in (instance.boot, instance.shutdown))
    work = float(dvfs.task_arrays(instance).watt_ticks.max(axis=1).sum())
    off = instance.off_watts * instance.servers * instance.horizon
    # Twice as much leaves no doubt about rounding.
    return 2 * instance.tick_s * (work + gap * (len(instance.tasks) + instance.initially_on) + off)
