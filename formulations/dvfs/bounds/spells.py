"""The spell bound: the Lagrangian dual of covering the tasks with spells. `column_generation.py` finds the duals.

The rows "each task runs once" are relaxed, with a price for each task. A solution costs the sum of the prices, plus
each spell's cost less its tasks' prices, and no two spells end with the same task. This is tighter than the potential
bound where tasks are few and far between, as that lets a fraction of a server run one task over and over.

Servers are unlimited here, transitions take no time, and costs are net of off power. See docs/bounds/dvfs.md.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from wattbound.core.rounding import lowered, margin
from wattbound.core.schema import Floats, Ints
from wattbound.core.ticks import union
from wattbound.core.timing import spend
from wattbound.formulations.dvfs.bounds import labelling, potential
from wattbound.formulations.dvfs.bounds.potential import Potential
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs, late_costs
from wattbound.problems.dvfs.demand import earliest_starts

MAX_GROUP = 2000
# The size of each task's ng-neighbourhood.
_NEIGHBOURS = 8
# A certificate's "grade" for a group is an index into these dominance tolerances, which are shares of the cost of
# switching. Grade 0 means that the group is not searched, and takes the potential's prices.
TOLERANCES = (math.nan, 0, 0.003, 0.012, 0.04)
# Extending a label and comparing it take at most so many roundings, of numbers up to so many times the largest.
_LABEL_ROUNDINGS, _LABEL_MAGNITUDES = 12, 6
# The roundings of a late task's cost, and those that taking off a potential's overshoot adds to an arc's.
_LATE_ROUNDINGS, _OVERSHOOT_ROUNDINGS = 6, 4
# Seconds of work to search a group: in any case, and for each label and each comparison of two.
_PRICING_S = 1e-4
_LABEL_S = 2e-7
_COMPARISON_S = 6e-9


class LabelLimits(NamedTuple):
    """The limits of one search of a group."""

    labels: int
    comparisons: int


SEARCH_LIMITS = LabelLimits(labels=150_000, comparisons=4_000_000)


@dataclass(frozen=True)
class Priced:
    """One group's cheapest spells. `shortfall`, at most 0, is the sum of their reduced costs."""

    shortfall: float
    best: Ints
    pool: labelling.Pool

    @property
    def work(self) -> int:
        """The comparisons of labels that the search took, which is about what it takes to repeat it."""
        return int(self.pool.tally["comparisons"])

    def cheap_spells(self, below: float) -> Iterator[tuple[list[int], float]]:
        """Each spell's tasks, by their place in the group, and its reduced cost."""
        task, parent, cost = (self.pool.labels[name] for name in ("task", "parent", "cost"))
        for last in self.best[(self.best >= 0) & (cost[self.best] < below)].tolist():
            tasks = []
            label = last
            while label >= 0:
                tasks.append(int(task[label]))
                label = parent[label]
            yield tasks, float(cost[last])


