"""The order in which the default oracle finds bounds: a potential on ever finer grids, and then spell prices."""

import math
import time
from collections.abc import Callable

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound
from wattbound.formulations.dvfs.bounds import column_generation, potential
from wattbound.formulations.dvfs.bounds.certificate import certified_bound
from wattbound.formulations.dvfs.bounds.dual_ascent import Ascent, Iterate
from wattbound.formulations.dvfs.bounds.potential import Potential
from wattbound.formulations.dvfs.bounds.refinement import WARM_STAGE, refine
from wattbound.formulations.dvfs.bounds.spells import MAX_GROUP, Spells
from wattbound.problems import dvfs

Books = Ledger[dvfs.Instance, dvfs.Solution]


_SPELL_IDLE_SHARES = (1.0, 0.2)
# Shares of the time: for all bounds, which leaves some to hand in; and, of one limit's turn, for its potential.
_BOUNDS_SHARE, _POTENTIAL_SHARE = 0.93, 0.4
# Where spells can take over, grids stop once one closes less than this share of the gap.
_WORTH_REFINING = 0.03
# Where servers are too few, the bound grows with the scarcity. So magnified, it passes what any schedule could cost.
_RAY_LENGTH = 1e6


def prove_bounds(ledger: Books, on_ascent: Callable[[Ascent], None]) -> None:
    """`on_ascent` gets each limit's best ascent, whose soft flow can guide the search for schedules."""
    instance = ledger.instance
    for limit in ledger.limits:
        _prove(ledger, Potential.flat(), limit)
    if not instance.tasks:
        return
    for limit, seconds in ledger.turns(_BOUNDS_SHARE, proving=True):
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
    instance, best, clock = ledger.instance, None, ledger.clock(seconds, limit, proving=True)
    warm, before = ledger.warm_starts.get(Iterate) if limit == 0 else None, -math.inf
    for best, duals, value in refine(
        instance, limit, seconds, clock, start=warm, stages=slice(WARM_STAGE if warm else 0, None)
    ):
        ledger.prove(certified_bound(instance, duals, limit, value))
        if limit == 0 and not warm:
            ledger.warm_starts.keep(best.iterate)
        known = ledger.best(limit)
        if known and len(instance.tasks) <= MAX_GROUP and value - before < _WORTH_REFINING * (known.objective - value):
            break
        before = value
    return best


def _prove(ledger: Books, duals: Potential, limit: float) -> float:
    duals = potential.feasible(ledger.instance, duals)
    ledger.prove(
        certified_bound(ledger.instance, duals, limit, proved := potential.value(ledger.instance, duals, limit))
    )
    return proved


def _price_spells(ledger: Books, duals: Potential, limit: float, idle_share: float, seconds: float) -> None:
    clock = ledger.clock(seconds, limit, proving=True)
    if clock() >= 1 or ledger.status(limit) == "infeasible":
        return
    spells, duals = Spells(ledger.instance, idle_share), potential.feasible(ledger.instance, duals)
    for best, checkable in column_generation.find_prices(spells, spells.potential_prices(duals), limit, clock):
        listed = {
            "idle_share": idle_share,
            "prices": np.where(checkable.grades, checkable.values, 0),
            "grades": checkable.grades,
        }
        ledger.prove(certified_bound(ledger.instance, duals, limit, checkable.lower_bound, listed))
        ledger.prove(Bound(best.lower_bound, limit, proved_by="the spell search"))


def _dearest_optimum(instance: dvfs.Instance) -> float:
    """Joules that suffice for any starts and levels: each gap is spent off if it is long enough, and else idle."""
    gap = sum(t.ticks * (t.watts + instance.idle_watts) for t in (instance.boot, instance.shutdown))
    work = float(dvfs.task_arrays(instance).watt_ticks.max(axis=1).sum())
    off = instance.off_watts * instance.servers * instance.horizon
    # Twice as much leaves no doubt about rounding.
    return 2 * instance.tick_s * (work + gap * (len(instance.tasks) + instance.initially_on) + off)
