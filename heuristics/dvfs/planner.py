"""`planner`, our own online method. It aims for what the oracle's schedules show: few long spells, at the best level.

It binds no task until the period in which the task starts, and boots a server only when waiting another period would
make its plan dearer. It keeps servers idle only while the arrivals seen so far make that pay. Lateness has a price per
second, so it buys no energy by letting a late task wait.
"""

import heapq
from typing import Annotated

import numpy as np
from pydantic import Field

from wattbound.core.schema import Ints
from wattbound.heuristics.dvfs import outlook
from wattbound.heuristics.dvfs.outlook import DEADLINE, LEVEL, NEVER, SERVER, START, TASK, TICKS, Hazard, Prices
from wattbound.heuristics.dvfs.simulator import usable_levels
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs

# These constants were chosen on the first 60% of five logs.
# A spare server is booted if its gain over this many periods would pay for the switch.
_SPARE_PERIODS = 4
# Only so many of the most urgent tasks are planned, and so many more for each server, up to a limit.
_DEPTH = 64
_DEPTH_PER_SERVER = 4
_MOST_DEPTH = 2000
# By default, being late for as long as a boot takes costs as much as so many switches.
_SWITCHES_PER_BOOT_TIME = 3
# An idle server that takes an urgent task saves this share of a switch, as the task might have found another.
_SWITCH_SAVED = 0.3
# While nothing happens, a task with no slack gets a look after this share of the quiet time so far.
_QUIET_PARTS = 8


