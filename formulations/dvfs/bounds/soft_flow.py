"""Kernels of the dual ascent: list the arcs that matter, send a soft flow along them, and project the potential."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Row, Rows, fields, inner, kernel, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.cells import cell_of

# The grid cells of an arc's start and end, and the shares of those cells that lie before them. Its `energy` is in
# watt-ticks above its task's ceiling, which keeps it small enough for single precision.
ARC = fields(start_cell=np.uint32, end_cell=np.uint32, start_part=np.float32, end_part=np.float32, energy=np.float32)
_NEGLIGIBLE_FLOW = 1e-7


class Windows(NamedTuple):
    """Each task's first start and deadline, and its ticks and watt-ticks at each level.

    It pays `late_price` for each tick by which it ends after `due`.
    """

    first: Ints
    deadline: Ints
    ticks: Ints
    energy: Floats
    due: Ints
    late_price: float


class Arcs(NamedTuple):
    """The arcs of task j are `listed` from `offsets[j]` to `offsets[j + 1]`. `flow` is the share of it on each."""

    offsets: Ints
    listed: Rows
    flow: Floats


@leaf
def count_arcs(nodes: Ints, tasks: Windows) -> int:
    """At least as many arcs as `list_arcs` can find on a grid with nodes at these rising ticks."""
    total = 0
    for task in range(len(tasks.first)):
        first = tasks.first[task]
        deadline = tasks.deadline[task]
        for level in range(tasks.ticks.shape[1]):
            length = tasks.ticks[task, level]
            slack = deadline - length - first
            if slack >= 0:
                starts = cell_of(nodes, first + slack - 1) - cell_of(nodes, first - 1)
                ends = cell_of(nodes, deadline - 1) - cell_of(nodes, first + length - 1)
                total += min(slack + 1, starts + ends + 3)
    return total


@leaf
def list_arcs(nodes: Ints, potential: Floats, tasks: Windows, ceiling: Floats, arcs: Arcs) -> None:
    """List each task's arcs that start or end at a node, and cost at most its `ceiling` under the potential.

    The potential is by node and the ceiling by task, both in watt-ticks.
    """
    count = 0
    for task in range(len(ceiling)):
        arcs.offsets[task] = count
        for level in range(tasks.ticks.shape[1]):
            length = tasks.ticks[task, level]
            start = tasks.first[task]
            last = tasks.deadline[task] - length
            due = tasks.due[task] - length
            a = cell_of(nodes, start)
            b = cell_of(nodes, start + length)
            while start <= last:
                arc = arcs.listed[count]
                arc.start_cell = a
                arc.end_cell = b
                arc.start_part = (start - nodes[a]) / (nodes[a + 1] - nodes[a])
                arc.end_part = (start + length - nodes[b]) / (nodes[b + 1] - nodes[b])
                arc.energy = tasks.energy[task, level] + tasks.late_price * max(start - due, 0) - ceiling[task]
                if _cost(potential, arc) <= 0:
                    count += 1
                start = max(start + 1, min(due if start < due else last, nodes[a + 1], nodes[b + 1] - length))
                if start == nodes[a + 1]:
                    a += 1
                if start + length == nodes[b + 1]:
                    b += 1
    arcs.offsets[len(ceiling)] = count


@inner
def _cost(potential: Floats, arc: Row) -> float:
    # Unsigned indices spare the check for a negative one.
    a, b = arc.start_cell, arc.end_cell
    start = potential[a] + arc.start_part * (potential[a + np.uint32(1)] - potential[a])
    end = potential[b] + arc.end_part * (potential[b + np.uint32(1)] - potential[b])
    return arc.energy + end - start


@leaf
def share_out(potential: Floats, arcs: Arcs, temperature: float, least: Floats) -> None:
    """Share each task among its arcs by a soft minimum, and note its cheapest cost in `least`. All is in watt-ticks."""
    flow = arcs.flow
    for task in range(len(least)):
        choices = range(arcs.offsets[task], arcs.offsets[task + 1])
        cheapest = np.inf
        for arc in choices:
            flow[arc] = _cost(potential, arcs.listed[arc])
            cheapest = min(cheapest, flow[arc])
        least[task] = cheapest
        total = 0.0
        for arc in choices:
            # (1 − x/8)^8 stands in for exp(−x), at a fraction of its cost.
            weight = max(0.0, 1 - (flow[arc] - cheapest) * (0.125 / temperature))
            weight *= weight
            weight *= weight
            flow[arc] = weight * weight
            total += flow[arc]
        for arc in choices:
            flow[arc] *= 1 / total


@leaf
def add_up(arcs: Arcs, on_time: Floats, starting: Floats, ending: Floats) -> None:
    """Write the flow that starts and ends at each node, given the share of each task that is on time.

    An end between two nodes is split between them.
    """
    starting[:] = 0
    ending[:] = 0
    for task in range(len(on_time)):
        for index in range(arcs.offsets[task], arcs.offsets[task + 1]):
            amount = arcs.flow[index] * on_time[task]
            if amount > _NEGLIGIBLE_FLOW:
                arc = arcs.listed[index]
                _split(starting, arc.start_cell, amount, arc.start_part)
                _split(ending, arc.end_cell, amount, arc.end_part)


@inner
def _split(totals: Floats, cell: np.uint32, amount: float, part: float) -> None:
    totals[cell] += amount - amount * part
    totals[cell + np.uint32(1)] += amount * part


@kernel
def project(target: Floats, weight: Floats, fall: Floats, lowest: float, highest: float) -> Floats:
    """The nearest potential in [lowest, highest] for which potential + `fall` never decreases. Each array is by node.

    This is weighted isotonic regression, by pooling adjacent violators.
    """
    size = len(target)
    begin = np.empty(size + 1, np.int64)
    mass = np.empty(size)
    moment = np.empty(size)
    value = np.empty(size)
    top = -1
    for k in range(size):
        top += 1
        begin[top] = k
        mass[top] = weight[k]
        moment[top] = weight[k] * target[k]
        value[top] = min(max(target[k], lowest), highest)
        # A block falls at the full rate from the value at its first node.
        while top > 0:
            drop = fall[begin[top]] - fall[begin[top - 1]]
            if value[top] >= value[top - 1] - drop:
                break
            top -= 1
            moment[top] += moment[top + 1] + mass[top + 1] * drop
            mass[top] += mass[top + 1]
            value[top] = min(max(moment[top] / mass[top], lowest + fall[k] - fall[begin[top]]), highest)
    begin[top + 1] = size
    result = np.empty(size)
    for block in range(top + 1):
        for k in range(begin[block], begin[block + 1]):
            result[k] = value[block] - (fall[k] - fall[begin[block]])
    return result
