"""From start times to a solution: which server runs each task, and when servers switch."""

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Ints
from wattbound.problems import dvfs


def schedule(instance: dvfs.Instance, start: Ints, level: Ints) -> dvfs.Solution:
    """The solution with these starts and levels, in which no more tasks may overlap than there are servers."""
    end = start + dvfs.task_arrays(instance).ticks[np.arange(len(start)), level]
    server = stack_servers(start, end, np.argsort(start), np.argsort(end), instance.servers)
    return dvfs.assemble(instance, server, start, level, cheapest_spells(instance, server, start, end))


def stacking_is_optimal(instance: dvfs.Instance) -> bool:
    """Whether each task has one way to be on time, and `schedule` then gives the optimum with no late task.

    It does, if a transition draws at least idle power: the k-th server is needed just when k tasks run, and each of its
    gaps is spent in the cheaper way.
    """
    tasks = dvfs.task_arrays(instance)
    ordinary = instance.off_watts <= instance.idle_watts <= min(instance.boot.watts, instance.shutdown.watts)
    warm = instance.initially_on == instance.servers
    inside = np.all(tasks.deadline <= instance.horizon)
    tight = len(instance.levels) == 1 and np.all(tasks.arrival + tasks.ticks[:, 0] == tasks.deadline)
    return bool(instance.tasks and ordinary and warm and inside and tight)


@kernel
def stack_servers(start: Ints, end: Ints, by_start: Ints, by_end: Ints, servers: int) -> Ints:
    """Give each task the server that was freed last. Gaps then nest, which costs least when long gaps are spent off."""
    free = np.arange(servers - 1, -1, -1)
    height, ended = servers, 0
    server = np.empty(len(start), np.int64)
    for task in by_start:
        while end[by_end[ended]] <= start[task]:
            free[height] = server[by_end[ended]]
            height += 1
            ended += 1
        if height == 0:
            raise ValueError("more tasks overlap than there are servers")
        height -= 1
        server[task] = free[height]
    return server


def breaks(instance: dvfs.Instance, server: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each server's sequence, cut at the gaps that are cheaper off than idle.

    Returns the order of the entries and, in that order, their servers, the ends, and 1 where a spell begins. Entries
    past the last task stand for the servers that are on at tick 0, as tasks that end then.
    """
    warm = np.arange(instance.initially_on)
    server = np.concatenate([server, warm])
    start = np.concatenate([start, 0 * warm])
    end = np.concatenate([end, 0 * warm])
    order = np.lexsort((end, server))
    server = server[order]
    start = start[order]
    end = end[order]
    off_from = end[:-1] + instance.shutdown.ticks
    off_until = start[1:] - instance.boot.ticks
    off_ticks = np.minimum(off_until, instance.horizon) - np.minimum(off_from, instance.horizon)
    switching = instance.boot.watt_ticks + instance.shutdown.watt_ticks + instance.off_watts * off_ticks
    begins = np.ones(len(order), np.int64)
    begins[1:] = (server[1:] != server[:-1]) | (
        (off_from <= off_until) & (switching < instance.idle_watts * (start[1:] - end[:-1]))
    )
    return order, server, end, begins


def cheapest_spells(instance: dvfs.Instance, server: Ints, start: Ints, end: Ints) -> Ints:
    """Rows of (server, boot, shutdown) that boot just in time, and spend each gap in the cheaper way."""
    order, server, end, begins = breaks(instance, server, start, end)
    first = np.flatnonzero(begins)
    last = np.flatnonzero(np.roll(begins, -1))
    boot = np.concatenate([np.maximum(start - instance.boot.ticks, 0), np.full(instance.initially_on, -1)])
    return np.column_stack([server[first], boot[order[first]], end[last]])
