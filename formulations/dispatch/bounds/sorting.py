"""The exact oracle for jobs whose cycles are proportional to their bytes, as in the paper.

With the counts and a cap on delay fixed, it is best to take jobs from the largest down, each to the cheapest centre
that has room and keeps it under the cap: a centre that can take a job can take every smaller one.
"""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints, column, derived
from wattbound.problems import dispatch

_LOW_PART = 2**31
# While jobs are placed, a centre has `room` for so many more, and `opens` to those from this place in the order on.
_CENTER = fields("room", "opens")


def count_vectors(instance: dispatch.Fields) -> int:
    return math.comb(len(instance.jobs) + len(instance.centers) - 1, len(instance.centers) - 1)


@derived
def is_proportional(instance: dispatch.Fields) -> bool:
    jobs = instance.jobs
    return all(job.cycles * jobs[0].bytes == jobs[0].cycles * job.bytes for job in jobs)


def optimum(instance: dispatch.Fields) -> Ints:
    """An optimal centre for each job."""
    sizes = column(instance.jobs, "bytes")
    order = np.argsort(-sizes, kind="stable")
    seconds, joules = dispatch.alone(instance)
    high, low = (np.append(0, np.cumsum(part)) for part in np.divmod(sizes[order], _LOW_PART))
    data = _Sorted(sizes[order].astype(float), high, low, seconds[0] / sizes[0], joules[0] / sizes[0])
    centers = np.zeros(len(instance.centers), _CENTER)
    trial, counts = np.zeros((2, len(centers)), np.int64)
    placed = np.empty(len(sizes), np.int64)
    cap = _best_counts(data, instance.delay_weight, instance.energy_weight, centers, trial, counts, placed[:0])
    _fill(data, counts, cap, centers, placed)
    return placed[np.argsort(order)]


class _Sorted(NamedTuple):
    """Sizes from the largest down and their running sum, and each centre's delay and energy for a size of 1.

    The running sum is exact, in two integer parts: in floats, a difference of two would lose a small job.
    """

    size: Floats
    total_high: Ints
    total_low: Ints
    seconds: Floats
    joules: Floats


@leaf
def _best_counts(
    data: _Sorted, delay_weight: float, energy_weight: float, centers: Rows, counts: Ints, best: Ints, nowhere: Ints
) -> float:
    """Write the optimal counts into `best`, and return the cap on delay, in seconds, that goes with them.

    `centers` and `counts` are room to work in, by centre, and `nowhere` is empty.
    """
    jobs = len(data.size)
    least, best_cap = np.inf, np.inf
    # The first pass tries no caps. It finds a value against which the second can dismiss most counts at once.
    for capped in range(2):
        counts[:] = 0
        counts[0] = jobs
        more = True
        while more:
            lowest_delay = _lowest_delay(data, counts) if capped else np.inf
            cap = np.inf
            while True:
                delay, energy = _fill(data, counts, cap, centers, nowhere)
                if energy == np.inf:
                    break
                if delay_weight * delay + energy_weight * energy < least:
                    least = delay_weight * delay + energy_weight * energy
                    best_cap = cap
                    for center in range(len(counts)):
                        best[center] = counts[center]
                # A tighter cap can only add energy, so the delay must fall below this to be of any use.
                cap = min(delay, (least - energy_weight * energy) / max(delay_weight, 1e-300))
                if cap <= lowest_delay:
                    break
            more = _advance(counts)
    return best_cap


@inner
def _advance(counts: Ints) -> bool:
    """Step to the next counts with the same sum."""
    for center in range(len(counts) - 1):
        if counts[center]:
            rest = counts[center] - 1
            counts[center] = 0
            counts[0] = rest
            counts[center + 1] += 1
            return True
    return False


@inner
def _lowest_delay(data: _Sorted, counts: Ints) -> float:
    """The least delay for these counts, which comes of giving the smallest jobs to the slowest centres."""
    delay = 0.0
    for center in range(len(counts)):
        pace, faster = counts[center] * data.seconds[center], 0
        for other in range(len(counts)):
            faster += counts[other] * (counts[other] * data.seconds[other] < pace)
        if counts[center]:
            delay = max(delay, pace * data.size[faster])
    return delay


@leaf
def _fill(data: _Sorted, counts: Ints, cap: float, centers: Rows, placed: Ints) -> tuple[float, float]:
    """The delay in seconds and the least joules, with every delay below `cap`. Jobs go to one centre in runs.

    `placed` gets each job's centre, unless it is empty.
    """
    size = data.size
    for center in range(len(counts)):
        low, high = 0, len(size) if cap < np.inf else 0
        while low < high:
            middle = (low + high) >> 1
            if counts[center] * data.seconds[center] * size[middle] < cap:
                high = middle
            else:
                low = middle + 1
        centers[center].room = counts[center]
        centers[center].opens = low
    job = 0
    delay = 0.0
    energy = 0.0
    while job < len(size):
        best = -1
        price = np.inf
        until = len(size)
        for center in range(len(counts)):
            if centers[center].room and centers[center].opens > job:
                until = min(until, centers[center].opens)
            elif centers[center].room and counts[center] * data.joules[center] < price:
                best, price = center, counts[center] * data.joules[center]
        if best < 0:
            return np.inf, np.inf
        until = min(until, job + centers[best].room)
        delay = max(delay, counts[best] * data.seconds[best] * size[job])
        high = data.total_high[until] - data.total_high[job]
        low = data.total_low[until] - data.total_low[job]
        energy += price * (float(high) * _LOW_PART + low)
        centers[best].room -= until - job
        for index in range(job, min(until, len(placed))):
            placed[index] = best
        job = until
    return delay, energy