class Spells:
    """The relaxation. Counting only `idle_share` of the idle power weakens it, but leaves late tasks less to gain."""

    def __init__(self, instance: dvfs.Instance, idle_share: float = 1.0, limits: LabelLimits = SEARCH_LIMITS) -> None:
        tasks = dvfs.task_arrays(instance)
        net = costs(instance)
        self.instance, self._limits = instance, limits
        self.idle = idle_share * net.idle_watts
        self.switch = net.switch
        self.energy = net.energy
        self.first = earliest_starts(instance)
        self.deadline = tasks.deadline
        self.ticks = tasks.ticks
        self.late_cost = lowered(late_costs(instance, self.idle, self.switch), _LATE_ROUNDINGS, 2 * self.switch)
        # What does not depend on the tasks: off power, and the one boot that a server which starts on can save.
        self.fixed_terms = [instance.servers * instance.horizon * net.off_watts, -instance.initially_on * net.boot]
        self._long_pause = _long_pause(instance, idle_share)
        self._labels = np.empty(limits.labels, labelling.LABEL)
        self._waiting = np.empty(limits.labels, labelling.WAITING)

    def value(self, prices: Floats, shortfall: float, late_limit: float) -> float:
        """A lower bound in joules, where `shortfall` is that of all the groups at these prices."""
        tasks = dvfs.least_total(prices, self.late_cost, late_limit)
        return potential.in_joules(self.instance, [tasks, shortfall, *self.fixed_terms])

    def groups(self) -> list[Ints]:
        """The tasks that can be on time, split wherever idling through a quiet period costs as much as switching."""
        order = np.argsort(self.first, kind="stable")
        order = order[(self.first + self.ticks.min(axis=1) <= self.deadline)[order]]
        quiet = self.first[order[1:]] - np.maximum.accumulate(self.deadline[order])[:-1]
        return np.split(order, np.flatnonzero(quiet >= self._long_pause) + 1) if len(order) else []

    def group(self, members: Ints, grade: int, *, backwards: bool = False) -> labelling.Group:
        """A task's neighbours are those that could run before it and again after it, with the most alike windows.

        If time runs `backwards`, ticks are negated, and the members must be in order of falling deadline.
        """
        first = -self.deadline[members] if backwards else self.first[members]
        deadline = -self.first[members] if backwards else self.deadline[members]
        least = self.ticks[members].min(axis=1)
        back = np.maximum(first + least, first[:, None]) + least[:, None]
        around = (back <= deadline[:, None]) & (back + least <= deadline)
        shared = np.minimum(deadline, deadline[:, None]) - np.maximum(first, first[:, None])
        alike = around * shared / (np.maximum(deadline, deadline[:, None]) - np.minimum(first, first[:, None]))
        np.fill_diagonal(alike, 2)
        neighbours = np.argsort(-alike, axis=1, kind="stable")[:, :_NEIGHBOURS]
        neighbours = np.where(np.take_along_axis(alike, neighbours, axis=1) > 0, neighbours, -1)
        arrays = first, deadline, self.ticks[members], self.energy[members], deadline - least, neighbours
        return labelling.Group(*arrays, self.idle, self.switch, TOLERANCES[grade] * self.switch)

    def price(self, group: labelling.Group, prices: Floats) -> Priced | None:
        """None if there are too many spells to tell. The result lasts until the next call."""
        tally = np.zeros(1, labelling.TALLY)[0]
        pool = labelling.Pool(self._labels, self._waiting, np.full(len(prices), -1), tally)
        best = np.full(len(prices), -1)
        is_finished = labelling.cheapest_spells(group, prices, pool, self._limits.comparisons, best)
        spend(_PRICING_S + _COMPARISON_S * tally["comparisons"] + _LABEL_S * tally["labels"])
        if not is_finished:
            return None
        reduced_costs = self._labels["cost"][best[best >= 0]].clip(max=0)
        magnitude = float(self.switch - reduced_costs.min(initial=0) + np.abs(prices).max())
        per_task = group.tolerance + label_margin(magnitude)
        return Priced(math.fsum([*reduced_costs, -len(prices) * per_task]), best, pool)

    def potential_prices(self, given: Potential) -> Floats:
        """Prices that no spell undercuts: those of a potential that is held between 0 and the cost of switching."""
        ticks = union(given.ticks, [0])
        held = potential.raised(given.at(ticks).clip(0, self.switch), self.idle * np.diff(ticks))
        cost = potential.cheapest_arcs(self.instance, Potential(ticks, held), self.energy).cost
        # Rounding may have lifted the potential past the cost of switching. Each spell has a task to pay for that.
        overshoot = max(float(held.max()) - self.switch, 0)
        return lowered(
            cost - overshoot, potential.ARC_ROUNDINGS + _OVERSHOOT_ROUNDINGS, potential.ARC_CANCELLATION * self.switch
        )


def label_margin(magnitude: float) -> float:
    """What rounding can add for each task of a label, whose costs and prices are within this magnitude."""
    return margin(_LABEL_ROUNDINGS, _LABEL_MAGNITUDES * magnitude)


def _long_pause(instance: dvfs.Instance, idle_share: float) -> float:
    """The fewest ticks of idling that cost as much as switching.

    It is exact, so that any check finds the same groups.
    """
    off = Fraction(costs(instance).off_watts)
    switch = sum(change.ticks * (Fraction(change.watts) - off) for change in (instance.boot, instance.shutdown))
    if idle := Fraction(idle_share) * (Fraction(instance.idle_watts) - off):
        return min(math.ceil(switch / idle), 2**62)
    return math.inf if switch else -math.inf
