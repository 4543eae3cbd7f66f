"""The order in which the default oracle finds bounds: a potential on ever finer grids, spell prices, and partitions."""

import math
from collections.abc import Callable

import numpy as np

from wattbound.core.oracle_run import OracleRun
from wattbound.core.results import Bound
from wattbound.core.timing import Clock, now
from wattbound.formulations.dvfs.bounds import column_generation, potential
from wattbound.formulations.dvfs.bounds.certificate import certified_bound, potential_bound
from wattbound.formulations.dvfs.bounds.dual_ascent import Ascent, Iterate, arc_count, grid
from wattbound.formulations.dvfs.bounds.partition import prove_by_partitions
from wattbound.formulations.dvfs.bounds.potential import Potential
from wattbound.formulations.dvfs.bounds.refinement import STAGES, most_arcs, refine
from wattbound.formulations.dvfs.bounds.spells import Spells
from wattbound.formulations.dvfs.parameters import Parameters
from wattbound.problems import dvfs

Run = OracleRun[dvfs.Instance, dvfs.Solution]

# With late tasks, spells are priced at each of these shares of the idle power.
_SPELL_IDLE_SHARES = (1.0, 0.2)
# Where servers are too few, the bound grows with the scarcity. So magnified, it passes what any schedule could cost.
_RAY_LENGTH = 1e6
# A warm start skips the grids before this one. Choosing it takes about this share of the time for the potential.
_WARM_STAGE = 3
_VALUING_SHARE = 0.05


def prove_bounds(oracle: Run, on_ascent: Callable[[Ascent], None], parameters: Parameters) -> None:
    """`on_ascent` gets each limit's best ascent, whose soft flow can guide the search for schedules."""
    instance = oracle.instance
    if not instance.tasks:
        return
    for limit, seconds in oracle.turns(parameters.bounds_share, proving=True):
        end = now() + seconds
        best = Iterate.flat()
        if (ascent := _ascend(oracle, limit, parameters.potential_share * seconds, parameters)) is not None:
            on_ascent(ascent)
            best = ascent.iterate
        ray = Potential(best.ticks, _RAY_LENGTH * best.scarcity)
        if oracle.ledger.best(limit) is None and potential.value(instance, ray, limit) > _dearest_optimum(instance):
            oracle.ledger.prove(Bound(math.inf, limit))
        shares = _SPELL_IDLE_SHARES if limit >= 1 else _SPELL_IDLE_SHARES[:1]
        for done, idle_share in enumerate(shares):
            _price_spells(oracle, best.potential, limit, idle_share, (end - now()) / (len(shares) - done), parameters)


def _ascend(oracle: Run, limit: float, seconds: float, parameters: Parameters) -> Ascent | None:
    """The ascent that gave the best bound."""
    instance = oracle.instance
    end = now() + seconds
    clock = oracle.clock(seconds, limit, proving=True)
    spells_follow = len(instance.tasks) <= parameters.spell_group
    warm = _warm_start(oracle, clock) if limit == 0 else None
    # A coarse grid would lose the detail that makes a warm start good, but is the only choice if time is short.
    skips = warm and arc_count(instance, grid(instance, STAGES[_WARM_STAGE].resolution)) <= most_arcs(end - now())
    stages = slice(_WARM_STAGE if skips else 0, None)
    best = None
    before = -math.inf
    for ascent, duals, value in refine(instance, limit, end - now(), clock, parameters, start=warm, stages=stages):
        best = ascent
        oracle.ledger.prove(certified_bound(instance, duals, limit, value))
        known = oracle.ledger.best(limit)
        if known and spells_follow and value - before < parameters.worth_refining * (known.objective - value):
            break
        before = value
    if best and limit == 0:
        oracle.warm_starts.keep(best.iterate)
    return best


def _warm_start(oracle: Run, clock: Clock) -> Iterate | None:
    """The duals of an earlier search that value best on this instance, if they are better than none."""
    best = None
    record = potential.value(oracle.instance, Potential.flat(), 0)
    for iterate in oracle.warm_starts.every(Iterate):
        oracle.ledger.prove(bound := potential_bound(oracle.instance, iterate.potential, 0))
        if bound.lower_bound > record:
            best = iterate
            record = bound.lower_bound
        if clock() > _VALUING_SHARE:
            break
    return best


def _price_spells(
    oracle: Run, duals: Potential, limit: float, idle_share: float, seconds: float, parameters: Parameters
) -> None:
    clock = oracle.clock(seconds, limit, proving=True)
    if clock() >= 1 or oracle.ledger.status(limit) == "infeasible":
        return
    spells = Spells(oracle.instance, idle_share, parameters.label_limits)
    duals = potential.feasible(oracle.instance, duals)
    start = spells.potential_prices(duals)
    best = None
    for best, checkable in column_generation.find_prices(spells, start, limit, clock, parameters):
        listed = {
            "idle_share": idle_share,
            "prices": np.where(checkable.grades, checkable.values, 0),
            "grades": checkable.grades,
        }
        oracle.ledger.prove(certified_bound(oracle.instance, duals, limit, checkable.lower_bound, listed))
        oracle.ledger.prove(Bound(best.lower_bound, limit, proved_by="the spell search"))
    if best is not None and limit == 0 and clock() < 1:
        seconds *= 1 - clock()
        if oracle.aim(limit) is None and oracle.settings.gap != 0:
            seconds = min(seconds, parameters.partitions_s)
        prove_by_partitions(oracle, best, seconds, parameters)


def _dearest_optimum(instance: dvfs.Instance) -> float:
    """Joules that suffice for any starts and levels: each gap is spent off if it is long enough, and else idle."""
    gap = sum(t.ticks * (t.watts + instance.idle_watts) for t in (instance.boot, instance.shutdown))
    work = float(dvfs.task_arrays(instance).watt_ticks.max(axis=1).sum())
    off = instance.off_watts * instance.servers * instance.horizon
    # Twice as much leaves no doubt about rounding.
    return 2 * instance.tick_s * (work + gap * (len(instance.tasks) + instance.initially_on) + off)
