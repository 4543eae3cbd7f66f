"""The potential bound, by arithmetic alone.

Let w be the counted off power, and P(t) = π(t) − w·min(t, horizon). If P never falls faster than the idle power, a
server's energy while on is at least the sum over its tasks of [energy + P(end) − P(start)], less the rise of P over
that time. Letting each task and each server choose its cheapest option alone can only lower the total.
"""

import math

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.heuristics.dvfs.demand import earliest_starts
from wattbound.heuristics.dvfs.power import counted_off_watts
from wattbound.problems import dvfs


def potential_bound(instance: dvfs.Instance, ticks: Ints, potential: Floats, late_limit: float) -> float:
    """A lower bound in joules, valid for any potential at any rising ticks."""
    off_watts = counted_off_watts(instance)
    nodes = np.union1d(ticks, [0, instance.boot.ticks, instance.horizon])
    fall_limit = instance.idle_watts - off_watts * (nodes[:-1] < instance.horizon)
    potential = raised_to(np.interp(nodes, ticks, potential), fall_limit * np.diff(nodes))
    discount = off_watts * np.minimum(nodes, instance.horizon)

    on_time = cheapest_arcs(instance, nodes, potential - discount)[0]
    late = _cheapest_late(instance, nodes, potential)
    boot, shutdown = (t.ticks * (t.watts - off_watts) for t in (instance.boot, instance.shutdown))
    cold_until = int(np.searchsorted(nodes, instance.boot.ticks))
    warm, cold = (_cheapest_path(potential, boot, shutdown, cold_until, on) for on in (True, False))
    terms = [
        dvfs.least_total(on_time, late, late_limit),
        instance.initially_on * warm,
        (instance.servers - instance.initially_on) * cold,
        instance.servers * instance.horizon * off_watts,
    ]
    # Large potentials cancel, so allow for the rounding of every difference taken.
    size = np.abs(potential).max() + discount[-1]
    rounding = 1e-15 * size * (4 * len(on_time) + instance.servers * len(nodes))
    return instance.tick_s * (math.fsum(terms) - rounding)


def cheapest_arcs(instance: dvfs.Instance, nodes: Ints, potential: Floats) -> tuple[Floats, Ints, Ints]:
    """For each task, the least energy + P(end) − P(start) on time, and the start and level that give it."""
    tasks = dvfs.task_arrays(instance)
    end = max(int(nodes[-1]), int(tasks.deadline.max(initial=0))) + 1
    nodes, potential = np.append(nodes, end), np.append(potential, potential[-1])
    first = earliest_starts(instance)
    cost, start, level = np.full(len(first), np.inf), first.copy(), tasks.ticks.argmin(axis=1)
    _scan(nodes, potential, first, tasks.deadline, tasks.ticks, tasks.watt_ticks, cost, start, level)
    return cost, start, level


def _cheapest_late(instance: dvfs.Instance, nodes: Ints, potential: Floats) -> Floats:
    """A late task may run anywhere, but gains no more than the steepest and the deepest fall of the potential allow."""
    tasks = dvfs.task_arrays(instance)
    steepest = np.max(-np.diff(potential) / np.diff(nodes), initial=0)
    deepest = np.max(np.maximum.accumulate(potential) - potential)
    gain = np.minimum(steepest * tasks.ticks, deepest) + counted_off_watts(instance) * tasks.ticks
    return (tasks.watt_ticks - gain).min(axis=1)


@kernel
def raised_to(potential: Floats, most_fall: Floats) -> Floats:
    """The least potential above this one that falls no faster than allowed."""
    raised = potential.copy()
    for k in range(len(most_fall)):
        raised[k + 1] = max(raised[k + 1], raised[k] - most_fall[k])
    return raised


@leaf
def _cheapest_path(potential: Floats, boot: float, shutdown: float, cold_until: int, starts_on: bool) -> float:
    """One server's least cost, if it earns the rise of the potential while on. Transitions take no time here."""
    on, off = (0.0, shutdown) if starts_on else (np.inf, 0.0)
    for k in range(len(potential) - 1):
        if starts_on or k >= cold_until:
            on = min(on, off + boot)
        on -= potential[k + 1] - potential[k]
        off = min(off, on + shutdown)
    return off


@leaf
def _scan(
    nodes: Ints,
    potential: Floats,
    first: Ints,
    deadline: Ints,
    ticks: Ints,
    energy: Floats,
    best: Floats,
    best_start: Ints,
    best_level: Ints,
) -> None:
    """An arc's cost is linear until its start or its end meets a node, so only those starts need a look."""
    for task in range(len(first)):
        for level in range(ticks.shape[1]):
            length, start = ticks[task, level], first[task]
            last = deadline[task] - length
            if start > last:
                continue
            a = np.searchsorted(nodes, start, side="right") - 1
            b = np.searchsorted(nodes, start + length, side="right") - 1
            while True:
                cost = energy[task, level] + _at(nodes, potential, b, start + length) - _at(nodes, potential, a, start)
                if cost < best[task]:
                    best[task], best_start[task], best_level[task] = cost, start, level
                if start == last:
                    break
                start = min(last, nodes[a + 1], nodes[b + 1] - length)
                a += start == nodes[a + 1]
                b += start + length == nodes[b + 1]


@leaf
def _at(nodes: Ints, potential: Floats, cell: int, tick: int) -> float:
    share = (tick - nodes[cell]) / (nodes[cell + 1] - nodes[cell])
    return potential[cell] + share * (potential[cell + 1] - potential[cell])
