"""What `planner` expects: a plan for the tasks that it knows, and the worth of idle servers for those to come."""

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.problems import dvfs

NEVER = 2**61
# Columns of a waiting task. Ticks per level follow, from optimal to top.
TASK, DEADLINE, LATE, TICKS = range(4)
_AGES, _MOST_SPARES = 40, 32


@kernel
def plan(
    tasks: Ints, ready: Ints, in_use: Flags, watts: Floats, switch: float, late_price: float
) -> tuple[float, Ints]:
    """Take the tasks in order. Each gets the first server in use, or a new one if that is cheaper.

    Returns the cost, and each task's server, start and level.
    """
    placed, total = np.zeros((len(tasks), 3), np.int64), 0.0
    for index, task in enumerate(tasks):
        least = np.inf
        for new in range(2):
            server = -1
            for candidate in range(len(ready)):
                if in_use[candidate] != new and (server < 0 or ready[candidate] < ready[server]):
                    server = candidate
            for level in range(len(watts) if server >= 0 else 0):
                late = ready[server] + task[TICKS + level] > task[DEADLINE]
                cost = task[TICKS + level] * watts[level] + new * switch + late * late_price
                if cost < least:
                    least, placed[index, 0], placed[index, 1], placed[index, 2] = cost, server, ready[server], level
        total += least
        in_use[placed[index, 0]] = True
        ready[placed[index, 0]] += task[TICKS + placed[index, 2]]
    return total, placed


class Hazard:
    """How often an idle server has been of use, by the time since the last arrival."""

    def __init__(self, cluster: dvfs.Instance) -> None:
        self._cluster, self._last = cluster, 0
        # Ages are in periods, in bins that double in width.
        self._edges = 2 ** np.arange(_AGES + 1)
        self._periods, self._arrivals = np.full(_AGES, 2.0), np.zeros(_AGES)
        self._saved = np.zeros((_AGES, _MOST_SPARES))

    def observe(self, now: int, arrivals: Ints) -> None:
        if not len(arrivals):
            return
        gap, self._last = max((now - self._last) // self._cluster.period, 1), now
        self._periods += np.diff(np.minimum(self._edges, gap + 1))
        self._arrivals[age := gap.bit_length() - 1] += 1
        # The tasks that an idle server could save, but a boot could not, each go to the first idle server that can.
        slack = arrivals[:, DEADLINE] - arrivals[:, -1] - now
        urgent = np.flatnonzero((slack >= 0) & (slack < self._cluster.boot.ticks))
        busy = np.zeros(_MOST_SPARES, np.int64)
        for task in urgent[np.argsort(slack[urgent], kind="stable")]:
            for server in np.flatnonzero(busy <= slack[task])[:1]:
                busy[server] += arrivals[task, -1]
                self._saved[age, server] += 1

    def spares(self, now: int, late_price: float, boot_price: float) -> int:
        """How many idle servers are worth keeping for one more period. The first may also save a boot."""
        age = ((now - self._last) // self._cluster.period + 1).bit_length() - 1
        worth = late_price * self._saved[age]
        worth[0] += boot_price * self._arrivals[age]
        return int(np.sum(worth / self._periods[age] > self._cluster.idle_watts * self._cluster.period))
