"""How many ticks and arcs the exact model needs, known before it is built."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs
from wattbound.problems.dvfs.demand import earliest_starts


class Extent(NamedTuple):
    ticks: int
    first_start: Ints
    last_start: Ints
    variables: int


def extent(instance: dvfs.Instance, late_limit: float, *, to_the_horizon: bool = False) -> Extent:
    """Room for some optimal solution.

    After the last deadline only late tasks remain, and all have arrived. Closing the gaps between them costs nothing,
    so a server needs at most the rest of a shutdown, one boot, and the longest late tasks back to back. Where being
    off is not the cheapest state, the argument holds only from the horizon on.
    """
    tasks = dvfs.task_arrays(instance)
    settled = int(tasks.deadline.max(initial=0))
    if to_the_horizon or costs(instance).off_watts < instance.off_watts:
        settled = max(settled, instance.horizon)
    longest = np.sort(tasks.ticks.max(axis=1))[::-1][: int(min(late_limit, len(instance.tasks)))]
    last_end = settled + instance.shutdown.ticks + instance.boot.ticks + int(longest.sum())
    ticks = last_end + instance.shutdown.ticks + 1
    first_start = earliest_starts(instance)
    last_start = (last_end if late_limit >= 1 else tasks.deadline[:, None]) - tasks.ticks
    arcs = np.maximum(last_start - first_start[:, None] + 1, 0).sum(dtype=float)
    return Extent(ticks, first_start, last_start, int(arcs) + 4 * ticks)
