"""Kernels of the dual ascent: list the arcs that matter, send a soft flow along them, and project the potential."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints

# Columns of `Arcs.cells` and `Arcs.parts`.
START, END, ENERGY = range(3)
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
    """The arcs of task j are `offsets[j]` to `offsets[j + 1]`.

    `cells` holds the grid cells of an arc's start and end. `parts` holds how far into those cells they lie, and the
    arc's energy less its task's ceiling, which keeps it small enough for single precision.
    """

    offsets: Ints
    cells: NDArray[np.int32]
    parts: NDArray[np.float32]
    flow: Floats


@kernel
def count_arcs(nodes: Ints, tasks: Windows) -> int:
    """At least as many arcs as `list_arcs` can find."""
    total = 0
    for task in range(len(tasks.first)):
        first, deadline = tasks.first[task], tasks.deadline[task]
        for length in tasks.ticks[task]:
            slack = deadline - length - first
            if slack >= 0:
                starts = np.searchsorted(nodes, first + slack) - np.searchsorted(nodes, first)
                ends = np.searchsorted(nodes, deadline) - np.searchsorted(nodes, first + length)
                total += min(slack + 1, starts + ends + 3)
    return total


@leaf
def list_arcs(nodes: Ints, potential: Floats, tasks: Windows, ceiling: Floats, arcs: Arcs) -> None:
    """List each task's arcs that start or end at a node, and cost at most its `ceiling` under the potential."""
    count, cells, parts = 0, arcs.cells, arcs.parts
    for task in range(len(ceiling)):
        arcs.offsets[task] = count
        for level in range(tasks.ticks.shape[1]):
            length, start = tasks.ticks[task, level], tasks.first[task]
            last, due = tasks.deadline[task] - length, tasks.due[task] - length
            a = np.searchsorted(nodes, start, side="right") - 1
            b = np.searchsorted(nodes, start + length, side="right") - 1
            while start <= last:
                cells[count, START], cells[count, END] = a, b
                parts[count, START] = (start - nodes[a]) / (nodes[a + 1] - nodes[a])
                parts[count, END] = (start + length - nodes[b]) / (nodes[b + 1] - nodes[b])
                parts[count, ENERGY] = (
                    tasks.energy[task, level] + tasks.late_price * max(start - due, 0) - ceiling[task]
                )
                if _cost(potential, arcs, count) <= 0:
                    count += 1
                start = max(start + 1, min(due if start < due else last, nodes[a + 1], nodes[b + 1] - length))
                if start == nodes[a + 1]:
                    a += 1
                if start + length == nodes[b + 1]:
                    b += 1
    arcs.offsets[len(ceiling)] = count


@leaf
def _cost(potential: Floats, arcs: Arcs, arc: int) -> float:
    # Unsigned indices spare the check for a negative one.
    a, b = np.uint32(arcs.cells[arc, START]), np.uint32(arcs.cells[arc, END])
    start = potential[a] + arcs.parts[arc, START] * (potential[a + np.uint32(1)] - potential[a])
    end = potential[b] + arcs.parts[arc, END] * (potential[b + np.uint32(1)] - potential[b])
    return arcs.parts[arc, ENERGY] + end - start


@leaf
def share_out(potential: Floats, arcs: Arcs, temperature: float, least: Floats) -> None:
    """Share each task among its arcs by a soft minimum, and note its cheapest cost in `least`."""
    flow = arcs.flow
    for task in range(len(least)):
        own = range(arcs.offsets[task], arcs.offsets[task + 1])
        cheapest = np.inf
        for arc in own:
            flow[arc] = _cost(potential, arcs, arc)
            cheapest = min(cheapest, flow[arc])
        least[task] = cheapest
        total = 0.0
        for arc in own:
            # (1 − x/8)^8 stands in for exp(−x), at a fraction of its cost.
            weight = max(0.0, 1 - (flow[arc] - cheapest) * (0.125 / temperature))
            weight *= weight
            weight *= weight
            flow[arc] = weight * weight
            total += flow[arc]
        for arc in own:
            flow[arc] *= 1 / total


@leaf
def add_up(arcs: Arcs, on_time: Floats, starting: Floats, ending: Floats) -> None:
    """The flow that starts and ends at each node. An end between two nodes is split between them."""
    starting[:], ending[:] = 0, 0
    for task in range(len(on_time)):
        for arc in range(arcs.offsets[task], arcs.offsets[task + 1]):
            amount = arcs.flow[arc] * on_time[task]
            if amount > _NEGLIGIBLE_FLOW:
                _split(starting, arcs.cells[arc, START], amount, arcs.parts[arc, START])
                _split(ending, arcs.cells[arc, END], amount, arcs.parts[arc, END])


@leaf
def _split(totals: Floats, cell: int, amount: float, part: float) -> None:
    totals[np.uint32(cell)] += amount - amount * part
    totals[np.uint32(cell) + np.uint32(1)] += amount * part


@kernel
def project(target: Floats, weight: Floats, fall: Floats, lowest: float, highest: float) -> Floats:
    """The nearest potential in [lowest, highest] for which potential + `fall` never decreases.

    This is weighted isotonic regression, by pooling adjacent violators.
    """
    size = len(target)
    begin = np.empty(size + 1, np.int64)
    mass, moment, value = np.empty(size), np.empty(size), np.empty(size)
    top = -1
    for k in range(size):
        top += 1
        begin[top], mass[top], moment[top] = k, weight[k], weight[k] * target[k]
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
