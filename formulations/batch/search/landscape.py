"""What the search sees of an instance: a grid with its room and its costs, and the tasks that are to be placed on it."""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints, Records
from wattbound.core.ticks import union
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.arcs import Curves
from wattbound.formulations.batch.bounds.iterate import Iterate, leads
from wattbound.formulations.batch.scales import last_useful_tick, scales
from wattbound.formulations.batch.search.profile import MODE, STEP, Profile
from wattbound.problems import batch
from wattbound.problems.batch.modes import start_windows


class Tasks(NamedTuple):
    """Runs that are placed one by one. Task k has the `modes` from `first[k]` to `first[k + 1]`; see `Profile`."""

    first: Ints
    modes: Records
    row: Ints
    demand: Ints


def tasks_of(instance: batch.Instance, service_limit: float) -> Tasks:
    """A task for each job, with the modes of `mode_table`. Each mode's first term is its partition's lead row."""
    table, resources = batch.mode_table(instance), batch.resource_table(instance)
    modes = np.zeros(len(table.job), MODE)
    modes["ticks"] = table.ticks
    modes["earliest"], modes["latest"] = start_windows(instance, table, service_limit)
    modes["due"] = batch.job_table(instance).deadline[table.job] - table.ticks
    modes["tariff"] = len(resources.names) + table.partition
    modes["watts"] = table.extra_watts
    per_node = resources.per_node[table.row]
    modes["nodes"] = np.max(table.demand / np.where(per_node > 0, per_node, np.inf), axis=1)
    lead_first = np.argsort(table.row != leads(instance).row[table.partition, None], axis=1, kind="stable")
    row, demand = (np.take_along_axis(part, lead_first, axis=1) for part in (table.row, table.demand))
    return Tasks(table.first, modes, row, demand)


class Landscape:
    """The grid has about `cells` cells in a typical job's window.

    Attributes:
        ticks: The grid's nodes.
        scarcity: By row and cell, what the duals charge for a unit beyond what it draws.
    """

    def __init__(self, instance: batch.Instance, duals: Iterate, service_limit: float, cells: float = 24) -> None:
        typical, resources = scales(instance), batch.resource_table(instance)
        last = last_useful_tick(instance, service_limit)
        stride = math.ceil(max(typical.window / cells, (last - typical.first) / (_NODES + len(typical.ticks))))
        regular = np.arange(typical.first // stride * stride, last + stride, stride)
        self.instance = instance
        self.stride = stride
        self.ticks = union(regular, resources.tariff_ticks, resources.ticks, [instance.horizon, last])
        self.scarcity = duals.on(self.ticks).scarcity
        self.service_price = duals.service_price
        self._capacity = resources.capacity_at(self.ticks)
        self._tariffs = np.array([tariff.at(self.ticks) for tariff in resources.tariffs])
        self._idle = np.zeros_like(self.scarcity)
        self.switching = np.zeros_like(self.scarcity)
        for index, (row, partition) in enumerate(zip(leads(instance).row, instance.partitions, strict=True)):
            above_off = partition.idle_watts - partition.off_watts * (self.ticks < instance.horizon)
            self._idle[row] = above_off * self._tariffs[index] / resources.per_node[row]
            boot, shutdown = relaxation.switching_costs(instance, index, self.ticks)
            self.switching[row] = _SWITCHING_SHARE * (boot + shutdown) / 2 / resources.per_node[row]

    def curves(self, guidance: float) -> Curves:
        """With this share of the scarcity. While a job pays that, it leaves the cheap hours to those that gain most."""
        return Curves.of(self.ticks, np.vstack([self._idle + guidance * self.scarcity, self._tariffs]))

    def empty_profile(self, tasks: Tasks, parts: int = 1) -> Profile:
        """Each unit of the resources is cut into so many `parts`."""
        nodes, spare = len(self.ticks), 2 * len(tasks.first)
        steps = np.zeros(nodes + 1 + spare, STEP)
        steps["tick"][: nodes + 1] = np.append(self.ticks, 4 * batch.NEVER)
        steps["cell"] = np.arange(len(steps))
        steps["next"] = steps["cell"] + 1
        steps["previous"] = steps["cell"] - 1
        room = np.zeros((len(steps), len(self._capacity)), np.int64)
        room[:nodes] = np.minimum(self._capacity.T, batch.NEVER // parts) * parts
        stack = np.append(spare, np.arange(len(steps) - 1, nodes, -1))
        curves = Curves.of(self.ticks, np.vstack([self._idle / parts, self._tariffs]))
        return Profile(steps, room, stack, curves, self.switching / parts, tasks.modes, tasks.row, tasks.demand)


# The grid has at most one cell for each job, and so many more.
_NODES = 500
# Some gaps are too short to switch in, so a step of the load is charged only this share of the cost of switching.
_SWITCHING_SHARE = 0.8
