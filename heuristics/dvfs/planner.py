"""`planner`, our own online method. It does online what the oracle's schedules do: few, long spells at the optimal level.

It binds no task until the period in which the task starts, and boots a server only when waiting another period would
make its plan dearer. A task that is already bound to be late waits for a server that is on anyway. It keeps idle
servers while the arrivals seen so far make that pay, and more of them if it is about to have more late tasks than
`eta+soft-reactive`, which it simulates on the same arrivals.
"""

import os
from typing import Annotated

import numpy as np
from pydantic import Field

from wattbound.core.schema import Ints
from wattbound.heuristics.dvfs import outlook
from wattbound.heuristics.dvfs.outlook import NEVER, Hazard
from wattbound.heuristics.dvfs.policies import soft_reactive
from wattbound.heuristics.dvfs.power import switch_cost
from wattbound.heuristics.dvfs.simulator import Simulator, usable_levels
from wattbound.problems import dvfs

E = lambda k, d: float(os.environ.get(k, d))
_LEAD = E("LEAD", 2)
_LATE_PRICE = E("LP", 1.0)


def planner(
    instance: dvfs.Instance, rng: np.random.Generator, *, patience_s: Annotated[float, Field(ge=0, le=1e9)] = 3600
) -> dvfs.Solution:
    """`patience_s` is the longest past its deadline that a late task waits before it gets a server of its own."""
    tasks, period, levels = dvfs.task_arrays(instance), instance.period, usable_levels(instance)
    visible = -(-tasks.arrival // period) * period
    order = np.argsort(visible, kind="stable")
    rows = np.column_stack([order, tasks.deadline[order], np.zeros_like(order), tasks.ticks[order][:, levels]])
    state = _Planner(instance.replace(tasks=(), meta=None), levels, int(min(patience_s / instance.tick_s, 1e15)))
    rival, now, seen = _Rival(instance), 0, 0
    while now < NEVER:
        arrived = (
            int(np.searchsorted(visible[order], now, side="right"))
            if seen < len(order) and visible[order[seen]] <= now
            else seen
        )
        wake = state.decide(now, rows[seen:arrived], *rival.at(now))
        seen = arrived
        now = min(-(-wake // period) * period, int(visible[order[seen]]) if seen < len(order) else NEVER)
    _, server, start, level = np.array(sorted(state.runs), np.int64).reshape(-1, 4).T
    return dvfs.assemble(instance, server, start, levels[level], np.array(state.spells, np.int64).reshape(-1, 3))


class _Rival:
    """`eta+soft-reactive`, kept in step with the present."""

    def __init__(self, instance: dvfs.Instance) -> None:
        self._simulator, self._period = Simulator(instance), instance.period
        self._late, self._free = 0, np.zeros(0, np.int64)

    def at(self, now: int) -> tuple[int, Ints]:
        """Its late tasks so far, and when each of its powered servers is free."""
        while (view := self._simulator.view()) is not None and view.now <= now:
            action = soft_reactive(view)
            self._late, self._free = view.late, view.free_at[view.powered & (view.now - view.free_at < action.timeout)]
            self._simulator.step(action)
        return self._late, self._free


class _Planner:
    def __init__(self, cluster: dvfs.Instance, levels: Ints, patience: int) -> None:
        self.cluster, self.patience = cluster, patience
        self.switch = switch_cost(cluster)
        self.watts = np.array([cluster.levels[k].watts for k in levels])
        self.powered = np.arange(cluster.servers) < cluster.initially_on
        self.free, self.booted = np.zeros(cluster.servers, np.int64), np.full(cluster.servers, -1)
        self.waiting = np.zeros((0, outlook.TICKS + len(levels)), np.int64)
        self.hazard = Hazard(cluster)
        self.runs: list[tuple[int, int, int, int]] = []
        self.spells: list[tuple[int, int, int]] = []
        self.late = 0

    def decide(self, now: int, arrivals: Ints, rival_late: int, rival_free: Ints) -> int:
        """Commit this period's boots, starts and shutdowns. Returns when to decide again, if nothing arrives."""
        cluster, soon = self.cluster, now + self.cluster.period
        self.hazard.observe(now, arrivals)
        self.waiting = np.concatenate([self.waiting, arrivals])
        self._give_up_on_the_hopeless(now)
        needed_at = self._boot_and_start(now)
        lead = rival_late - self.late
        price = self.switch * _LATE_PRICE * E("G", 1.5) ** np.clip(_LEAD - lead, -4, 4)
        spares = (
            self.hazard.spares(now, price, self.switch * (not np.any(self.powered & (self.free > soon))))
            if now < cluster.horizon
            else 0
        )
        if lead < _LEAD and now < cluster.horizon:
            spares = max(spares, int(np.sum(rival_free <= soon)))
            ready = soon + cluster.boot.ticks
            for _ in range(
                int(np.sum(rival_free <= ready) - np.sum(self.powered & (self.free <= ready))) * (lead < E("BL", 1))
            ):
                self._boot(now)
        idle = np.flatnonzero(self.powered & (self.free < soon))
        for server in idle[np.argsort(-self.free[idle], kind="stable")][spares:].tolist():
            stop = max(int(self.free[server]), now)
            self.spells.append((server, self.booted[server], stop))
            self.powered[server], self.free[server] = False, stop + cluster.shutdown.ticks
        busy_until = int(self.free[self.powered].min(initial=NEVER + soon)) - cluster.period + 1
        return max(soon, min(needed_at, busy_until if busy_until < NEVER else NEVER))

    def _give_up_on_the_hopeless(self, now: int) -> None:
        """A task that must be late is counted, and gets a new, distant deadline."""
        first = np.min(np.maximum(self.free, now) + self.cluster.boot.ticks * ~self.powered)
        rows = self.waiting
        lost = (first + rows[:, -1] > rows[:, outlook.DEADLINE]) & (rows[:, outlook.LATE] == 0)
        self.late += int(lost.sum())
        rows[lost, outlook.LATE] = 1
        rows[lost, outlook.DEADLINE] += self.patience + rows[lost, outlook.TICKS]
        self.waiting = rows[np.argsort(rows[:, outlook.DEADLINE] - rows[:, -1], kind="stable")]

    def _boot_and_start(self, now: int) -> int:
        """Returns about when the waiting tasks will next need a decision."""
        cluster, soon = self.cluster, now + self.cluster.period
        if not len(self.waiting):
            return NEVER

        def plan(delay: int) -> tuple[float, Ints]:
            ready = np.maximum(self.free, now + delay * ~self.powered) + cluster.boot.ticks * ~self.powered
            return outlook.plan(
                self.waiting, ready, self.powered.copy(), self.watts, E("SW", 1) * self.switch, 3 * self.switch + 1
            )

        cost, placed = plan(0)
        if not self.powered[placed[:, 0]].all():
            later_cost, later = plan(cluster.period)
            overdue = self.waiting[0, outlook.DEADLINE] - self.waiting[0, -1] < soon + cluster.boot.ticks
            if later_cost > cost + 1e-9 * abs(cost) or overdue:
                self._boot(now)
                return (
                    self._boot_and_start(now)
                    if not self.powered.all() and self.free[~self.powered].min() < soon
                    else self._start(plan(0)[1], soon)
                )
            placed = later
        return self._start(placed, soon)

    def _start(self, placed: Ints, soon: int) -> int:
        starts = placed[:, 1] < soon
        for row, (server, start, level) in zip(self.waiting[starts].tolist(), placed[starts].tolist(), strict=True):
            self.free[server] = start + row[outlook.TICKS + level]
            self.late += not row[outlook.LATE] and self.free[server] > row[outlook.DEADLINE]
            self.runs.append((row[outlook.TASK], server, start, level))
        self.waiting = self.waiting[~starts]
        slack = self.waiting[:, outlook.DEADLINE] - np.cumsum(self.waiting[:, outlook.TICKS]) - soon
        return soon + int(slack.min() - self.cluster.boot.ticks) // 2 if len(slack) else NEVER

    def _boot(self, now: int) -> None:
        if not self.powered.all():
            server = np.argmin(np.where(self.powered, NEVER, np.maximum(self.free, now)))
            self.powered[server], self.booted[server] = True, max(self.free[server], now)
            self.free[server] = self.booted[server] + self.cluster.boot.ticks
