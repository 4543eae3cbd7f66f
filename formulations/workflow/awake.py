"""A lower bound on the ticks for which hosts are awake.

Give each task a price per tick. Every solution then has at least Σ price × ticks, plus for each moment the least of
[hosts awake − the prices of the tasks that run], over all that could run then. Any prices give a valid bound.
"""

from collections.abc import Callable, Iterator

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.workflow.moments import Moments
from wattbound.heuristics.workflow.graph import graph
from wattbound.problems import workflow


def host_ticks(instance: workflow.Instance, kinds: Moments, steps: int, clock: Callable[[], float]) -> Iterator[float]:
    """Bounds, from steps of falling size that each task scales to its own slopes (Adam)."""
    g, cores = graph(instance), instance.host.cores
    width = g.instances * g.cores
    price, mean, square = width / cores, np.zeros(len(width)), np.zeros(len(width))
    best = -np.inf
    for step in range(steps):
        value, served = _cheapest(kinds, np.argsort(-price / width), price, width, cores, instance.network.hosts)
        best = max(best, value + price @ g.ticks - 1e-13 * np.abs(price) @ (g.ticks + served))
        done = max(step / steps, clock())
        if step % 100 == 0 or done >= 1 or best == np.inf:
            yield best
            if done >= 1 or best == np.inf:
                return
        slope = g.ticks - served
        mean, square = 0.9 * mean + 0.1 * slope, np.maximum(0.99 * square + 0.01 * slope**2, 1e-12)
        price = price + 0.03 * 3e-4**done * np.sqrt(width / cores) * mean / np.sqrt(square / (1 - 0.99 ** (step + 1)))
    yield best


@kernel
def _cheapest(kinds: Moments, order: Ints, price: Floats, width: Ints, cores: int, hosts: int) -> tuple[float, Floats]:
    """The total over all moments, and the ticks for which each task runs in them. Cores may be shared in fractions."""
    count = len(kinds.least_hosts)
    used, worth = np.zeros(count, np.int64), np.zeros(count)
    for task in range(len(price)):
        for entry in range(kinds.first_entry[task], kinds.first_entry[task + 1]):
            used[kinds.kind[entry]] += kinds.forced[entry] * width[task]
            worth[kinds.kind[entry]] += kinds.forced[entry] * price[task]
    awake = np.maximum(kinds.least_hosts, (used + cores - 1) // cores)
    best, best_awake = np.full(count, np.inf), np.zeros(count, np.int64)
    taken, offset = np.zeros(len(kinds.slot), np.bool_), np.full(len(kinds.slot), -1)
    # Take tasks by falling price per core, and note the balance whenever a host is full.
    for task in order:
        for entry in range(kinds.first_entry[task], kinds.first_entry[task + 1]):
            k = kinds.kind[entry]
            if price[task] <= 0 or kinds.forced[entry] or awake[k] > hosts or taken[kinds.slot[entry]]:
                continue
            taken[kinds.slot[entry]], offset[entry] = True, used[k]
            while awake[k] <= hosts and used[k] + width[task] >= awake[k] * cores:
                balance = awake[k] - worth[k] - price[task] * (awake[k] * cores - used[k]) / width[task]
                if balance < best[k]:
                    best[k], best_awake[k] = balance, awake[k]
                awake[k] += 1
            used[k] += width[task]
            worth[k] += price[task]

    total, length = 0.0, np.zeros(count)
    for interval in range(len(kinds.length)):
        least, choice = np.inf, -1
        for k in range(kinds.first_kind[interval], kinds.first_kind[interval + 1]):
            if awake[k] <= hosts and awake[k] - worth[k] < best[k]:
                best[k], best_awake[k] = awake[k] - worth[k], awake[k]
            if best[k] < least:
                least, choice = best[k], k
        total += least * kinds.length[interval]
        if choice >= 0:
            length[choice] = kinds.length[interval]
    served = np.zeros(len(price))
    for task in range(len(price)):
        for entry in range(kinds.first_entry[task], kinds.first_entry[task + 1]):
            k = kinds.kind[entry]
            if kinds.forced[entry]:
                served[task] += length[k]
            elif offset[entry] >= 0 and length[k] > 0:
                served[task] += length[k] * min(max((best_awake[k] * cores - offset[entry]) / width[task], 0), 1)
    return total, served
