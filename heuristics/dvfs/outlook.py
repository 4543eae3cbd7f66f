"""What `planner` expects: a plan for the tasks that it knows, and the worth of idle servers for those to come."""

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.problems import dvfs

NEVER = 2**61
# Columns of a waiting task. Ticks per level follow, from optimal to top.
TASK, DEADLINE, LATE, TICKS = range(4)
_AGES, _MOST_SPARES = 60, 32
# The belief at the start weighs as much as this many gaps between arrivals, each saving this much at every age.
_PRIOR_GAPS, _PRIOR_SAVING = 10, 0.03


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
    """How many tasks the first, second, ... idle server has saved a period, by the time since the last arrivals.

    One table goes by the time since any arrival, and one by the time since an urgent one. Ages are in periods, in bins
    that double in width. Each table starts from the belief that arrivals come in bursts.
    """

    def __init__(self, cluster: dvfs.Instance) -> None:
        self._cluster, self._last = cluster, np.zeros(2, np.int64)
        self._edges = 2 ** np.arange(_AGES + 1)
        self._periods = np.tile(_PRIOR_GAPS * np.diff(self._edges).astype(float), (2, 1))
        self._saved = np.zeros((2, _AGES, _MOST_SPARES))
        self._saved[:, :, 0] = _PRIOR_GAPS * _PRIOR_SAVING

    def observe(self, now: int, arrivals: Ints) -> None:
        """An urgent task is one that an idle server can save, but a boot cannot."""
        slack = arrivals[:, DEADLINE] - arrivals[:, -1] - now
        urgent = np.flatnonzero((slack >= 0) & (slack < self._cluster.boot.ticks))
        busy, saved = np.zeros(_MOST_SPARES, np.int64), np.zeros(_MOST_SPARES)
        for task in urgent[np.argsort(slack[urgent], kind="stable")]:
            for server in np.flatnonzero(busy <= slack[task])[:1]:
                busy[server] += arrivals[task, -1]
                saved[server] += 1
        for table in range(bool(len(arrivals)) + bool(np.any(slack < self._cluster.boot.ticks))):
            gap, self._last[table] = max(int(now - self._last[table]) // self._cluster.period, 1), now
            self._periods[table] += np.diff(np.minimum(self._edges, gap + 1))
            self._saved[table, gap.bit_length() - 1] += saved

    def savings(self, tick: int) -> Floats:
        """The tasks that each further idle server can expect to save at this tick."""
        ages = [max(int(tick - last) // self._cluster.period, 1).bit_length() - 1 for last in self._last]
        rates = self._saved[[0, 1], ages] / self._periods[[0, 1], ages][:, None]
        return np.sqrt(rates.prod(axis=0))

    def next_change(self, now: int) -> int:
        """The next decision at which an age, one period on, is in another bin."""
        period = self._cluster.period
        return min(int(last) + period * (2 ** (int(now - last) // period + 1).bit_length() - 1) for last in self._last)
