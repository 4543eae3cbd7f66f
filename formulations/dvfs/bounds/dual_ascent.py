"""Finding a good potential: accelerated projected gradient ascent on the smoothed Lagrangian dual (Nesterov, 2005).

Each task's minimum over its arcs is replaced by a soft minimum, whose temperature falls as the ascent goes on. Nothing
here can make a bound wrong: `potential.value` prices whatever potential comes out.
"""

from dataclasses import dataclass

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.core.ticks import union
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, paced
from wattbound.formulations.dvfs.bounds import soft_flow
from wattbound.formulations.dvfs.bounds.potential import Overrun, Potential, cheapest_arcs
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs, late_costs
from wattbound.problems.dvfs.demand import earliest_starts

_MOMENTUM = 0.95
# Arcs within this many temperatures of a task's cheapest are listed, and the list is made afresh after so many steps.
# The soft minimum gives no flow beyond 8 temperatures; the rest is room for the potential to move meanwhile.
_LISTED_TEMPERATURES, _STEPS_PER_LISTING = 80, 40
# A node's step is this share of the temperature over the flow through it, which bounds the dual's curvature there.
_STEP = 0.6
# That flow is remembered with this decay, and never taken as less than the floor, so that steps stay stable.
_FLOW_DECAY, _FLOW_FLOOR = 0.99, 0.05
# The scarcity moves with the same gradient as the switching part, so it takes shorter steps.
_SCARCITY_STEP = 0.5
# The soft choice of late tasks is linear over this many temperatures, and its price is found by so many bisections.
_LATE_WIDTH, _LATE_BISECTIONS = 8, 8
_GOLDEN_SECTION = (np.sqrt(5) - 1) / 2
# Seconds of work for a step: in any case, for each node, and for each listed arc. Listing takes the last for every arc.
_STEP_S = 3e-5
_NODE_S = 3e-8
_LISTED_ARC_S = 6e-9
_LISTING_S = 3e-8


@dataclass(frozen=True)
class Iterate:
    """A potential as the sum of two parts, each of which is easy to project onto.

    `switching` stays between 0 and the cost of a boot and a shutdown, so that no server gains by switching on.
    `scarcity` only rises: its slope is the multiplier of "no more servers are on than exist".
    """

    ticks: Ints
    switching: Floats
    scarcity: Floats

    @classmethod
    def flat(cls) -> "Iterate":
        return cls(np.zeros(1, np.int64), np.zeros(1), np.zeros(1))

    @property
    def potential(self) -> Potential:
        return Potential(self.ticks, self.switching + self.scarcity)

    def on(self, ticks: Ints) -> "Iterate":
        return Iterate(ticks, np.interp(ticks, self.ticks, self.switching), np.interp(ticks, self.ticks, self.scarcity))


def grid(instance: dvfs.Instance, resolution: float) -> Ints:
    """About `resolution` nodes in each task's window, and none in quiet periods."""
    tasks = dvfs.task_arrays(instance)
    window = np.maximum(tasks.deadline - tasks.arrival, 1)
    # Strides are powers of two, so that overlapping windows share their nodes.
    power = np.ceil(np.log2(np.maximum(np.maximum(window, np.median(window)) / resolution, 1))).astype(np.int64)
    parts = [np.array([0, instance.boot.ticks, instance.horizon])]
    for shift in np.unique(power):
        first = tasks.arrival[power == shift] >> shift
        last = (tasks.deadline[power == shift] >> shift) + 1
        order = np.argsort(first)
        first = first[order]
        last = np.maximum.accumulate(last[order])
        first[1:] = np.maximum(first[1:], last[:-1] + 1)
        count = np.maximum(last - first + 1, 0)
        parts.append((np.repeat(first - np.cumsum(count) + count, count) + np.arange(count.sum())) << shift)
    return union(*parts)


def _windows(instance: dvfs.Instance, overrun: Overrun) -> soft_flow.Windows:
    tasks = dvfs.task_arrays(instance)
    return soft_flow.Windows(earliest_starts(instance), tasks.deadline, tasks.ticks, tasks.watt_ticks, *overrun)


def arc_count(instance: dvfs.Instance, ticks: Ints) -> int:
    return soft_flow.count_arcs(ticks, _windows(instance, Overrun.none(instance)))


