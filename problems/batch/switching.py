"""Switching with foresight, for jobs whose starts are fixed: each gap is spent in the cheaper way, idle or off."""

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.problems.batch.evaluator import running_total
from wattbound.problems.batch.model import Instance, Partition, Solution
from wattbound.problems.batch.tables import NEVER, Plan, assemble, job_table, mode_table, prices

# When the gap of a node that starts off began.
_COLD = -1


def with_ideal_switching(instance: Instance, plan: Plan) -> Solution:
    """The plan must fit the nodes, and use no more than `initially_on` of them until a boot could have ended."""
    modes, width, rows = mode_table(instance), job_table(instance).nodes, []
    place, end = modes.partition[plan.mode], plan.start + modes.ticks[plan.mode]
    for index, partition in enumerate(instance.partitions):
        own = place == index
        ticks = union(plan.start[own], end[own])
        load = running_total(ticks, plan.start[own], width[own]) - running_total(ticks, end[own], width[own])
        switches = _switches(instance, partition, _gaps(ticks, load, partition.nodes, partition.initially_on))
        rows.append(np.column_stack([np.full(len(switches), index), switches]))
    return assemble(instance, place, plan.start, modes.level[plan.mode], np.concatenate(rows))


def _switches(instance: Instance, partition: Partition, gaps: Ints) -> Ints:
    """Rows of (tick, boots, shutdowns)."""
    begin, end, nodes = gaps.T
    off_from, boot_at = begin + partition.shutdown.ticks, end - partition.boot.ticks
    stretches = [
        (partition.shutdown.watts, begin, off_from),
        (partition.off_watts, off_from, boot_at),
        (partition.boot.watts, boot_at, end),
        (-partition.idle_watts, begin, end),
    ]
    over, horizon = prices(instance).over, instance.horizon
    extra = sum(watts * over(a.clip(0, horizon), b.clip(0, horizon)) for watts, a, b in stretches)
    stops = (begin != _COLD) & (off_from <= boot_at) & (np.asarray(extra) < 0)
    boots = (stops | (begin == _COLD)) & (end < NEVER)
    return np.concatenate(
        [np.column_stack([boot_at, nodes, 0 * nodes])[boots], np.column_stack([begin, 0 * nodes, nodes])[stops]]
    )


@kernel
def _gaps(ticks: Ints, load: Ints, size: int, initially_on: int) -> Ints:
    """Rows of (begin, end, nodes), if the k-th node is used just when the load is at least k."""
    since, batch = np.zeros(len(ticks) + 2, np.int64), np.zeros(len(ticks) + 2, np.int64)
    since[0], batch[0], batch[1], top = _COLD, size - initially_on, initially_on, 2
    gaps, count, before = np.empty((len(ticks) + 3, 3), np.int64), 0, 0
    for event in range(len(ticks) + 1):
        now, after = (ticks[event], load[event]) if event < len(ticks) else (NEVER, size)
        wanted, before = after - before, after
        if wanted < 0:
            since[top], batch[top] = now, -wanted
            top += 1
        while wanted > 0 and top > 0:
            taken = min(wanted, batch[top - 1])
            gaps[count, 0], gaps[count, 1], gaps[count, 2] = since[top - 1], now, taken
            count, wanted = count + 1, wanted - taken
            batch[top - 1] -= taken
            if batch[top - 1] == 0:
                top -= 1
    return gaps[:count]
