"""The potential bound: the value of a Lagrangian dual of the flow model. `dual_ascent.py` finds the duals.

The conservation rows of the "on" nodes are relaxed, with a potential π(t) as their multipliers. Let w be the counted
off power, and P(t) = π(t) − w·min(t, horizon). If P never falls faster than the idle power, a server's energy while on
is at least the sum over its tasks of [energy + P(end) − P(start)], less the rise of P over that time. Letting each task
and each server choose its cheapest option alone can only lower the total. See docs/bounds/dvfs.md.
"""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner, kernel, leaf
from wattbound.core.rounding import UNIT_ROUNDOFF, lowered, margin
from wattbound.core.schema import Floats, Ints
from wattbound.core.ticks import union
from wattbound.core.timing import spend
from wattbound.formulations.cells import cell_of
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs, late_costs
from wattbound.problems.dvfs.demand import earliest_starts

# An arc's cost takes at most this many roundings, and what cancels in it is at most this many times the largest |P|.
ARC_ROUNDINGS, ARC_CANCELLATION = 12, 8
# The roundings of a boot's or a shutdown's cost; of a term of a bound; and of summing the terms and making them joules.
_SWITCH_ROUNDINGS = 2
_TERM_ROUNDINGS = 3
_TOTAL_ROUNDINGS = 2
# Seconds of work to value a potential: in any case, and for each node and each level of each task.
_VALUE_S, _NODE_S = 2e-4, 2e-7
# A product by one of these moves a number to its neighbour or beyond.
_DOWN, _UP = 1 - 2 * UNIT_ROUNDOFF, 1 + 2 * UNIT_ROUNDOFF


class Potential(NamedTuple):
    """Watt-ticks at rising `ticks`; linear between them, and constant outside them."""

    ticks: Ints
    values: Floats

    @classmethod
    def flat(cls) -> "Potential":
        return cls(np.zeros(1, np.int64), np.zeros(1))

    def at(self, ticks: Ints) -> Floats:
        return np.interp(ticks, self.ticks, self.values)


class Overrun(NamedTuple):
    """Deadlines that may be passed at a `price` per tick. The instance's own then say how far arcs go past these."""

    due: Ints
    price: float

    @classmethod
    def none(cls, instance: dvfs.Instance) -> "Overrun":
        return cls(dvfs.task_arrays(instance).deadline, 0.0)

    def beyond_the_arcs(self, instance: dvfs.Instance) -> Floats:
        """The least that a task pays if it ends after its last arc."""
        return self.price * (dvfs.task_arrays(instance).deadline - self.due + 1.0)


class Arcs(NamedTuple):
    """Each task's cheapest way to run on time. Its cost is infinite if there is none."""

    cost: Floats
    start: Ints
    level: Ints


def value(instance: dvfs.Instance, potential: Potential, late_limit: float, overrun: Overrun | None = None) -> float:
    """A lower bound in joules, valid for any potential."""
    net = costs(instance)
    overrun = overrun or Overrun.none(instance)
    ticks, values = feasible(instance, potential)
    discount = net.off_watts * np.minimum(ticks, instance.horizon)
    cancelled = ARC_CANCELLATION * float(np.abs(values).max() + discount[-1])

    on_time = cheapest_arcs(instance, Potential(ticks, values - discount), overrun=overrun).cost
    steepest_fall = float(np.max(-np.diff(values) / np.diff(ticks), initial=0))
    deepest_fall = float(np.max(np.maximum.accumulate(values) - values))
    late = late_costs(instance, steepest_fall, deepest_fall) + overrun.beyond_the_arcs(instance)
    first_cold_node = int(np.searchsorted(ticks, instance.boot.ticks))
    boot, shutdown = (cost - margin(_SWITCH_ROUNDINGS, cost) for cost in (net.boot, net.shutdown))
    warm, cold = (_cheapest_life(values, boot, shutdown, first_cold_node, on) for on in (True, False))
    terms = [
        dvfs.least_total(
            lowered(on_time, ARC_ROUNDINGS, cancelled), lowered(late, ARC_ROUNDINGS, cancelled), late_limit
        ),
        instance.initially_on * warm,
        (instance.servers - instance.initially_on) * cold,
        instance.servers * instance.horizon * net.off_watts,
    ]
    spend(_VALUE_S + _NODE_S * (len(ticks) + dvfs.task_arrays(instance).ticks.size))
    return in_joules(instance, terms)


