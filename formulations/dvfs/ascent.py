"""Finding a good potential, by smoothed ascent on ever finer grids.

Nothing here can make a bound wrong: `potential.potential_bound` prices whatever potential comes out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.formulations.dvfs import climb
from wattbound.formulations.dvfs.potential import cheapest_arcs
from wattbound.formulations.pacing import paced
from wattbound.heuristics.dvfs.demand import earliest_starts
from wattbound.heuristics.dvfs.power import counted_off_watts, switch_cost
from wattbound.problems import dvfs

_MOMENTUM = 0.95
_STEPS_PER_LISTING = 40


@dataclass(frozen=True)
class Potential:
    """`swing` stays between 0 and the cost of switching. `rent` only rises: it prices the ticks that lack servers."""

    nodes: Ints
    swing: Floats
    rent: Floats

    @classmethod
    def flat(cls) -> "Potential":
        return cls(np.zeros(1, np.int64), np.zeros(1), np.zeros(1))

    @property
    def values(self) -> Floats:
        return self.swing + self.rent

    def on(self, nodes: Ints) -> "Potential":
        return Potential(nodes, np.interp(nodes, self.nodes, self.swing), np.interp(nodes, self.nodes, self.rent))


def grid(instance: dvfs.Instance, resolution: float) -> Ints:
    """About `resolution` nodes in each task's window, and none in quiet periods."""
    tasks = dvfs.task_arrays(instance)
    window = np.maximum(tasks.deadline - tasks.arrival, 1)
    # Strides are powers of two, so that overlapping windows share their nodes.
    power = np.ceil(np.log2(np.maximum(np.maximum(window, np.median(window)) / resolution, 1))).astype(np.int64)
    parts = [np.array([0, instance.boot.ticks, instance.horizon])]
    for shift in np.unique(power):
        first, last = tasks.arrival[power == shift] >> shift, (tasks.deadline[power == shift] >> shift) + 1
        order = np.argsort(first)
        first, last = first[order], np.maximum.accumulate(last[order])
        first[1:] = np.maximum(first[1:], last[:-1] + 1)
        count = np.maximum(last - first + 1, 0)
        parts.append((np.repeat(first - np.cumsum(count) + count, count) + np.arange(count.sum())) << shift)
    return np.unique(np.concatenate(parts))


def arc_count(instance: dvfs.Instance, nodes: Ints) -> int:
    tasks = dvfs.task_arrays(instance)
    return climb.count_arcs(nodes, earliest_starts(instance), tasks.deadline, tasks.ticks)


