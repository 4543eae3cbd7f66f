"""The kernel of the dual ascent: each job's soft minimum over its listed arcs, and the gradient of their sum."""

import numpy as np

from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Floats
from wattbound.formulations.batch.bounds.arcs import Arcs, Windows

# An arc that is this many temperatures above its job's cheapest gets no share.
NEGLIGIBLE = 16


@leaf
def soft_total(
    jobs: Windows, arcs: Arcs, moved: Floats, service_moved: float, temperature: Floats, share: Floats, flow: Floats
) -> tuple[float, float]:
    """The sum of the soft minima, and the lateness that they expect.

    Since the arcs were listed, curve k's running sums have `moved[k]`, and so has the price of service. Only curves
    that can move are among the jobs' terms, and `arcs.into` is in shares of a cell. `flow` gets the gradient in those
    sums.
    """
    total = lateness = 0.0
    flow[:] = 0
    for job in range(len(temperature)):
        first = arcs.offsets[jobs.first_mode[job]]
        stop = arcs.offsets[jobs.first_mode[job + 1]]
        for arc in range(first, stop):
            share[arc] = arcs.cost[arc] + service_moved * arcs.late[arc]
        for mode in range(jobs.first_mode[job], jobs.first_mode[job + 1]):
            for term in range(jobs.curve.shape[1]):
                _add_costs(arcs, mode, moved[jobs.curve[mode, term]], jobs.weight[mode, term], share)
        least, mass = np.inf, 0.0
        for arc in range(first, stop):
            least = min(least, share[arc])
        coldness = 1 / temperature[job]
        for arc in range(first, stop):
            above = (share[arc] - least) * coldness
            share[arc] = np.exp(-above) if above < NEGLIGIBLE else 0.0
            mass += share[arc]
        total += least - temperature[job] * np.log(mass)
        for arc in range(first, stop):
            lateness += share[arc] * arcs.late[arc] / mass
        for mode in range(jobs.first_mode[job], jobs.first_mode[job + 1]):
            for term in range(jobs.curve.shape[1]):
                _add_flow(arcs, mode, share, jobs.weight[mode, term] / mass, flow[jobs.curve[mode, term]])
    return total, lateness


@inner
def _add_costs(arcs: Arcs, mode: int, sums: Floats, weight: float, cost: Floats) -> None:
    one = np.uint32(1)
    for arc in range(arcs.offsets[mode], arcs.offsets[mode + 1]):
        # Unsigned indices spare the check for a negative one.
        a = np.uint32(arcs.cells[arc, 0])
        b = np.uint32(arcs.cells[arc, 1])
        to_start = sums[a] + arcs.into[arc, 0] * (sums[a + one] - sums[a])
        cost[arc] += weight * (sums[b] + arcs.into[arc, 1] * (sums[b + one] - sums[b]) - to_start)


@inner
def _add_flow(arcs: Arcs, mode: int, share: Floats, weight: float, flow: Floats) -> None:
    one = np.uint32(1)
    for arc in range(arcs.offsets[mode], arcs.offsets[mode + 1]):
        if share[arc] > 0:
            a = np.uint32(arcs.cells[arc, 0])
            b = np.uint32(arcs.cells[arc, 1])
            amount = weight * share[arc]
            flow[a] -= amount - amount * arcs.into[arc, 0]
            flow[a + one] -= amount * arcs.into[arc, 0]
            flow[b] += amount - amount * arcs.into[arc, 1]
            flow[b + one] += amount * arcs.into[arc, 1]
