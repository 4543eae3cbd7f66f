"""The default oracle of `placement`: exact for one shared interval, and else the migration bound and annealing."""

import math

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound
from wattbound.core.schema import Flags, Ints, in_order
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.placement import search
from wattbound.formulations.placement.bound import migration_bound, unavoidable_rejections
from wattbound.formulations.placement.segments import segments
from wattbound.formulations.placement.spread import best_counts, least_watts
from wattbound.heuristics import placement as placers
from wattbound.problems import placement

Books = Ledger[placement.Instance, placement.Solution]

_EXACT_SIZE = 5000
_MAX_CELLS = 50_000_000


def auto(instance: placement.Instance, ledger: Books) -> None:
    unavoidable = unavoidable_rejections(instance)
    if unavoidable.any():
        ledger.prove(Bound(math.inf, unavoidable.sum() - 0.5))
    cuts = segments(instance)
    if len(cuts.ticks) <= 1:
        _shared_interval(ledger)
        return
    for limit, _ in ledger.turns():
        ledger.offer(placement.assemble(instance, _first_placement(instance, unavoidable, limit)))
    table = least_watts(instance.servers, int(cuts.live.max()))

    def bound() -> None:
        for limit, _ in ledger.turns():
            ledger.prove(Bound(migration_bound(instance, table, int(min(limit, len(instance.vms)))), limit))
        if len(instance.servers) * (len(instance.vms) + cuts.live.sum()) <= _EXACT_SIZE:
            for limit, seconds in ledger.turns():
                solve_exactly(ledger, "highs", limit, seconds)

    ledger.together(bound, lambda: _improve(ledger))


def _shared_interval(ledger: Books) -> None:
    """Power never falls as VMs are added, so it is best to reject all that may be."""
    instance = ledger.instance
    for limit in ledger.limits:
        if ledger.status(limit) != "infeasible":
            rejected = int(min(limit, len(instance.vms)))
            counts = best_counts(instance.servers, len(instance.vms) - rejected)
            server = np.repeat([*range(len(counts)), -1], [*counts, rejected])
            ledger.prove(Bound(ledger.offer(placement.assemble(instance, server)).objective, limit))


def _first_placement(instance: placement.Instance, unavoidable: Flags, limit: float) -> Ints:
    """Reject the longest VMs that may be, and place the rest by `ferpts`."""
    start, end = placement.lives(instance)
    kept = np.lexsort((start - end, ~unavoidable))[int(min(limit, len(start))) :]
    rest = instance.replace(vms=[instance.vms[index] for index in kept])
    server = np.full(len(start), -1)
    server[kept] = _servers_of(rest, placers.solve(rest, np.random.default_rng(0), placer=placers.ferpts))
    return server


def _servers_of(instance: placement.Instance, solution: placement.Solution) -> Ints:
    return np.array([-1 if p.server is None else p.server for p in in_order(instance.vms, solution.vms)], np.int64)


def _improve(ledger: Books) -> None:
    instance, rng, count = ledger.instance, np.random.default_rng(0), len(ledger.instance.vms)
    if search.cells(instance) > _MAX_CELLS:
        return
    for limit, seconds in ledger.turns(0.95):
        for moves, clock in ledger.runs(limit, seconds, 100 * count, most=200 * count**2):
            if best := ledger.best(limit):
                server = search.anneal(
                    instance, _servers_of(instance, best.solution), int(min(limit, count)), moves, rng, clock
                )
                ledger.offer(placement.assemble(instance, server))
