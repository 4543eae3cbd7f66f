"""What the search sees of an instance: a grid with its room and its costs."""

import math

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.arcs import Curves
from wattbound.formulations.batch.bounds.iterate import Iterate, leads
from wattbound.formulations.batch.scales import last_useful_tick, scales
from wattbound.formulations.batch.search.profile import STEP, Profile
from wattbound.formulations.batch.search.tasks import Tasks
from wattbound.problems import batch

# The grid has at most one cell for each job, and so many more.
_NODES = 1000
# Some gaps are too short to switch in, so a step of the load is charged only this share of the cost of switching.
_SWITCHING_SHARE = 0.8
# The guidance is given in so many steps.
_NOTCHES = 8
# The least and the most windows by which a task may put off its start in one go.
_DELAY_WINDOWS = (0.03, 30)


class Landscape:
    """The grid has about `cells` cells in a typical job's window.

    Attributes:
        ticks: The grid's nodes. They hold each multiple of `stride` at which a job could run.
        scarcity: By row and cell, what the duals charge for a unit beyond what it draws.
    """

    def __init__(self, instance: batch.Instance, duals: Iterate, service_limit: float, cells: float) -> None:
        typical = scales(instance)
        resources = batch.resource_table(instance)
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

        self._guided: dict[int, Curves] = {}

    def curves(self, guidance: float) -> Curves:
        """With about this share of the scarcity. A job that pays it leaves cheap hours to those that gain most."""
        notch = round(guidance * _NOTCHES)
        if notch not in self._guided:
            prices = self._idle + notch / _NOTCHES * self.scarcity
            self._guided[notch] = Curves.of(self.ticks, np.vstack([prices, self._tariffs]))
        return self._guided[notch]

    def useful_delays(self, tasks: Tasks) -> Ints:
        """By task, about the most lateness that could pay, as it would then cost as much as running the task does."""
        typical = scales(self.instance)
        least, most = typical.window * np.array(_DELAY_WINDOWS)
        ticks = tasks.area * typical.rate / self.service_price if self.service_price else np.full(len(tasks.area), most)
        return np.ceil(ticks.clip(least, most)).astype(np.int64)

    def empty_profile(self, tasks: Tasks, parts: int = 1, runs: int | None = None) -> Profile:
        """Each unit of the resources is cut into so many `parts`. It has room for so many `runs`, or every task."""
        nodes = len(self.ticks)
        spare = 2 * (len(tasks.first) if runs is None else runs + 1)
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
