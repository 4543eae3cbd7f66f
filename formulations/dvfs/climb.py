"""Kernels of the smoothed ascent: list the arcs that matter, send soft flow along them, and project the potential."""

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints


@kernel
def count_arcs(nodes: Ints, first: Ints, deadline: Ints, ticks: Ints) -> int:
    """At least as many arcs as `list_arcs` can find."""
    total = 0
    for task in range(len(first)):
        for length in ticks[task]:
            slack = deadline[task] - length - first[task]
            if slack >= 0:
                starts = np.searchsorted(nodes, first[task] + slack) - np.searchsorted(nodes, first[task])
                ends = np.searchsorted(nodes, deadline[task]) - np.searchsorted(nodes, first[task] + length)
                total += min(slack + 1, starts + ends + 2)
    return total


@leaf
def list_arcs(
    nodes: Ints,
    potential: Floats,
    first: Ints,
    deadline: Ints,
    ticks: Ints,
    energy: Floats,
    ceiling: Floats,
    offsets: Ints,
    cells: Ints,
    parts: Floats,
) -> None:
    """List each task's arcs that cost at most its `ceiling` under the potential, from `offsets[task]` on.

    A row of `cells` holds the cells of an arc's start and end; one of `parts` holds how far into them it lies, and its
    energy above the ceiling.
    """
    count = 0
    for task in range(len(first)):
        offsets[task] = count
        for level in range(ticks.shape[1]):
            length, start = ticks[task, level], first[task]
            last = deadline[task] - length
            a = np.searchsorted(nodes, start, side="right") - 1
            b = np.searchsorted(nodes, start + length, side="right") - 1
            while start <= last:
                cells[count, 0], cells[count, 1] = a, b
                parts[count, 0] = (start - nodes[a]) / (nodes[a + 1] - nodes[a])
                parts[count, 1] = (start + length - nodes[b]) / (nodes[b + 1] - nodes[b])
                parts[count, 2] = energy[task, level] - ceiling[task]
                count += _cost(potential, cells, parts, count) <= 0
                start = max(start + 1, min(last, nodes[a + 1], nodes[b + 1] - length))
                a += start == nodes[a + 1]
                b += start + length == nodes[b + 1]
    offsets[len(first)] = count


@leaf
def _cost(potential: Floats, cells: Ints, parts: Floats, arc: int) -> float:
    a, b = np.uint32(cells[arc, 0]), np.uint32(cells[arc, 1])
    start = potential[a] + parts[arc, 0] * (potential[a + np.uint32(1)] - potential[a])
    end = potential[b] + parts[arc, 1] * (potential[b + np.uint32(1)] - potential[b])
    return parts[arc, 2] + end - start


@leaf
def soften(
    potential: Floats, offsets: Ints, cells: Ints, parts: Floats, temperature: float, flow: Floats, least: Floats
) -> None:
    """Share each task among its arcs by a soft minimum, and note its cheapest cost."""
    for task in range(len(least)):
        cheapest = np.inf
        for arc in range(offsets[task], offsets[task + 1]):
            flow[arc] = _cost(potential, cells, parts, arc)
            cheapest = min(cheapest, flow[arc])
        least[task] = cheapest
        total = 0.0
        for arc in range(offsets[task], offsets[task + 1]):
            # (1 − x/8)^8 stands in for exp(−x), at a fraction of its cost.
            weight = max(0.0, 1 - (flow[arc] - cheapest) * (0.125 / temperature))
            weight *= weight
            weight *= weight
            flow[arc] = weight * weight
            total += flow[arc]
        for arc in range(offsets[task], offsets[task + 1]):
            flow[arc] *= 1 / total


@leaf
def send(offsets: Ints, cells: Ints, parts: Floats, flow: Floats, on_time: Floats, ends: Floats) -> None:
    """Add up the flow that starts (row 0 of `ends`) and finishes (row 1) at each node."""
    ends[:] = 0
    for task in range(len(on_time)):
        for arc in range(offsets[task], offsets[task + 1]):
            amount = flow[arc] * on_time[task]
            if amount > 1e-7:
                for side in range(2):
                    cell, share = np.uint32(cells[arc, side]), amount * parts[arc, side]
                    ends[side, cell] += amount - share
                    ends[side, cell + np.uint32(1)] += share


@kernel
def project(target: Floats, weight: Floats, fall: Floats, lowest: float, highest: float) -> Floats:
    """The nearest potential in [lowest, highest] for which potential + `fall` never decreases, by pooling."""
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
