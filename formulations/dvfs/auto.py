"""The default oracle: bounds and schedules side by side, and exact methods where the instance is small."""

import math
import time

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound
from wattbound.formulations.dvfs.bounds import subsets
from wattbound.formulations.dvfs.bounds.stages import prove_bounds
from wattbound.formulations.dvfs.extent import extent
from wattbound.formulations.dvfs.pieces import solve_in_pieces, split
from wattbound.formulations.dvfs.search.strategy import Guide, multistart, search
from wattbound.formulations.exact import solve_exactly
from wattbound.problems import dvfs
from wattbound.problems.dvfs.demand import least_late, servers_needed
from wattbound.problems.dvfs.power import schedule, stacking_is_optimal
from wattbound.core.steps import peak_overlap

Books = Ledger[dvfs.Instance, dvfs.Solution]

EXACT_VARIABLES = 30_000
# Up to this many tasks, the spell bound often meets the best schedule.
_LIKELY_TASKS = 100
# The search most often meets the subset bound sooner than a solver can start, so the solver waits this long.
_SOLVER_DELAY_S = 0.5


def auto(ledger: Books) -> None:
    instance, tasks = ledger.instance, dvfs.task_arrays(ledger.instance)
    if not instance.tasks:
        ledger.offer(schedule(instance, tasks.arrival, tasks.arrival))
    ledger.prove_least_service(max(least_late(instance), int(servers_needed(instance) > instance.servers)))
    if stacking_is_optimal(instance) and peak_overlap(tasks.arrival, tasks.deadline) <= instance.servers:
        ledger.prove(Bound(ledger.offer(schedule(instance, tasks.arrival, 0 * tasks.arrival)).objective, 0))
    for limit in ledger.limits:
        if extent(instance, limit).variables <= EXACT_VARIABLES:
            ledger.aim_at_proof(limit, "exact")
        elif len(instance.tasks) <= _LIKELY_TASKS:
            ledger.aim_at_proof(limit, "likely")
    if ledger.limits == [0] and not ledger.settled(0) and (pieces := split(instance)):
        solve_in_pieces(ledger, pieces)
        return
    guide = Guide()

    def bounds() -> None:
        prove_bounds(ledger, lambda ascent: guide.give(ascent.rounded_flow(np.random.default_rng(0))))
        guide.give(None)
        multistart(ledger)

    def schedules() -> None:
        if instance.tasks and not all(map(ledger.finished, ledger.limits)):
            search(ledger, guide)

    ledger.together(bounds, schedules, lambda: _exact(ledger))


def _exact(ledger: Books) -> None:
    count = len(ledger.instance.tasks)
    if 0 < count <= subsets.MAX_TASKS:
        for late, bound in enumerate(subsets.subset_bounds(ledger.instance, int(min(ledger.limits[-1], count)))):
            ledger.prove(Bound(bound, late if late < count else math.inf, proved_by="the subset search"))
        pause = ledger.clock(min(_SOLVER_DELAY_S, ledger.seconds_left() / 20))
        while pause() < 1 and not all(map(ledger.finished, ledger.limits)):
            time.sleep(0.005)
    for limit, seconds in ledger.turns():
        if extent(ledger.instance, limit).variables <= EXACT_VARIABLES:
            solve_exactly(ledger, "highs", limit, seconds)