class Ascent:
    """The ascent on one grid.

    The potential may fall at only `idle_share` of the idle power. That weakens the bound on the tasks that are on time,
    but leaves late tasks less to gain.
    """

    def __init__(
        self,
        instance: dvfs.Instance,
        start: Iterate,
        late_limit: float,
        idle_share: float,
        overrun: Overrun | None = None,
    ) -> None:
        self.overrun = overrun or Overrun.none(instance)
        self.instance = instance
        self.iterate = start
        self.late_limit = late_limit
        net = costs(instance)
        ticks = start.ticks
        self._highest = net.switch
        self._fall = idle_share * net.idle_watts * ticks.astype(np.float64)
        self._discount = net.off_watts * np.minimum(ticks, instance.horizon)
        self._late_cost = late_costs(instance, idle_share * net.idle_watts, net.switch) + self.overrun.beyond_the_arcs(
            instance
        )
        # What the servers add to the gradient of the scarcity: each earns it from when it can first be on.
        self._supply = np.zeros(len(ticks))
        self._supply[0] += instance.initially_on
        self._supply[np.searchsorted(ticks, instance.boot.ticks)] += instance.servers - instance.initially_on
        self._supply[-1] -= instance.servers
        room = arc_count(instance, ticks) + 1
        offsets = np.zeros(len(instance.tasks) + 1, np.int64)
        self._arcs = soft_flow.Arcs(offsets, np.empty(room, soft_flow.ARC), np.zeros(room))

    def run(self, cooling: Cooling, steps: int, clock: Clock) -> Iterate:
        """Take `steps` steps, or as many as the clock allows."""
        ticks = self.iterate.ticks
        switching = self.iterate.switching
        scarcity = self.iterate.scarcity
        switching_ahead, scarcity_ahead = switching, scarcity
        starting, ending, weight, no_fall = (np.zeros_like(switching) for _ in range(4))
        least = np.zeros(len(self._late_cost))
        for step, done in enumerate(paced(steps, 1, clock)):
            temperature = cooling.temperature(done)
            ahead = switching_ahead + scarcity_ahead - self._discount
            if step % _STEPS_PER_LISTING == 0:
                ceiling = self._list_arcs(Potential(ticks, ahead), _LISTED_TEMPERATURES * temperature)
            soft_flow.share_out(ahead, self._arcs, temperature, least)
            on_time = _on_time_share(least + ceiling - self._late_cost, self.late_limit, temperature)
            soft_flow.add_up(self._arcs, on_time, starting, ending)
            gradient = ending - starting
            weight = np.maximum(_FLOW_DECAY * weight, starting + ending + _FLOW_FLOOR)
            stride = _STEP * temperature / weight
            target = scarcity_ahead + _SCARCITY_STEP * stride * (gradient + self._supply)
            new_scarcity = soft_flow.project(target, weight, no_fall, -np.inf, np.inf)
            gradient[0] += self.instance.initially_on
            target = switching_ahead + stride * gradient
            new_switching = soft_flow.project(target, weight, self._fall, 0.0, self._highest)
            switching_ahead = new_switching + _MOMENTUM * (new_switching - switching)
            scarcity_ahead = new_scarcity + _MOMENTUM * (new_scarcity - scarcity)
            switching, scarcity = new_switching, new_scarcity
            spend(_STEP_S + _NODE_S * len(ticks) + _LISTED_ARC_S * self._arcs.offsets[-1])
        self.iterate = Iterate(ticks, switching, scarcity - scarcity[0])
        return self.iterate

    def rounded_flow(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """A start and a level for each task, by randomised rounding of the last step's soft flow."""
        tasks = dvfs.task_arrays(self.instance)
        nodes = self.iterate.ticks
        arcs = self._arcs
        live = np.flatnonzero(np.diff(arcs.offsets))
        # Like tasks take evenly spread draws (stratified sampling), so that together they follow the flow closely.
        size_class = np.round(4 * np.log2(tasks.ticks.min(axis=1)))
        window = tasks.deadline - tasks.arrival
        time_class = tasks.arrival // np.ceil(2 ** (size_class / 4))
        live = live[np.lexsort((window[live], time_class[live], size_class[live]))]
        draws = ((rng.random() + np.arange(len(live)) * _GOLDEN_SECTION) % 1).clip(0.001, 0.999)
        running = np.cumsum(arcs.flow[: arcs.offsets[-1]])
        first = arcs.offsets[live]
        last = arcs.offsets[live + 1] - 1
        picked = np.searchsorted(running, running[last] - draws).clip(first, last)
        chosen = arcs.listed[picked]
        aimed_start = _tick_in(nodes, chosen["start_cell"], chosen["start_part"])
        aimed_end = _tick_in(nodes, chosen["end_cell"], chosen["end_part"])
        start = earliest_starts(self.instance).copy()
        level = tasks.ticks.argmin(axis=1)
        level[live] = np.abs(tasks.ticks[live] - (aimed_end - aimed_start)[:, None]).argmin(axis=1)
        latest = tasks.deadline[live] - tasks.ticks[live, level[live]]
        start[live] = np.maximum(np.minimum(aimed_start, latest), start[live])
        return start, level

    def _list_arcs(self, potential: Potential, above_cheapest: float) -> Floats:
        cheapest = cheapest_arcs(self.instance, potential, overrun=self.overrun).cost
        ceiling = np.where(np.isfinite(cheapest), cheapest + above_cheapest, 0)
        soft_flow.list_arcs(
            potential.ticks, potential.values, _windows(self.instance, self.overrun), ceiling, self._arcs
        )
        spend(_LISTING_S * len(self._arcs.flow))
        return ceiling


def _tick_in(nodes: Ints, cell: Ints, part: Floats) -> Ints:
    return np.rint(nodes[cell] + part * np.diff(nodes)[cell]).astype(np.int64)


def _on_time_share(saving: Floats, late_limit: float, temperature: float) -> Floats:
    """A soft choice of the tasks that gain most by being late."""
    if late_limit < 1:
        return np.ones(len(saving))
    width = _LATE_WIDTH * temperature
    rank = len(saving) - int(min(late_limit, len(saving)))
    price = 0.0
    if rank > 0:
        marginal_saving = min(float(np.partition(saving, rank - 1)[rank - 1]), 1e30)
        low = marginal_saving - width / 2
        high = marginal_saving + width / 2
        for _ in range(_LATE_BISECTIONS):
            price = (low + high) / 2
            too_many = np.clip(0.5 + (saving - price) / width, 0, 1).sum() > late_limit
            low, high = (price, high) if too_many else (low, price)
    return np.clip(0.5 - (saving - max(price, 0)) / width, 0, 1)