class Ascent:
    """The ascent on one grid. The swing may fall at `steepness` times the idle power: late tasks profit from falls."""

    def __init__(self, instance: dvfs.Instance, start: Potential, late_limit: float, steepness: float) -> None:
        self.instance, self.potential, self.late_limit = instance, start, late_limit
        self.tasks = dvfs.task_arrays(instance)
        self.height = switch_cost(instance)
        nodes, off_watts = start.nodes, counted_off_watts(instance)
        rate = steepness * (instance.idle_watts - off_watts)
        self.fall = rate * nodes
        self.discount = off_watts * np.minimum(nodes, instance.horizon)
        gain = np.minimum(rate * self.tasks.ticks, self.height) + off_watts * self.tasks.ticks
        self.late_cost = (self.tasks.watt_ticks - gain).min(axis=1)
        # What the servers add to the gradient of the rent: each pays it from when it can first be on.
        self.supply = np.zeros(len(nodes))
        self.supply[0] += instance.initially_on
        self.supply[np.searchsorted(nodes, instance.boot.ticks)] += instance.servers - instance.initially_on
        self.supply[-1] -= instance.servers
        room = arc_count(instance, nodes) + 1
        self.offsets = np.zeros(len(instance.tasks) + 1, np.int64)
        self.cells, self.parts = np.empty((room, 2), np.int32), np.empty((room, 3), np.float32)
        self.flow = np.zeros(room)

    def cool(self, hot: float, cold: float, steps: int, clock: Callable[[], float]) -> Potential:
        """Take `steps` steps, or as many as the clock allows, while the temperature falls from `hot` to `cold`."""
        nodes, swing, rent = self.potential.nodes, self.potential.swing, self.potential.rent
        swing_ahead, rent_ahead = swing, rent
        ends, least = np.zeros((2, len(nodes))), np.zeros(len(self.late_cost))
        weight, level = np.zeros(len(nodes)), np.zeros(len(nodes))
        for step, done in enumerate(paced(steps, 1, clock)):
            temperature = hot * (cold / hot) ** done
            ahead = swing_ahead + rent_ahead - self.discount
            if step % _STEPS_PER_LISTING == 0:
                ceiling = self._list_arcs(ahead, 80 * temperature)
            climb.soften(ahead, self.offsets, self.cells, self.parts, temperature, self.flow, least)
            on_time = _on_time_share(least + ceiling - self.late_cost, self.late_limit, temperature)
            climb.send(self.offsets, self.cells, self.parts, self.flow, on_time, ends)
            slope = ends[1] - ends[0]
            # A node's flow bounds the curvature there, so each node gets a step of its own size.
            weight = np.maximum(0.99 * weight, ends[0] + ends[1] + 0.05)
            stride = 0.6 * temperature / weight
            new_rent = climb.project(rent_ahead + 0.5 * stride * (slope + self.supply), weight, level, -np.inf, np.inf)
            slope[0] += self.instance.initially_on
            new_swing = climb.project(swing_ahead + stride * slope, weight, self.fall, 0.0, self.height)
            swing_ahead = new_swing + _MOMENTUM * (new_swing - swing)
            rent_ahead = new_rent + _MOMENTUM * (new_rent - rent)
            swing, rent = new_swing, new_rent
        self.potential = Potential(nodes, swing, rent - rent[0])
        return self.potential

    def draw(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """A start and a level for each task, drawn from the last step's soft flow."""
        tasks, nodes, live = self.tasks, self.potential.nodes, np.flatnonzero(np.diff(self.offsets))
        # Like tasks take evenly spread draws, so that together they follow the flow closely.
        size, window = np.round(4 * np.log2(tasks.ticks.min(axis=1))), tasks.deadline - tasks.arrival
        live = live[np.lexsort((window[live], tasks.arrival[live] // np.ceil(2 ** (size[live] / 4)), size[live]))]
        spread = ((rng.random() + np.arange(len(live)) * (np.sqrt(5) - 1) / 2) % 1).clip(0.001, 0.999)
        running, first, last = np.cumsum(self.flow[: self.offsets[-1]]), self.offsets[live], self.offsets[live + 1] - 1
        picked = np.searchsorted(running, running[last] - spread).clip(first, last)
        cells = self.cells[picked]
        ends = np.rint(nodes[cells] + self.parts[picked, :2] * np.diff(nodes)[cells]).astype(np.int64)
        start, level = earliest_starts(self.instance).copy(), tasks.ticks.argmin(axis=1)
        level[live] = np.abs(tasks.ticks[live] - np.diff(ends)).argmin(axis=1)
        start[live] = np.maximum(
            np.minimum(ends[:, 0], tasks.deadline[live] - tasks.ticks[live, level[live]]), start[live]
        )
        return start, level

    def _list_arcs(self, potential: Floats, margin: float) -> Floats:
        nodes, tasks = self.potential.nodes, self.tasks
        cheapest = cheapest_arcs(self.instance, nodes, potential)[0]
        ceiling = np.where(np.isfinite(cheapest), cheapest + margin, 0)
        first = earliest_starts(self.instance)
        arcs = (self.offsets, self.cells, self.parts)
        climb.list_arcs(nodes, potential, first, tasks.deadline, tasks.ticks, tasks.watt_ticks, ceiling, *arcs)
        return ceiling


def _on_time_share(saving: Floats, late_limit: float, temperature: float) -> Floats:
    """A soft choice of the tasks that gain most by being late."""
    if late_limit < 1:
        return np.ones(len(saving))
    rank = len(saving) - int(min(late_limit, len(saving)))
    price = 0.0
    if rank > 0:
        low = high = min(float(np.partition(saving, rank - 1)[rank - 1]), 1e30)
        low, high = low - 4 * temperature, high + 4 * temperature
        for _ in range(8):
            price = (low + high) / 2
            too_many = np.clip(0.5 + (saving - price) / (8 * temperature), 0, 1).sum() > late_limit
            low, high = (price, high) if too_many else (low, price)
    return np.clip(0.5 - (saving - max(price, 0)) / (8 * temperature), 0, 1)
