"""A job's arcs, which are its modes at each start, and the kernels that price them.

All prices are constant within the cells of a grid. So an arc's cost is linear in its start until its start or its end
meets a node of the grid, or its end meets the deadline, and only those starts need a look.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattbound.core.cells import cell_of
from wattbound.core.kernel import leaf
from wattbound.core.schema import Floats, Ints


class Curves(NamedTuple):
    """Price curves on one grid. By curve and node: the `rates` per tick from there on, and the `sums` up to there."""

    ticks: Ints
    rates: Floats
    sums: Floats

    @classmethod
    def of(cls, ticks: Ints, rates: Floats) -> "Curves":
        sums = np.zeros_like(rates)
        np.cumsum(rates[:, :-1] * np.diff(ticks), axis=1, out=sums[:, 1:])
        return cls(ticks, rates, sums)


class Windows(NamedTuple):
    """Job j has the modes `first_mode[j]` to `first_mode[j + 1]`. A mode may start from `earliest` to `latest`, and is
    late if it starts after `due`. Mode m pays `weight[m, k]` times the curve numbered `curve[m, k]`, for each k.
    """

    first_mode: Ints
    ticks: Ints
    earliest: Ints
    due: Ints
    latest: Ints
    curve: Ints
    weight: Floats

    def of_jobs(self, jobs: Ints, factor: Floats) -> "Windows":
        """Some jobs, each with its weights multiplied by a factor."""
        counts = np.diff(self.first_mode)[jobs]
        first = np.append(0, np.cumsum(counts))
        modes = np.arange(first[-1]) + np.repeat(self.first_mode[jobs] - first[:-1], counts)
        chosen = Windows(first, *(part[modes] for part in self[1:]))
        return chosen._replace(weight=chosen.weight * np.repeat(factor, counts)[:, None])


class Arcs(NamedTuple):
    """The arcs of mode m are `offsets[m]` to `offsets[m + 1]`.

    `cells` has the cell of an arc's start and of its end, and `into` the ticks by which they lie inside those cells.
    """

    offsets: Ints
    cells: NDArray[np.int32]
    into: Floats
    late: Floats
    cost: Floats


@leaf
def scan(curves: Curves, jobs: Windows, service_price: float, ceiling: Floats, least: Floats, arcs: Arcs) -> int:
    """Put each job's least cost in `least`, and list its arcs that cost less than its `ceiling`.

    Returns how many those are. Any past the room in `arcs` are only counted.
    """
    nodes = curves.ticks
    last = len(nodes) - 1
    count = 0
    for job in range(len(least)):
        least[job] = np.inf
        for mode in range(jobs.first_mode[job], jobs.first_mode[job + 1]):
            arcs.offsets[mode] = count
            length, due = jobs.ticks[mode], jobs.due[mode]
            start = jobs.earliest[mode]
            # From the last node on, nothing changes but the lateness.
            latest = min(jobs.latest[mode], max(start, nodes[last]))
            start_cell = cell_of(nodes, start)
            end_cell = cell_of(nodes, start + length)
            while start <= latest:
                late = max(start - due, 0)
                cost = service_price * late
                if cost > max(least[job], ceiling[job]):
                    break
                into_start = start - nodes[start_cell]
                into_end = start + length - nodes[end_cell]
                for term in range(jobs.curve.shape[1]):
                    curve = jobs.curve[mode, term]
                    to_end = curves.sums[curve, end_cell] + curves.rates[curve, end_cell] * into_end
                    to_start = curves.sums[curve, start_cell] + curves.rates[curve, start_cell] * into_start
                    cost += jobs.weight[mode, term] * (to_end - to_start)
                least[job] = min(least[job], cost)
                if cost < ceiling[job]:
                    if count < len(arcs.cost):
                        arcs.cells[count, 0] = start_cell
                        arcs.cells[count, 1] = end_cell
                        arcs.into[count, 0] = into_start
                        arcs.into[count, 1] = into_end
                        arcs.late[count], arcs.cost[count] = late, cost
                    count += 1
                if start == latest:
                    break
                start = min(due if start < due else latest, latest, nodes[start_cell + 1])
                if end_cell < last:
                    start = min(start, nodes[end_cell + 1] - length)
                if start == nodes[start_cell + 1]:
                    start_cell += 1
                if end_cell < last and start + length == nodes[end_cell + 1]:
                    end_cell += 1
    arcs.offsets[len(jobs.ticks)] = count
    return count


def room_for(arcs: int, modes: int) -> Arcs:
    return Arcs(np.zeros(modes + 1, np.int64), np.empty((arcs, 2), np.int32), np.empty((arcs, 2)), *np.empty((2, arcs)))


def cheapest(curves: Curves, jobs: Windows, service_price: float) -> Floats:
    """Each job's least cost. It is infinite if the job has no arc."""
    least = np.empty(len(jobs.first_mode) - 1)
    scan(curves, jobs, service_price, np.full(len(least), -np.inf), least, room_for(0, len(jobs.ticks)))
    return least
