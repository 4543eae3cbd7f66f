"""The default oracle of `placement`: exact for one shared interval, and else two relaxations and annealing."""

import math
from functools import partial

import numpy as np

from wattbound.core.ledger import Clock, Found, Ledger
from wattbound.core.results import Bound
from wattbound.formulations.annealing import Cooling, alongside, part_of, restart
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
# A run has one hot start for so many moves of each VM, up to a limit, and gives them this share of its moves.
_MOVES_PER_VM, _HOT_RUNS, _HOT_SHARE = 3000, 20, 0.55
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
    for limit in ledger.limits if exact else ():
        ledger.aim_at_proof(limit, "exact")
    first = {limit: ledger.offer(first_placement(instance, unavoidable, limit)) for limit, _ in ledger.turns()}

    def bound() -> None:
        price()
        for limit, seconds in ledger.turns(_TURNOVER_SHARE, proving=True) if affordable else ():
            clock = ledger.clock(seconds, limit, proving=True)
            for proved, prices in turnover.Turnover(instance, limit).find_prices(table, clock):
                ledger.prove(turnover_bound(instance, prices, limit, proved))
        for limit, seconds in ledger.turns() if exact else ():
            solve_exactly(ledger, "highs", limit, seconds)

    alongside(ledger, bound, partial(_improve, ledger, first))


def _shared_interval(ledger: Books) -> None:
    """Power never falls as VMs are added, so it is best to reject all that may be."""
    instance = ledger.instance
    for limit in ledger.limits:
        if ledger.status(limit) != "infeasible":
            rejected = int(min(limit, len(instance.vms)))
            counts = best_counts(instance.servers, len(instance.vms) - rejected)
            server = np.repeat([*range(len(counts)), -1], [*counts, rejected])
            ledger.prove(Bound(ledger.offer(placement.assemble(instance, server)).objective, limit))


def _improve(ledger: Books, first: dict[float, Found[placement.Solution]], seed: int) -> None:
    instance, rng, count = ledger.instance, np.random.default_rng(seed), len(ledger.instance.vms)
    if annealing.cells(instance) > _MAX_SEARCH_CELLS:
        return

    def run(limit: float, moves: int, clock: Clock) -> None:
        if (known := first.get(limit)) is None or known.service > limit:
            return

        def annealed(
            start: Found[placement.Solution], cooling: Cooling, begin: float, share: float
        ) -> Found[placement.Solution]:
            server, steps = placement.servers_of(instance, start.solution), math.ceil(share * moves)
            server = annealing.anneal(
                instance, server, int(min(limit, count)), steps, cooling, rng, part_of(clock, begin, share)
            )
            return ledger.offer(placement.assemble(instance, server))

        # Which servers stay on longest is settled early and by chance, so the best of several hot runs is refined.
        runs = min(math.ceil(moves / count / _MOVES_PER_VM), _HOT_RUNS)
        hot = [
            annealed(known, annealing.HOT, k * _HOT_SHARE / runs, _HOT_SHARE / runs)
            for k in range(runs)
            if k == 0 or clock() < 1
        ]
        annealed(min(hot, key=lambda found: found.objective), annealing.WARM, _HOT_SHARE, 1 - _HOT_SHARE)

    for limit, seconds in ledger.turns(_SEARCH_SHARE):
        restart(ledger, limit, seconds, partial(run, limit), first=200 * count, most=400 * count**2)