def planner(
    instance: dvfs.Instance,
    rng: np.random.Generator,
    *,
    lateness_price: Annotated[float | None, Field(ge=0, le=1e12)] = None,
    late_price: Annotated[float, Field(ge=0, le=1e9)] = 0,
    patience_s: Annotated[float, Field(ge=0, le=1e9)] = 3600,
) -> dvfs.Solution:
    """A second of lateness costs `lateness_price` joules, and a late task the energy of `late_price` average tasks.

    No task is planned to be more than `patience_s` late, if that can be helped.
    """
    tasks = dvfs.task_arrays(instance)
    period = instance.period
    levels = usable_levels(instance)
    order = np.argsort(tasks.arrival, kind="stable")
    visible = np.append(-(-tasks.arrival[order] // period) * period, NEVER)
    rows = np.column_stack([order, tasks.deadline[order], tasks.ticks[order][:, levels]])
    patience = int(min(patience_s / instance.tick_s, 1e15))
    state = _Planner(instance.replace(tasks=(), meta=None), levels, lateness_price, late_price, patience)
    now = seen = 0
    while now < NEVER:
        arrived = int(np.searchsorted(visible, now, side="right"))
        wake = state.decide(now, rows[seen:arrived])
        now = min(-(-wake // period) * period, int(visible[arrived]))
        seen = arrived
    _, server, start, level = np.array(sorted(state.runs), np.int64).reshape(-1, 4).T
    return dvfs.assemble(instance, server, start, levels[level], np.array(state.spells, np.int64).reshape(-1, 3))


class _Planner:
    """`free` is when a powered server can start a task, or when any other can boot.

    `waiting` has the most urgent tasks, by latest start, and `backlog` is a heap of the others.
    """

    def __init__(
        self, cluster: dvfs.Instance, levels: Ints, per_tick: float | None, tasks_per_late: float, patience: int
    ) -> None:
        self.cluster = cluster
        self.tasks_per_late = tasks_per_late
        switch = costs(cluster).switch
        watts = np.array([cluster.levels[k].watts for k in levels])
        if per_tick is None:
            per_tick = _SWITCHES_PER_BOOT_TIME * max(switch / max(cluster.boot.ticks, 1), watts[0])
        self.prices = Prices(watts, switch, float(per_tick), 0.0, patience)
        self.hazard = Hazard(cluster)
        self.seen = 1
        self.seen_energy = switch
        self.changed_at = 0
        self.powered = np.arange(cluster.servers) < cluster.initially_on
        self.free = np.zeros(cluster.servers, np.int64)
        self.booted = np.full(cluster.servers, -1)
        self.waiting = np.zeros((0, TICKS + len(levels)), np.int64)
        self.backlog: list[tuple[int, list[int]]] = []
        self.runs: list[tuple[int, int, int, int]] = []
        self.spells: list[tuple[int, int, int]] = []

    def decide(self, now: int, arrivals: Ints) -> int:
        """Commit this period's boots, starts and shutdowns. Returns when to decide again, if nothing arrives."""
        soon = now + self.cluster.period
        started = len(self.runs)
        self.hazard.observe(now, arrivals)
        self.seen += len(arrivals)
        self.seen_energy += self.prices.watts[0] * arrivals[:, TICKS].sum()
        self.prices = self.prices._replace(per_task=self.tasks_per_late * self.seen_energy / self.seen)
        self._queue(arrivals)
        if len(self.waiting):
            self._start(self._boot_for_the_plan(now), soon)
        self._keep_spares(now)
        if len(arrivals) or len(self.runs) > started:
            self.changed_at = now
        return max(soon, self._next_need(now))

    def _queue(self, arrivals: Ints) -> None:
        depth = min(_DEPTH + _DEPTH_PER_SERVER * self.cluster.servers, _MOST_DEPTH)
        refill = [heapq.heappop(self.backlog)[1] for _ in range(min(depth - len(self.waiting), len(self.backlog)))]
        if refill or len(arrivals):
            rows = np.concatenate([self.waiting, np.array(refill, np.int64).reshape(-1, arrivals.shape[1]), arrivals])
            rows = rows[np.argsort(rows[:, DEADLINE] - rows[:, -1], kind="stable")]
            self.waiting = rows[:depth]
            for row in rows[depth:].tolist():
                heapq.heappush(self.backlog, (row[DEADLINE] - row[-1], row))

    def _ready(self, now: int, delay: int) -> Ints:
        """When each server could start a task, if no boot were ordered for `delay` ticks."""
        return np.maximum(self.free, now + delay * ~self.powered) + self.cluster.boot.ticks * ~self.powered

    def _plan(self, now: int, delay: int) -> tuple[float, Ints]:
        ready = self._ready(now, delay)
        cold = np.flatnonzero(~self.powered)
        cold = cold[np.argsort(ready[cold], kind="stable")]
        return outlook.plan(self.waiting, ready, np.flatnonzero(self.powered), cold, self.prices)

    def _boot_for_the_plan(self, now: int) -> Ints:
        """Boot what cannot wait, and return the plan: each waiting task's server, start and level."""
        latest_start = self.waiting[0, DEADLINE] - self.waiting[0, -1]
        overdue = latest_start + self.prices.patience < now + self.cluster.period + self.cluster.boot.ticks
        while True:
            cost, placed = self._plan(now, 0)
            if self.powered[placed[:, SERVER]].all():
                return placed
            later_cost, later = self._plan(now, self.cluster.period)
            if not (overdue or later_cost > cost * (1 + 1e-9)) or not self._boot(now):
                return later

    def _start(self, placed: Ints, soon: int) -> None:
        starts = placed[:, START] < soon
        for row, place in zip(self.waiting[starts].tolist(), placed[starts].tolist(), strict=True):
            self.free[place[SERVER]] = place[START] + row[TICKS + place[LEVEL]]
            self.runs.append((row[TASK], place[SERVER], place[START], place[LEVEL]))
        self.waiting = self.waiting[~starts]

    def _keep_spares(self, now: int) -> None:
        """Shut down the servers that are not worth their idling until the next period, or boot one that will be."""
        cluster = self.cluster
        soon = now + self.cluster.period
        prices = self.prices
        gains = (prices.per_task + _SWITCH_SAVED * prices.switch, prices.per_tick) if now < cluster.horizon else (0, 0)
        idle = np.flatnonzero(self.powered & (self.free < soon))
        if len(idle):
            worth = self.hazard.savings(soon, *gains)
            for rank, server in enumerate(idle[np.argsort(-self.free[idle], kind="stable")].tolist()):
                stop = max(int(self.free[server]), now)
                if worth[min(rank, len(worth) - 1)] <= cluster.idle_watts * (soon - stop):
                    self.spells.append((server, self.booted[server], stop))
                    self.powered[server] = False
                    self.free[server] = stop + cluster.shutdown.ticks
        coming = np.count_nonzero(self.powered & (self.free <= soon + cluster.boot.ticks))
        for saved in self.hazard.savings(soon + cluster.boot.ticks, *gains)[coming:][:1]:
            if _SPARE_PERIODS * (saved - cluster.idle_watts * cluster.period) > prices.switch:
                self._boot(now)

    def _boot(self, now: int) -> bool:
        """Boot a server, if one can begin to in this period."""
        server = np.argmin(begin := np.where(self.powered, NEVER, np.maximum(self.free, now)))
        if possible := bool(begin[server] < now + self.cluster.period):
            self.powered[server] = True
            self.booted[server] = begin[server]
            self.free[server] = begin[server] + self.cluster.boot.ticks
        return possible

    def _next_need(self, now: int) -> int:
        """The first of: a server comes free; an idle one's worth changes; the waiting tasks' slack has halved."""
        cluster, free = self.cluster, self.free[self.powered]
        needs = [NEVER, int((free[free > now] - cluster.period + 1).min(initial=NEVER))]
        if np.any(free <= now):
            needs += [self.hazard.next_change(now), cluster.horizon]
        if self.backlog and not len(self.waiting):
            return now
        if len(self.waiting):
            slack = (
                int((self.waiting[:, DEADLINE] - np.cumsum(self.waiting[:, TICKS])).min()) - now - cluster.boot.ticks
            )
            pause = slack // 2 if slack >= 0 else (now - self.changed_at) // _QUIET_PARTS
            needs.append(max(now + pause, int(self._ready(now, 0).min()) - cluster.boot.ticks - cluster.period))
        return min(needs)
