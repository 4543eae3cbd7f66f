"""The cheapest spell that ends with each task, when every task pays a price for being run.

A label is a partial spell: its cost, and the range of ticks in which it can end at that cost; ending later costs idle
power. It remembers those of its tasks that its last task lists as neighbours, and does not run them again. Forgetting
the others only admits more spells, so the result is never too high.
"""

import heapq
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints

MAX_LABELS = 150_000
MAX_COMPARISONS = 4_000_000
# Columns of `labels`. RIVAL links the live labels of one task; MEMORY has a bit for each of its neighbours.
TASK, LEVEL, EARLIEST, LATEST, MEMORY, PARENT, RIVAL, DEAD = range(8)


class Group(NamedTuple):
    """Tasks that may share spells. Each task's first neighbour is itself, and -1 pads the rest.

    A label is dropped for one that costs up to `tolerance` more, so each task of a spell can add that much error.
    """

    first: Ints
    deadline: Ints
    ticks: Ints
    energy: Floats
    latest_start: Ints
    neighbours: Ints
    idle: float
    switch: float
    tolerance: float


class _Pool(NamedTuple):
    """`counts` holds the labels made and the comparisons made."""

    labels: Ints
    cost: Floats
    head: Ints
    counts: Ints


@kernel
def cheapest_spells(group: Group, prices: Floats, labels: Ints, cost: Floats) -> tuple[bool, Ints]:
    """Whether the search finished within its limits, and each task's cheapest label, or -1 if it cannot be on time."""
    count = len(prices)
    pool = _Pool(labels, cost, np.full(count, -1), np.zeros(2, np.int64))
    if count * group.ticks.shape[1] >= len(cost):
        return False, pool.head
    for task in range(count):
        _extend(group, prices, pool, -1, task, group.first[task], group.deadline[task], group.switch, 1)
    waiting, queued = [(0, 0)][:0], 0
    while pool.counts[0] + count * group.ticks.shape[1] < len(cost) and pool.counts[1] < MAX_COMPARISONS:
        for label in range(queued, pool.counts[0]):
            heapq.heappush(waiting, (labels[label, EARLIEST], label))
        queued = pool.counts[0]
        if not waiting:
            return True, _best(pool)
        label = heapq.heappop(waiting)[1]
        if not labels[label, DEAD]:
            _extend_to_all(group, prices, pool, label)
    return False, pool.head


@leaf
def _extend_to_all(group: Group, prices: Floats, pool: _Pool, label: int) -> None:
    earliest, latest, memory = pool.labels[label, EARLIEST], pool.labels[label, LATEST], pool.labels[label, MEMORY]
    known = group.neighbours[pool.labels[label, TASK]]
    for task in range(len(prices)):
        cost = pool.cost[label] + group.idle * max(group.first[task] - latest, 0)
        # Tasks are in order of their first start. From here on, a new spell is no dearer than going on with this one.
        if cost >= group.switch:
            return
        if group.latest_start[task] < earliest:
            continue
        carried = 1
        for bit in range(len(known)):
            if memory >> bit & 1:
                for place in range(len(known)):
                    if group.neighbours[task, place] == known[bit]:
                        carried = -1 if place == 0 or carried < 0 else carried | 1 << place
        if carried > 0:
            _extend(group, prices, pool, label, task, earliest, latest, cost, carried)


@leaf
def _extend(
    group: Group,
    prices: Floats,
    pool: _Pool,
    parent: int,
    task: int,
    earliest: int,
    latest: int,
    cost: float,
    memory: int,
) -> None:
    for level in range(group.ticks.shape[1]):
        end = max(earliest, group.first[task]) + group.ticks[task, level]
        if end <= group.deadline[task]:
            last_end = min(max(latest, group.first[task]) + group.ticks[task, level], group.deadline[task])
            kept = memory
            for bit in range(group.neighbours.shape[1]):
                if memory >> bit & 1 and group.latest_start[group.neighbours[task, bit]] < end:
                    kept ^= 1 << bit
            if _admit(group, pool, task, end, last_end, cost + group.energy[task, level] - prices[task], kept):
                pool.labels[pool.counts[0] - 1, PARENT], pool.labels[pool.counts[0] - 1, LEVEL] = parent, level


@leaf
def _admit(group: Group, pool: _Pool, task: int, earliest: int, latest: int, cost: float, memory: int) -> bool:
    """Add the label unless one of its task is as good at every tick and remembers no more. Drop those that it beats."""
    labels, before, rival = pool.labels, -1, pool.head[task]
    while rival >= 0:
        pool.counts[1] += 1
        lead, ahead = pool.cost[rival] - cost, group.idle * (latest - labels[rival, LATEST])
        if (
            labels[rival, EARLIEST] <= earliest
            and lead + max(ahead, 0) <= group.tolerance
            and labels[rival, MEMORY] & ~memory == 0
        ):
            return False
        if earliest <= labels[rival, EARLIEST] and max(-ahead, 0) <= lead and memory & ~labels[rival, MEMORY] == 0:
            labels[rival, DEAD] = 1
            if before < 0:
                pool.head[task] = labels[rival, RIVAL]
            else:
                labels[before, RIVAL] = labels[rival, RIVAL]
        else:
            before = rival
        rival = labels[rival, RIVAL]
    new = labels[pool.counts[0]]
    new[TASK], new[EARLIEST], new[LATEST], new[MEMORY], new[RIVAL], new[DEAD] = task, earliest, latest, memory, -1, 0
    if before < 0:
        pool.head[task] = pool.counts[0]
    else:
        labels[before, RIVAL] = pool.counts[0]
    pool.cost[pool.counts[0]] = cost
    pool.counts[0] += 1
    return True


@kernel
def _best(pool: _Pool) -> Ints:
    best = np.full(len(pool.head), -1)
    for label in range(pool.counts[0]):
        task = pool.labels[label, TASK]
        if best[task] < 0 or pool.cost[label] < pool.cost[best[task]]:
            best[task] = label
    return best
