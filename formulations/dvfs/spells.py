"""The spell bound, by arithmetic alone. It is tighter than the potential's where tasks are few and far between.

Give each task a price. A solution costs the sum of the prices, plus each spell's cost less its tasks' prices, and no
two spells end with the same task. The potential lets a fraction of a server run one task over and over; spells do not.

Servers are unlimited here, transitions take no time, and off power is taken out of every state's. Leaving out a late
task makes the rest dearer by at most idling through it, or a shutdown and a boot.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.formulations.dvfs import labels
from wattbound.formulations.dvfs.potential import cheapest_arcs, raised_to
from wattbound.heuristics.dvfs.demand import earliest_starts
from wattbound.heuristics.dvfs.power import counted_off_watts, switch_cost
from wattbound.problems import dvfs

MAX_GROUP = 2000
_MEMORY = 8
# By grade of search, as shares of the cost of switching. Grade 0 means no search.
TOLERANCES = (math.nan, 0, 0.003, 0.012, 0.04)


@dataclass(frozen=True)
class Priced:
    """One group's cheapest spells. `shortfall`, at most 0, is the sum of their costs below their tasks' prices."""

    shortfall: float
    best: Ints
    labels: Ints
    cost: Floats

    def cheap_spells(self, below: float) -> Iterator[tuple[list[int], float]]:
        """Each spell's tasks, by their place in the group, and its cost less their prices."""
        for last in self.best[(self.best >= 0) & (self.cost[self.best] < below)].tolist():
            tasks, label = [], last
            while label >= 0:
                tasks.append(int(self.labels[label, labels.TASK]))
                label = self.labels[label, labels.PARENT]
            yield tasks, float(self.cost[last])


class Spells:
    """Counting only a share of the idle power weakens the bound, but leaves late tasks less to gain."""

    def __init__(self, instance: dvfs.Instance, idle_share: float = 1.0) -> None:
        tasks, self.instance, self.off_watts = dvfs.task_arrays(instance), instance, counted_off_watts(instance)
        self.idle, self.switch = idle_share * (instance.idle_watts - self.off_watts), switch_cost(instance)
        self.first, self.deadline, self.ticks = earliest_starts(instance), tasks.deadline, tasks.ticks
        self.energy = tasks.watt_ticks - self.off_watts * tasks.ticks
        self.late_cost = (self.energy - np.minimum(self.idle * tasks.ticks, self.switch)).min(axis=1)
        # What does not depend on the tasks: off power, and the one boot that a server which starts on can save.
        boot = instance.boot.ticks * (instance.boot.watts - self.off_watts)
        self.fixed = instance.servers * instance.horizon * self.off_watts - instance.initially_on * boot
        self._room = np.empty((labels.MAX_LABELS, 8), np.int64), np.empty(labels.MAX_LABELS)

    def groups(self) -> list[Ints]:
        """The tasks that can be on time, split wherever idling through a quiet period costs as much as switching."""
        order = np.argsort(self.first, kind="stable")
        order = order[(self.first + self.ticks.min(axis=1) <= self.deadline)[order]]
        quiet = self.first[order[1:]] - np.maximum.accumulate(self.deadline[order])[:-1]
        return np.split(order, np.flatnonzero(self.idle * quiet >= self.switch) + 1) if len(order) else []

    def group(self, members: Ints, grade: int) -> labels.Group:
        """A task's neighbours are those that could run both before and after it, with the most alike windows."""
        first, deadline, least = self.first[members], self.deadline[members], self.ticks[members].min(axis=1)
        back = np.maximum(first + least, first[:, None]) + least[:, None]
        around = (back <= deadline[:, None]) & (back + least <= deadline)
        shared = np.minimum(deadline, deadline[:, None]) - np.maximum(first, first[:, None])
        alike = around * shared / (np.maximum(deadline, deadline[:, None]) - np.minimum(first, first[:, None]))
        np.fill_diagonal(alike, 2)
        neighbours = np.argsort(-alike, axis=1, kind="stable")[:, :_MEMORY]
        neighbours = np.where(np.take_along_axis(alike, neighbours, axis=1) > 0, neighbours, -1)
        arrays = first, deadline, self.ticks[members], self.energy[members], deadline - least, neighbours
        return labels.Group(*arrays, self.idle, self.switch, TOLERANCES[grade] * self.switch)

    def price(self, group: labels.Group, prices: Floats) -> Priced | None:
        """None if there are too many spells to tell. The result lasts until the next call."""
        finished, best = labels.cheapest_spells(group, prices, *self._room)
        if not finished:
            return None
        error = len(prices) * (group.tolerance + 1e-13 * (np.abs(prices).sum() + self.switch))
        return Priced(float(self._room[1][best[best >= 0]].clip(max=0).sum() - error), best, *self._room)

    def potential_prices(self, ticks: Ints, potential: Floats) -> Floats:
        """Prices that no spell undercuts: those of a potential that is held between 0 and the cost of switching."""
        nodes = np.union1d(ticks, [0, self.deadline.max(initial=0)])
        held = raised_to(np.interp(nodes, ticks, potential).clip(0, self.switch), self.idle * np.diff(nodes))
        rounding = 1e-15 * (self.switch + self.off_watts * nodes[-1])
        return cheapest_arcs(self.instance, nodes, held - self.off_watts * nodes)[0] - rounding

    def bound(self, prices: Floats, shortfall: float, late_limit: float) -> float:
        """In joules."""
        return self.instance.tick_s * math.fsum(
            [dvfs.least_total(prices, self.late_cost, late_limit), shortfall, self.fixed]
        )
