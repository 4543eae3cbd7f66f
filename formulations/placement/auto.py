"""The default oracle of `placement`: exact for one shared interval, and else two relaxations and annealing."""

from functools import partial

import numpy as np

from wattbound.core.ledger import Clock, Ledger
from wattbound.core.results import Bound
from wattbound.formulations.annealing import alongside, restart
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.placement.bounds import turnover
from wattbound.formulations.placement.bounds.certificate import migration_bound, turnover_bound
from wattbound.formulations.placement.bounds.migration import power_table
from wattbound.formulations.placement.search import annealing
from wattbound.formulations.placement.search.construction import first_placement
from wattbound.problems import placement
from wattbound.problems.spread import best_counts

Books = Ledger[placement.Instance, placement.Solution]

EXACT_VARIABLES = 5000
_MAX_SEARCH_CELLS = 50_000_000
_SEARCH_SHARE, _TURNOVER_SHARE = 0.95, 0.5


def auto(ledger: Books) -> None:
    instance, cuts = ledger.instance, placement.segments(ledger.instance)
    unavoidable = placement.unavoidable_rejections(instance)
    ledger.prove_least_service(int(unavoidable.sum()))
    table = power_table(instance)

    def price() -> None:
        for limit in filter(ledger.needs_proof, ledger.limits):
            ledger.prove(migration_bound(instance, table, limit))

    if len(cuts.ticks) <= 1:
        _shared_interval(ledger)
        price()
        return
    exact = len(instance.servers) * (len(instance.vms) + cuts.live.sum()) <= EXACT_VARIABLES
    affordable = turnover.steps(instance) <= turnover.MAX_STEPS
    for limit, _ in ledger.turns():
        ledger.offer(first_placement(instance, unavoidable, limit))
        if exact:
            ledger.aim_at_proof(limit, "exact")

    def bound() -> None:
        price()
        for limit, seconds in ledger.turns(_TURNOVER_SHARE, proving=True) if affordable else ():
            clock = ledger.clock(seconds, limit, proving=True)
            for proved, prices in turnover.Turnover(instance, limit).find_prices(table, clock):
                ledger.prove(turnover_bound(instance, prices, limit, proved))
        for limit, seconds in ledger.turns() if exact else ():
            solve_exactly(ledger, "highs", limit, seconds)

    alongside(ledger, bound, partial(_improve, ledger))


def _shared_interval(ledger: Books) -> None:
    """Power never falls as VMs are added, so it is best to reject all that may be."""
    instance = ledger.instance
    for limit in ledger.limits:
        if ledger.status(limit) != "infeasible":
            rejected = int(min(limit, len(instance.vms)))
            counts = best_counts(instance.servers, len(instance.vms) - rejected)
            server = np.repeat([*range(len(counts)), -1], [*counts, rejected])
            ledger.prove(Bound(ledger.offer(placement.assemble(instance, server)).objective, limit))


def _improve(ledger: Books, seed: int) -> None:
    instance, rng, count = ledger.instance, np.random.default_rng(seed), len(ledger.instance.vms)
    if annealing.cells(instance) > _MAX_SEARCH_CELLS:
        return

    def run(limit: float, moves: int, clock: Clock) -> None:
        if best := ledger.best(limit):
            start = placement.servers_of(instance, best.solution)
            server = annealing.anneal(instance, start, int(min(limit, count)), moves, rng, clock)
            ledger.offer(placement.assemble(instance, server))

    for limit, seconds in ledger.turns(_SEARCH_SHARE):
        restart(ledger, limit, seconds, partial(run, limit), first=100 * count, most=200 * count**2)
