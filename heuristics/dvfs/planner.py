"""`planner`, our own online method. It aims for what the oracle's schedules show: few long spells, at the best level.

It binds no task until the period in which the task starts, and boots a server only when waiting another period would
make its plan dearer. A task that is already bound to be late waits for a server that is on anyway. It keeps servers
idle only while the arrivals seen so far make that pay.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from wattbound.core.schema import Ints
from wattbound.heuristics.dvfs import outlook
from wattbound.heuristics.dvfs.outlook import DEADLINE, LATE, NEVER, TASK, TICKS, Hazard
from wattbound.heuristics.dvfs.simulator import usable_levels
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs

# A spare server is booted if its gain over this many periods would pay for the switch.
_SPARE_PERIODS = 4


def planner(
    instance: dvfs.Instance,
    rng: np.random.Generator,
    *,
    late_price: Annotated[float, Field(ge=0, le=1e9)] = 8,
    patience_s: Annotated[float, Field(ge=0, le=1e9)] = 3600,
) -> dvfs.Solution:
    """A late task counts as the energy of `late_price` average tasks. It waits up to `patience_s` past its deadline."""
    tasks, period, levels = dvfs.task_arrays(instance), instance.period, usable_levels(instance)
    order = np.argsort(tasks.arrival, kind="stable")
    visible = np.append(-(-tasks.arrival[order] // period) * period, NEVER)
    rows = np.column_stack([order, tasks.deadline[order], np.zeros_like(order), tasks.ticks[order][:, levels]])
    patience = int(min(patience_s / instance.tick_s, 1e15))
    state = _Planner(instance.replace(tasks=(), meta=None), levels, late_price, patience)
    now = seen = 0
    while now < NEVER:
        arrived = int(np.searchsorted(visible, now, side="right"))
        wake = state.decide(now, rows[seen:arrived])
        now, seen = min(-(-wake // period) * period, int(visible[arrived])), arrived
    _, server, start, level = np.array(sorted(state.runs), np.int64).reshape(-1, 4).T
    return dvfs.assemble(instance, server, start, levels[level], np.array(state.spells, np.int64).reshape(-1, 3))


class _Planner:
    """`free` is when a powered server can start a task, or when any other can boot."""

    def __init__(self, cluster: dvfs.Instance, levels: Ints, late_price: float, patience: int) -> None:
        self.cluster, self.patience, self.tasks_per_late = cluster, patience, late_price
        self.switch, self.hazard = costs(cluster).switch, Hazard(cluster)
        self.watts = np.array([cluster.levels[k].watts for k in levels])
        self.seen, self.seen_energy = 1, self.switch
        self.powered = np.arange(cluster.servers) < cluster.initially_on
        self.free, self.booted = np.zeros(cluster.servers, np.int64), np.full(cluster.servers, -1)
        self.waiting = np.zeros((0, TICKS + len(levels)), np.int64)
        self.runs: list[tuple[int, int, int, int]] = []
        self.spells: list[tuple[int, int, int]] = []

    @property
    def late_price(self) -> float:
        return self.tasks_per_late * self.seen_energy / self.seen

    def decide(self, now: int, arrivals: Ints) -> int:
        """Commit this period's boots, starts and shutdowns. Returns when to decide again, if nothing arrives."""
        soon = now + self.cluster.period
        self.hazard.observe(now, arrivals)
        self.seen += len(arrivals)
        self.seen_energy += self.watts[0] * arrivals[:, TICKS].sum()
        self._queue(now, arrivals)
        if len(self.waiting):
            self._start(self._boot_for_the_plan(now), soon)
        self._keep_spares(now)
        return max(soon, self._next_need(now))

    def _queue(self, now: int, arrivals: Ints) -> None:
        """Order the tasks by latest start. One that must be late gets a new, distant deadline."""
        rows = np.concatenate([self.waiting, arrivals])
        lost = (self._ready(now, 0).min() + rows[:, -1] > rows[:, DEADLINE]) & (rows[:, LATE] == 0)
        rows[lost, LATE] = 1
        rows[lost, DEADLINE] += self.patience + rows[lost, TICKS]
        self.waiting = rows[np.argsort(rows[:, DEADLINE] - rows[:, -1], kind="stable")]

    def _ready(self, now: int, delay: int) -> Ints:
        """When each server could start a task, if no boot were ordered for `delay` ticks."""
        return np.maximum(self.free, now + delay * ~self.powered) + self.cluster.boot.ticks * ~self.powered

    def _boot_for_the_plan(self, now: int) -> Ints:
        """Boot what cannot wait, and return the plan: each waiting task's server, start and level."""
        cluster, prices = self.cluster, (self.watts, self.switch, self.late_price + 1)
        overdue = self.waiting[0, DEADLINE] - self.waiting[0, -1] < now + cluster.period + cluster.boot.ticks
        while True:
            cost, placed = outlook.plan(self.waiting, self._ready(now, 0), self.powered.copy(), *prices)
            if self.powered[placed[:, 0]].all():
                return placed
            later_cost, later = outlook.plan(
                self.waiting, self._ready(now, cluster.period), self.powered.copy(), *prices
            )
            if not (overdue or later_cost > cost * (1 + 1e-9)) or not self._boot(now):
                return later

    def _start(self, placed: Ints, soon: int) -> None:
        starts = placed[:, 1] < soon
        for row, (server, start, level) in zip(self.waiting[starts].tolist(), placed[starts].tolist(), strict=True):
            self.free[server] = start + row[TICKS + level]
            self.runs.append((row[TASK], server, start, level))
        self.waiting = self.waiting[~starts]

    def _keep_spares(self, now: int) -> None:
        """Shut down the servers that are not worth their idling until the next period, or boot one that will be."""
        cluster, soon = self.cluster, now + self.cluster.period
        price = self.late_price * (now < cluster.horizon)
        idle, worth = np.flatnonzero(self.powered & (self.free <= soon)), price * self.hazard.savings(soon)
        for rank, server in enumerate(idle[np.argsort(-self.free[idle], kind="stable")].tolist()):
            stop = max(int(self.free[server]), now)
            if stop < soon and worth[min(rank, len(worth) - 1)] <= cluster.idle_watts * (soon - stop):
                self.spells.append((server, self.booted[server], stop))
                self.powered[server], self.free[server] = False, stop + cluster.shutdown.ticks
        coming = np.count_nonzero(self.powered & (self.free <= soon + cluster.boot.ticks))
        for saved in self.hazard.savings(soon + cluster.boot.ticks)[coming:][:1]:
            if _SPARE_PERIODS * (price * saved - cluster.idle_watts * cluster.period) > self.switch:
                self._boot(now)

    def _boot(self, now: int) -> bool:
        """Boot a server, if one can begin to in this period."""
        server = np.argmin(begin := np.where(self.powered, NEVER, np.maximum(self.free, now)))
        if possible := bool(begin[server] < now + self.cluster.period):
            self.powered[server], self.booted[server] = True, begin[server]
            self.free[server] = begin[server] + self.cluster.boot.ticks
        return possible

    def _next_need(self, now: int) -> int:
        """The first of: a server comes free; an idle one's worth changes; the waiting tasks' slack has halved."""
        cluster, free = self.cluster, self.free[self.powered]
        needs = [NEVER, *(free[free > now] - cluster.period + 1)]
        if np.any(free <= now):
            needs += [self.hazard.next_change(now), cluster.horizon]
        if len(self.waiting):
            slack = self.waiting[:, DEADLINE] - np.cumsum(self.waiting[:, TICKS]) - now - cluster.boot.ticks
            needs.append(max(now + slack.min() // 2, self._ready(now, 0).min() - cluster.boot.ticks - cluster.period))
        return int(min(needs))