def in_joules(instance: dvfs.Instance, terms: list[float]) -> float:
    """The sum of a bound's terms, each of which may be `_TERM_ROUNDINGS` too high."""
    if math.inf in terms:
        return math.inf
    return instance.tick_s * (math.fsum(terms) - margin(_TERM_ROUNDINGS + _TOTAL_ROUNDINGS, math.fsum(map(abs, terms))))


def feasible(instance: dvfs.Instance, potential: Potential) -> Potential:
    """The least potential above this one that is dual feasible, with nodes at 0, the boot time and the horizon."""
    ticks = union(potential.ticks, [0, instance.boot.ticks, instance.horizon])
    fall_per_tick = np.where(ticks[:-1] < instance.horizon, costs(instance).idle_watts, instance.idle_watts)
    return Potential(ticks, raised(potential.at(ticks), fall_per_tick * np.diff(ticks)))


def raised(values: Floats, most_fall: Floats) -> Floats:
    """The least values above these that fall by at most `most_fall`, which may be `_TERM_ROUNDINGS` too high."""
    return _raised(values, most_fall - margin(_TERM_ROUNDINGS, most_fall))


def cheapest_arcs(
    instance: dvfs.Instance, potential: Potential, energy: Floats | None = None, overrun: Overrun | None = None
) -> Arcs:
    """For each task, the least energy + P(end) − P(start) on time. The potential's first node must be at tick 0."""
    tasks = dvfs.task_arrays(instance)
    end = max(int(potential.ticks[-1]), int(tasks.deadline.max(initial=0))) + 1
    extended = Potential(np.append(potential.ticks, end), np.append(potential.values, potential.values[-1]))
    first = earliest_starts(instance)
    best = Arcs(np.full(len(first), np.inf), first.copy(), tasks.ticks.argmin(axis=1))
    energy = tasks.watt_ticks if energy is None else energy
    overrun = overrun or Overrun.none(instance)
    _scan(extended, first, tasks.deadline, tasks.ticks, energy, overrun, best)
    return best


@inner
def _down(number: float) -> float:
    """At most the exact result of the one operation that gave this number."""
    return number * (_DOWN if number > 0 else _UP)


@kernel
def _raised(values: Floats, most_fall: Floats) -> Floats:
    result = values.copy()
    for k in range(len(most_fall)):
        result[k + 1] = max(result[k + 1], -_down(most_fall[k] - result[k]))
    return result


@leaf
def _cheapest_life(values: Floats, boot: float, shutdown: float, first_cold_node: int, starts_on: bool) -> float:
    """One server's least watt-ticks, if it earns the rise of the potential while on. Transitions take no time here.

    `entered` is the cost up to the last boot, plus the potential at that time. Every step rounds down.
    """
    entered, off = (values[0], shutdown) if starts_on else (np.inf, 0.0)
    for k in range(len(values)):
        off = min(off, _down(_down(entered - values[k]) + shutdown))
        if starts_on or k >= first_cold_node:
            entered = min(entered, _down(_down(off + boot) + values[k]))
    return off


@leaf
def _scan(
    potential: Potential, first: Ints, deadline: Ints, ticks: Ints, energy: Floats, overrun: Overrun, best: Arcs
) -> None:
    """An arc's cost is linear until its start or its end meets a node, so only those starts need a look.

    `first` and `deadline` are by task. `ticks`, and `energy` in watt-ticks, are by task and level.
    """
    nodes = potential.ticks
    for task in range(len(first)):
        for level in range(ticks.shape[1]):
            length, start = ticks[task, level], first[task]
            last = deadline[task] - length
            due = overrun.due[task] - length
            if start > last:
                continue
            start_cell = cell_of(nodes, start)
            end_cell = cell_of(nodes, start + length)
            while True:
                cost = (
                    energy[task, level] + _at(potential, end_cell, start + length) - _at(potential, start_cell, start)
                )
                cost += overrun.price * max(start - due, 0)
                if cost < best.cost[task]:
                    best.cost[task] = cost
                    best.start[task] = start
                    best.level[task] = level
                if start == last:
                    break
                start = min(due if start < due else last, nodes[start_cell + 1], nodes[end_cell + 1] - length)
                if start == nodes[start_cell + 1]:
                    start_cell += 1
                if start + length == nodes[end_cell + 1]:
                    end_cell += 1


@inner
def _at(potential: Potential, cell: int, tick: int) -> float:
    nodes, values = potential
    share = (tick - nodes[cell]) / (nodes[cell + 1] - nodes[cell])
    return values[cell] + share * (values[cell + 1] - values[cell])
