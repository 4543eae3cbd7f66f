"""Multipliers in the form in which they are searched for.

A node's price is written as its idle cost, plus a scarcity that is not negative, plus the slope of a switching
potential. While that potential stays between minus the cost of a boot and the cost of a shutdown, no node gains by
switching, so the nodes' side of the dual is linear. That price is put on the partition's lead resource. Each other
resource has a scarcity of its own, which is taken off the lead's, so that a node earns the same.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints, derived
from wattbound.formulations.batch.bounds.multipliers import Multipliers
from wattbound.problems import batch
from wattbound.problems.batch.modes import lead_resource
from wattbound.problems.batch.switching import idle_tariffs


class Leads(NamedTuple):
    """`row` has each partition's lead row. Each of the `others` that nodes supply has a row that it `follows`, of which
    a node has `ratio` times less.
    """

    row: Ints
    others: Ints
    follows: Ints
    ratio: Floats

    def mixed(self, prices: Floats) -> Floats:
        """By row and cell, what a unit really costs."""
        mixed = prices.copy()
        np.subtract.at(mixed, self.follows, self.ratio[:, None] * prices[self.others])
        return mixed

    def unmixed(self, gradient: Floats) -> Floats:
        """A gradient in the `mixed` prices, as one in the prices before."""
        unmixed = gradient.copy()
        unmixed[self.others] -= self.ratio[:, None] * gradient[self.follows]
        return unmixed


@derived
def leads(instance: batch.Instance) -> Leads:
    resources = batch.resource_table(instance)
    row = np.array([resources.rows_of(k)[lead_resource(partition)] for k, partition in enumerate(instance.partitions)])
    others = np.setdiff1d(np.flatnonzero(resources.per_node), row)
    follows = row[resources.partition[others]]
    return Leads(row, others, follows, resources.per_node[others] / resources.per_node[follows])


def idle_costs(instance: batch.Instance, ticks: Ints) -> Floats:
    """By row and cell: what a node that is idle adds to staying off, for each unit of its lead resource."""
    resources = batch.resource_table(instance)
    costs = np.zeros((len(resources.names), len(ticks) - 1))
    for row, partition, tariff in zip(leads(instance).row, instance.partitions, idle_tariffs(instance), strict=True):
        watts = (partition.idle_watts - partition.off_watts) / resources.per_node[row]
        costs[row] = watts * tariff.over(ticks[:-1], ticks[1:])
    return costs


class Iterate(NamedTuple):
    """By row and node of `ticks`, for a unit: the `scarcity` per tick from there on, and the `switching` potential."""

    ticks: Ints
    scarcity: Floats
    switching: Floats
    service_price: float

    @classmethod
    def flat(cls, instance: batch.Instance, service_price: float = 0.0) -> "Iterate":
        scarcity, switching = np.zeros((2, len(batch.resource_table(instance).names), 1))
        return cls(np.zeros(1, np.int64), scarcity, switching, service_price)

    def on(self, ticks: Ints) -> "Iterate":
        """On another grid, with the same sum of scarcity in each cell."""
        sums = np.zeros_like(self.scarcity)
        np.cumsum(self.scarcity[:, :-1] * np.diff(self.ticks), axis=1, out=sums[:, 1:])
        scarcity = np.array([np.append(np.diff(np.interp(ticks, self.ticks, row)) / np.diff(ticks), 0) for row in sums])
        switching = np.array([np.interp(ticks, self.ticks, row) for row in self.switching])
        return Iterate(ticks, scarcity.clip(0), switching, self.service_price)

    def multipliers(self, instance: batch.Instance) -> Multipliers:
        """Where the potential or another resource would make a price negative, it is raised."""
        lengths, sums = np.diff(self.ticks), self.switching.copy()
        sums[:, 1:] += np.cumsum(idle_costs(instance, self.ticks) + self.scarcity[:, :-1] * lengths, axis=1)
        rising = np.maximum.accumulate(leads(instance).mixed(sums), axis=1)
        return Multipliers(self.ticks, np.diff(rising) / lengths, self.service_price)
