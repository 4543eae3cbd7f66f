"""The default oracle of `placement`: exact for one shared interval, and else two relaxations and annealing."""

import math
from functools import partial

import numpy as np

from wattbound.core.ledger import Found, Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.results import Bound
from wattbound.core.stopping import Aim
from wattbound.core.timing import Clock
from wattbound.formulations.annealing import Cooling, alongside, part_of, restart
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.placement.bounds import turnover
from wattbound.formulations.placement.bounds.certificate import migration_bound, turnover_bound
from wattbound.formulations.placement.bounds.migration import power_table
from wattbound.formulations.placement.parameters import DEFAULTS, Parameters
from wattbound.formulations.placement.search import annealing
from wattbound.formulations.placement.search.construction import first_placement
from wattbound.problems import placement
from wattbound.problems.spread import best_counts

Run = OracleRun[placement.Instance, placement.Solution]
Placed = Found[placement.Solution]


def opening(instance: placement.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    variables = len(instance.servers) * (len(instance.vms) + placement.segments(instance).live.sum())
    aim: Aim | None = "exact" if variables <= parameters.exact_variables else None
    return Opening(aim, migration_bound(instance, limit, most_cells=0))


def auto(oracle: Run, parameters: Parameters = DEFAULTS) -> None:
    instance = oracle.instance
    unavoidable = placement.unavoidable_rejections(instance)
    oracle.ledger.prove_least_service(int(unavoidable.sum()))
    if len(placement.segments(instance).ticks) <= 1:
        _shared_interval(oracle.ledger)
        return
    first = {limit: oracle.ledger.offer(first_placement(instance, unavoidable, limit)) for limit, _ in oracle.turns()}
    alongside(oracle, partial(_bounds, oracle, parameters), partial(_improve, oracle, first, parameters))


def _shared_interval(ledger: Ledger[placement.Instance, placement.Solution]) -> None:
    """Power never falls as VMs are added, so it is best to reject all that may be."""
    instance = ledger.instance
    for limit in ledger.limits:
        if ledger.status(limit) != "infeasible":
            rejected = int(min(limit, len(instance.vms)))
            counts = best_counts(instance.servers, len(instance.vms) - rejected)
            server = np.repeat([*range(len(counts)), -1], [*counts, rejected])
            ledger.prove(Bound(ledger.offer(placement.assemble(instance, server)).objective, limit))


def _bounds(oracle: Run, parameters: Parameters) -> None:
    instance = oracle.instance
    for limit in filter(oracle.needs_proof, oracle.limits):
        oracle.ledger.prove(migration_bound(instance, limit, parameters.rejection_cells))
    if turnover.steps(instance) <= turnover.MAX_STEPS:
        for limit, seconds in oracle.turns(parameters.turnover_share, proving=True):
            clock = oracle.clock(seconds, limit, proving=True)
            for proved, prices in turnover.Turnover(instance, limit).find_prices(power_table(instance), clock):
                oracle.ledger.prove(turnover_bound(instance, prices, limit, proved))
    for limit, seconds in oracle.turns():
        if oracle.aim(limit) == "exact":
            solve_exactly(oracle, "highs", limit, seconds)


def _improve(oracle: Run, first: dict[float, Placed], parameters: Parameters, rng: np.random.Generator) -> None:
    instance = oracle.instance
    count = len(instance.vms)
    if annealing.cells(instance) > parameters.search_cells:
        return

    def run(limit: float, moves: int, clock: Clock) -> None:
        if (known := first.get(limit)) is None or known.service > limit:
            return

        def annealed(start: Placed, cooling: Cooling, begin: float, share: float) -> Placed:
            server = placement.servers_of(instance, start.solution)
            steps = math.ceil(share * moves)
            part = part_of(clock, begin, share)
            server = annealing.anneal(instance, server, int(min(limit, count)), steps, cooling, rng, part)
            return oracle.ledger.offer(placement.assemble(instance, server))

        # Which servers stay on longest is settled early and by chance, so the best of several hot runs is refined.
        starts = min(math.ceil(moves / count / parameters.moves_per_start), parameters.most_starts)
        each = parameters.hot_share / starts
        hot = [annealed(known, parameters.hot, k * each, each) for k in range(starts) if k == 0 or clock() < 1]
        best = min(hot, key=lambda found: found.objective)
        annealed(best, parameters.warm, parameters.hot_share, 1 - parameters.hot_share)

    for limit, seconds in oracle.turns(parameters.search_share):
        longest = parameters.longest_run * count**2
        restart(oracle, limit, seconds, partial(run, limit), first=parameters.first_run * count, most=longest)
