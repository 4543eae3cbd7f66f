"""The default oracle: bounds and schedules side by side, and exact methods where the instance is small."""

import math

from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.results import Bound
from wattbound.core.steps import peak_overlap
from wattbound.core.timing import pause
from wattbound.formulations.dvfs.bounds import subsets
from wattbound.formulations.dvfs.bounds.certificate import potential_bound
from wattbound.formulations.dvfs.bounds.potential import Potential
from wattbound.formulations.dvfs.bounds.stages import prove_bounds
from wattbound.formulations.dvfs.extent import extent
from wattbound.formulations.dvfs.parameters import DEFAULTS, Parameters
from wattbound.formulations.dvfs.pieces import solve_in_pieces, split
from wattbound.formulations.dvfs.search.strategy import Guide, multistart, search
from wattbound.formulations.exact import solve_exactly
from wattbound.problems import dvfs
from wattbound.problems.dvfs.demand import least_late, servers_needed
from wattbound.problems.dvfs.power import schedule, stacking_is_optimal

Run = OracleRun[dvfs.Instance, dvfs.Solution]

_POLL_S = 0.005
# HiGHS never waits for more than this share of the time.
_DELAY_SHARE = 0.05


def opening(instance: dvfs.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    plain = potential_bound(instance, Potential.flat(), limit)
    if extent(instance, limit).variables <= parameters.exact_variables:
        return Opening("exact", plain)
    return Opening("likely" if len(instance.tasks) <= parameters.likely_tasks else None, plain)


def auto(oracle: Run, parameters: Parameters = DEFAULTS) -> None:
    ledger = oracle.ledger
    instance = oracle.instance
    tasks = dvfs.task_arrays(instance)
    if not instance.tasks:
        ledger.offer(schedule(instance, tasks.arrival, tasks.arrival))
    ledger.prove_least_service(max(least_late(instance), int(servers_needed(instance) > instance.servers)))
    if stacking_is_optimal(instance) and peak_overlap(tasks.arrival, tasks.deadline) <= instance.servers:
        ledger.prove(Bound(ledger.offer(schedule(instance, tasks.arrival, 0 * tasks.arrival)).objective, 0))
    if oracle.limits == [0] and not ledger.settled(0) and (pieces := split(instance, parameters)):
        solve_in_pieces(oracle, pieces, parameters)
        return
    guide = Guide()

    def bounds() -> None:
        prove_bounds(oracle, lambda ascent: guide.give(ascent.rounded_flow(oracle.rng())), parameters)
        guide.give(None)
        multistart(oracle, parameters)

    def schedules() -> None:
        if instance.tasks and not all(map(oracle.finished, oracle.limits)):
            search(oracle, guide, parameters)

    oracle.together(bounds, schedules, lambda: _exact(oracle, parameters))


def _exact(oracle: Run, parameters: Parameters) -> None:
    count = len(oracle.instance.tasks)
    if 0 < count <= parameters.subset_tasks:
        for late, bound in enumerate(subsets.subset_bounds(oracle.instance, int(min(oracle.limits[-1], count)))):
            oracle.ledger.prove(Bound(bound, late if late < count else math.inf, proved_by="the subset search"))
        delay = oracle.clock(min(parameters.solver_delay_s, _DELAY_SHARE * oracle.seconds_left()))
        while delay() < 1 and not all(map(oracle.finished, oracle.limits)):
            pause(_POLL_S)
    for limit, seconds in oracle.turns():
        if oracle.aim(limit) == "exact":
            solve_exactly(oracle, "highs", limit, seconds)
