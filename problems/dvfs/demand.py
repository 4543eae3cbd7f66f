"""Counting arguments: how many servers the deadlines need, and how many tasks must be late."""

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.steps import peak_overlap
from wattbound.core.ticks import union
from wattbound.problems import dvfs

_WORK_BUDGET = 2_000_000


def earliest_starts(instance: dvfs.Instance) -> Ints:
    arrival = dvfs.task_arrays(instance).arrival
    return arrival if instance.initially_on else np.maximum(arrival, instance.boot.ticks)


def _windows(instance: dvfs.Instance) -> tuple[Ints, Ints, Ints]:
    """Earliest end, latest start and length at top speed, of the tasks that can be on time."""
    tasks = dvfs.task_arrays(instance)
    work = tasks.ticks.min(axis=1)
    earliest_end = earliest_starts(instance) + work
    possible = earliest_end <= tasks.deadline
    return earliest_end[possible], (tasks.deadline - work)[possible], work[possible]


def least_late(instance: dvfs.Instance) -> int:
    """A lower bound on the late tasks of any solution."""
    earliest_end, latest_start, work = _windows(instance)
    hopeless = len(instance.tasks) - len(work)
    return hopeless + max(peak_overlap(latest_start, earliest_end) - instance.servers, 0)


def servers_needed(instance: dvfs.Instance) -> int:
    """A lower bound on the servers that meet every deadline that can be met.

    Between two ticks a and b, a task must do the work that fits neither before a nor after b.
    """
    earliest_end, latest_start, work = _windows(instance)
    needed = peak_overlap(latest_start, earliest_end)
    arrivals = union(earliest_end - work)
    for a in arrivals[:: len(arrivals) * len(work) // _WORK_BUDGET + 1]:
        owed = np.minimum(work, earliest_end - a)
        begins = np.maximum(latest_start, a)[owed > 0]
        # As b grows, each task's share rises by one a tick, from `begins` until all that it owes is inside.
        events = np.concatenate([begins, begins + owed[owed > 0]])
        order = np.argsort(events, kind="stable")
        b = events[order]
        inside = np.cumsum(np.cumsum(np.where(order < len(begins), 1, -1))[:-1] * np.diff(b))
        needed = max(needed, int(np.max(-(-inside // np.maximum(b[1:] - a, 1)), initial=0)))
    return needed
