"""A first schedule, in which each task aims for the start and level that a potential suggests."""

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Ints
from wattbound.core.steps import peak_overlap
from wattbound.formulations.dvfs.bounds.potential import Potential, cheapest_arcs
from wattbound.formulations.dvfs.search.routes import Plan, plan
from wattbound.problems import dvfs


def first_plan(instance: dvfs.Instance) -> Plan:
    """The plan under a flat potential: each task at once, at its cheapest level that is on time."""
    arcs = cheapest_arcs(instance, Potential.flat())
    return guided_plan(instance, arcs.start, arcs.level)


def guided_plan(instance: dvfs.Instance, wish: Ints, level: Ints) -> Plan:
    """Where servers are too few for these starts and levels, tasks run at top speed by deadline or arrival instead."""
    tasks = dvfs.task_arrays(instance)
    if peak_overlap(wish, wish + tasks.ticks[np.arange(len(wish)), level]) <= (
        instance.initially_on or instance.servers
    ):
        return plan(instance, wish, level)
    fastest = tasks.ticks.argmin(axis=1)
    orders = [
        (np.argsort(wish), wish, level),
        (np.argsort(tasks.deadline), tasks.arrival, fastest),
        (np.lexsort((tasks.deadline, tasks.arrival)), tasks.arrival, fastest),
    ]
    plans = []
    for order, release, levels in orders:
        free = np.where(np.arange(instance.servers) < instance.initially_on, 0, instance.boot.ticks)
        length = tasks.ticks[np.arange(len(levels)), levels]
        start = _list_schedule(order, release, length, tasks.deadline, free[: instance.initially_on + len(order)])
        plans.append(plan(instance, start, levels))
        if plans[-1].late == 0:
            break
    return min(plans, key=lambda p: p.late)


@kernel
def _list_schedule(order: Ints, release: Ints, length: Ints, deadline: Ints, free: Ints) -> Ints:
    """Each task takes the tightest server. One that would be late waits until all the others are placed.

    Returns each task's start. `free` is by server, the others are by task, and all but `order` are in ticks.
    """
    start = np.full(len(order), -1)
    for leftovers in range(2):
        for task in order:
            if start[task] >= 0:
                continue
            best = 0
            best_start = max(free[0], release[task])
            for server in range(1, len(free)):
                begin = max(free[server], release[task])
                if begin < best_start or (begin == best_start and free[server] > free[best]):
                    best, best_start = server, begin
            if leftovers or best_start + length[task] <= deadline[task]:
                start[task] = best_start
                free[best] = best_start + length[task]
    return start
