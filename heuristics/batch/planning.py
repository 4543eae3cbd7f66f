"""The planner's kernels. Time is cut into slots from now on, and a job's length may be a fraction of a slot."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints

# Columns of a table of demands, which has a row for each partition that each job fits. RELEASE and DUE are the slots
# in which it is submitted and by which it must start. DRAW is its watts above off, as a share of a typical node's.
# It is expected to run for LENGTH, and room is BOOKED for longer. WEIGHT is the chance that it comes to this partition.
JOB, PARTITION, NODES, WATTS, DRAW, LENGTH, BOOKED, RELEASE, DUE, WEIGHT = range(10)
# The steps of one ascent, their pace, and the temperature of the soft minimum, as shares of the mean tariff.
_STEPS, _PACE, _SOFTNESS = 10, 0.003, 0.01


class Outlook(NamedTuple):
    """By slot: the tariff, as a share of its mean; and by partition, the `room` that running jobs leave, and its price.

    The last row of `room` is the watts that are left under the cap.
    """

    tariff: Floats
    room: Floats
    scarcity: Floats


@leaf
def _cost(sums: Floats, start: int, length: float) -> float:
    """The sum over a run. One that outlasts the slots goes on at their mean."""
    slots = len(sums) - 1
    if start + length >= slots:
        return sums[slots] - sums[start] + (start + length - slots) * sums[slots] / slots
    whole = int(start + length)
    return sums[whole] + (start + length - whole) * (sums[whole + 1] - sums[whole]) - sums[start]


@leaf
def _occupy(room: Floats, start: int, length: float, amount: float) -> None:
    for slot in range(start, min(int(np.ceil(start + length)), len(room))):
        room[slot] -= amount * min(start + length - slot, 1)


@kernel
def _running_sums(rates: Floats) -> Floats:
    sums = np.zeros((len(rates), rates.shape[1] + 1))
    for row in range(len(rates)):
        sums[row, 1:] = np.cumsum(rates[row])
    return sums


@kernel
def room_left(limits: Floats, running: Floats, slots: int) -> Floats:
    room = np.empty((len(limits), slots))
    for row in range(len(limits)):
        room[row] = limits[row]
    for job in running:
        _occupy(room[int(job[PARTITION])], 0, job[LENGTH], job[NODES])
        _occupy(room[-1], 0, job[LENGTH], job[WATTS])
    return room


@kernel
def ascend(outlook: Outlook, demands: Floats, sizes: Floats, haste: float) -> None:
    """Move the scarcity by gradient steps on the bound's dual, in which each job picks its start by a soft minimum."""
    slots, scarcity = len(outlook.tariff), outlook.scarcity
    tariff, share = _running_sums(outlook.tariff.reshape(1, -1))[0], np.empty(slots)
    for _ in range(_STEPS):
        sums, change = _running_sums(scarcity), np.zeros((len(scarcity), slots + 2))
        for job in demands:
            partition, length, first = int(job[PARTITION]), job[LENGTH], int(job[RELEASE])
            stop = min(max(int(job[DUE]), first) + 1, slots)
            for start in range(first, stop):
                share[start] = (
                    job[DRAW] * _cost(tariff, start, length) + _cost(sums[partition], start, length)
                ) / length + haste * start
            least, total = share[first:stop].min(), 0.0
            for start in range(first, stop):
                share[start] = np.exp((least - share[start]) / _SOFTNESS)
                total += share[start]
            for start in range(first, stop):
                amount, end = job[WEIGHT] * job[NODES] * share[start] / total, min(start + length, slots)
                change[partition, start] += amount
                change[partition, int(end)] -= amount * (1 - end % 1)
                change[partition, int(end) + 1] -= amount * (end % 1)
        for partition in range(len(scarcity)):
            excess = (np.cumsum(change[partition])[:slots] - outlook.room[partition]) / sizes[partition]
            scarcity[partition] = np.maximum(scarcity[partition] + _PACE * np.minimum(excess, 1), 0)


@kernel
def plan(outlook: Outlook, demands: Floats, free: Floats, haste: float, eagerness: float, reservations: int) -> Ints:
    """Give each job in turn its cheapest slot with room: by its due slot, or else the first. Returns the rows for now.

    `free` is what is free now for certain, in the rows of `room`.
    """
    room, slots = outlook.room, len(outlook.tariff)
    tariff, sums = _running_sums(outlook.tariff.reshape(1, -1))[0], _running_sums(outlook.scarcity)
    now, count, row = np.empty(len(demands), np.int64), 0, 0
    while row < len(demands):
        best, best_start, least, job = -1, slots, np.inf, demands[row, JOB]
        while row < len(demands) and demands[row, JOB] == job:
            own, partition = demands[row], int(demands[row, PARTITION])
            length, clear = own[BOOKED], 0
            for start in range(slots):
                if start > max(own[DUE], 0) and best >= 0 and best_start <= start:
                    break
                # The slots from `start` to just before `clear` are known to have room.
                clear = max(clear, start)
                while clear < min(start + length, slots) and _has_room(
                    room, partition, clear, own, start + length - clear
                ):
                    clear += 1
                if clear < min(start + length, slots) or (
                    start == 0 and (own[NODES] > free[partition] or own[WATTS] > free[-1])
                ):
                    continue
                cost = (
                    own[DRAW] * _cost(tariff, start, own[LENGTH]) + _cost(sums[partition], start, own[LENGTH])
                ) / own[LENGTH]
                cost += haste * start - eagerness * (start == 0) + 1e6 * max(start - max(own[DUE], 0), 0)
                if cost < least:
                    best, best_start, least = row, start, cost
            row += 1
        if best >= 0 and (best_start == 0 or reservations > 0):
            reservations -= best_start > 0
            own, partition = demands[best], int(demands[best, PARTITION])
            _occupy(room[partition], best_start, own[BOOKED], own[NODES])
            _occupy(room[-1], best_start, own[BOOKED], own[WATTS])
            if best_start == 0:
                free[partition] -= own[NODES]
                free[-1] -= own[WATTS]
                now[count], count = best, count + 1
    return now[:count]


@leaf
def _has_room(room: Floats, partition: int, slot: int, job: Floats, remaining: float) -> bool:
    share = min(remaining, 1) * (1 - 1e-9)
    return job[NODES] * share <= room[partition, slot] and job[WATTS] * share <= room[-1, slot]
