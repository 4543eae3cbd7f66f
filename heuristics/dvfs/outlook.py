"""What `planner` expects: a plan for the tasks that it knows, and the worth of idle servers for those to come."""

import heapq
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Floats, Ints
from wattbound.problems import dvfs

NEVER = 2**61
# Columns of a waiting task. Its ticks at each level follow, from optimal to top.
TASK, DEADLINE, TICKS = range(3)
# Columns of a plan.
SERVER, START, LEVEL = range(3)
_AGES, _MOST_SPARES = 60, 32
# The belief at the start weighs as much as this many gaps between arrivals, each saving this many tasks at every age.
_PRIOR_GAPS, _PRIOR_SAVING = 10, 0.03


class Prices(NamedTuple):
    """In watt-ticks: each level's watts, a boot with its shutdown, a tick of lateness, and being late at all.

    Lateness beyond `patience` ticks is priced out.
    """

    watts: Floats
    switch: float
    per_tick: float
    per_task: float
    patience: int


@kernel
def plan(tasks: Ints, ready: Ints, warm: Ints, cold: Ints, prices: Prices) -> tuple[float, Ints]:
    """Take the tasks in order. Each gets the first server in use to come free, or the next cold one if that is cheaper.

    `ready` is when each server could start a task, and `cold` is in that order. Returns the cost and the plan.
    """
    placed = np.zeros((len(tasks), 3), np.int64)
    total = 0.0
    opened = 0
    in_use = [(ready[server], server) for server in warm]
    heapq.heapify(in_use)
    for index, task in enumerate(tasks):
        least, opens = np.inf, False
        for new in range(0 if in_use else 1, 2 if opened < len(cold) else 1):
            start, server = (ready[cold[opened]], cold[opened]) if new else in_use[0]
            for level in range(len(prices.watts)):
                late = max(start + task[TICKS + level] - task[DEADLINE], 0)
                cost = task[TICKS + level] * prices.watts[level] + new * prices.switch + late * prices.per_tick
                cost += prices.per_task * (late > 0) + prices.switch * max(late - prices.patience, 0)
                if cost < least:
                    least, opens = cost, new == 1
                    placed[index, SERVER] = server
                    placed[index, START] = start
                    placed[index, LEVEL] = level
        total, opened = total + least, opened + opens
        if not opens:
            heapq.heappop(in_use)
        heapq.heappush(in_use, (placed[index, START] + task[TICKS + placed[index, LEVEL]], placed[index, SERVER]))
    return total, placed


class Hazard:
    """What the first, second, ... idle server has saved in a period, by the time since the last arrivals.

    One table goes by the time since any arrival, and one by the time since an urgent one. Ages are in periods, in bins
    that double in width. Each table starts from the belief that arrivals come in bursts.
    """

    def __init__(self, cluster: dvfs.Instance) -> None:
        self._cluster, self._last = cluster, [0, 0]
        self._edges = 2 ** np.arange(_AGES + 1)
        self._periods = np.tile(_PRIOR_GAPS * np.diff(self._edges).astype(float), (2, 1))
        # The last axis has the tasks that were saved from waiting for a boot, and their ticks of lateness.
        self._saved = np.zeros((2, _AGES, _MOST_SPARES, 2))
        self._saved[:, :, 0] = _PRIOR_GAPS * _PRIOR_SAVING * np.array([1, cluster.boot.ticks / 2])

    def observe(self, now: int, arrivals: Ints) -> None:
        """An urgent task is one that would be late, or later, if it had to wait for a boot."""
        if not len(arrivals):
            return
        slack = (arrivals[:, DEADLINE] - arrivals[:, -1] - now).clip(0)
        boot = self._cluster.boot.ticks
        urgent = np.flatnonzero(slack < boot)
        saved = np.zeros((_MOST_SPARES, 2))
        busy = [0] * _MOST_SPARES
        for task in urgent[np.argsort(slack[urgent], kind="stable")][: _MOST_SPARES**2].tolist():
            if (server := next((k for k, until in enumerate(busy) if until < boot), None)) is not None:
                saved[server] += busy[server] == 0, boot - max(slack[task], busy[server])
                busy[server] += arrivals[task, -1]
        for table in range(1 + bool(len(urgent))):
            gap = max((now - self._last[table]) // self._cluster.period, 1)
            self._last[table] = now
            self._periods[table] += np.diff(np.minimum(self._edges, gap + 1))
            self._saved[table, gap.bit_length() - 1] += saved

    def savings(self, tick: int, per_task: float, per_tick: float) -> Floats:
        """The watt-ticks that each further idle server can expect to save in a period, at this tick."""
        first, second = (max((tick - last) // self._cluster.period, 1).bit_length() - 1 for last in self._last)
        both = (self._saved[0, first] @ (per_task, per_tick)) * (self._saved[1, second] @ (per_task, per_tick))
        return np.sqrt(both / (self._periods[0, first] * self._periods[1, second]))

    def next_change(self, now: int) -> int:
        """The next decision at which an age, one period on, is in another bin."""
        period = self._cluster.period
        return min(last + period * (2 ** ((now - last) // period + 1).bit_length() - 1) for last in self._last)
