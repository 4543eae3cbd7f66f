"""ng-route pricing by a labelling algorithm: the cheapest spell that ends with each task, less its tasks' prices.

A label is a partial spell: its cost, and the range of ticks in which it can end at that cost; ending later costs idle
power. It remembers those of its tasks that its last task lists as neighbours, and does not run them again. Forgetting
the others only admits more spells, so the result is never too high (Baldacci, Mingozzi and Roberti, 2011).
"""

import heapq
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints

# Columns of `Pool.labels`. RIVAL links the live labels of one task; MEMORY has a bit for each of its neighbours.
TASK, LEVEL, EARLIEST, LATEST, MEMORY, PARENT, RIVAL, DEAD = range(8)
COLUMNS = 8
# Entries of `Pool.counts`.
LABELS, COMPARISONS = range(2)


class Group(NamedTuple):
    """Tasks that may share spells, by rising first start. Each one's first neighbour is itself, and -1 pads the rest.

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


class Pool(NamedTuple):
    """The labels and their costs, each task's first live label, and the work that has been done."""

    labels: Ints
    cost: Floats
    head: Ints
    counts: Ints


class _Label(NamedTuple):
    cost: float
    earliest: int
    latest: int
    memory: int


@kernel
def cheapest_spells(group: Group, prices: Floats, pool: Pool, max_comparisons: int) -> tuple[bool, Ints]:
    """Whether the search finished within its limits, and each task's cheapest label, or -1 if it cannot be on time."""
    count = len(prices)
    room = len(pool.cost) - count * group.ticks.shape[1]
    if room <= 0:
        return False, pool.head
    for task in range(count):
        _extend(group, prices, pool, -1, task, _Label(group.switch, group.first[task], group.deadline[task], 1))
    waiting, queued = [(0, 0)][:0], 0
    while pool.counts[LABELS] < room and pool.counts[COMPARISONS] < max_comparisons:
        for label in range(queued, pool.counts[LABELS]):
            heapq.heappush(waiting, (pool.labels[label, EARLIEST], label))
        queued = pool.counts[LABELS]
        if not waiting:
            return True, _best(pool)
        label = heapq.heappop(waiting)[1]
        if not pool.labels[label, DEAD]:
            _extend_to_all(group, prices, pool, label)
    return False, pool.head


@leaf
def _read(pool: Pool, label: int) -> _Label:
    labels = pool.labels
    return _Label(pool.cost[label], labels[label, EARLIEST], labels[label, LATEST], labels[label, MEMORY])


@leaf
def _extend_to_all(group: Group, prices: Floats, pool: Pool, label: int) -> None:
    before, known = _read(pool, label), group.neighbours[pool.labels[label, TASK]]
    for task in range(len(prices)):
        cost = before.cost + group.idle * max(group.first[task] - before.latest, 0)
        # Tasks are in order of their first start. From here on, a new spell is no dearer than going on with this one.
        if cost >= group.switch:
            return
        if group.latest_start[task] < before.earliest:
            continue
        memory, repeats = 1, False
        for bit in range(len(known)):
            if before.memory >> bit & 1:
                repeats |= known[bit] == task
                for place in range(len(known)):
                    if group.neighbours[task, place] == known[bit]:
                        memory |= 1 << place
        if not repeats:
            _extend(group, prices, pool, label, task, _Label(cost, before.earliest, before.latest, memory))


@leaf
def _extend(group: Group, prices: Floats, pool: Pool, parent: int, task: int, before: _Label) -> None:
    """Run the task next, at each level.

    `before` has the cost of any wait for it, and its memory as the task sees it.
    """
    for level in range(group.ticks.shape[1]):
        end = max(before.earliest, group.first[task]) + group.ticks[task, level]
        if end > group.deadline[task]:
            continue
        last_end = min(max(before.latest, group.first[task]) + group.ticks[task, level], group.deadline[task])
        memory = before.memory
        for bit in range(group.neighbours.shape[1]):
            if memory >> bit & 1 and group.latest_start[group.neighbours[task, bit]] < end:
                memory ^= 1 << bit
        new = _Label(before.cost + group.energy[task, level] - prices[task], end, last_end, memory)
        # A rival may be dropped only for a label that stays, so the new label's own fate is settled first.
        if not _is_dominated(group, pool, task, new):
            _admit(group, pool, task, new)
            pool.labels[pool.counts[LABELS] - 1, PARENT], pool.labels[pool.counts[LABELS] - 1, LEVEL] = parent, level


@leaf
def _dominates(group: Group, one: _Label, other: _Label, tolerance: float) -> bool:
    """Whether `one` is within `tolerance` of `other` at every tick at which that can end, and remembers no more."""
    return (
        one.earliest <= other.earliest
        and one.cost - other.cost + group.idle * max(other.latest - one.latest, 0) <= tolerance
        and one.memory & ~other.memory == 0
    )


@leaf
def _is_dominated(group: Group, pool: Pool, task: int, new: _Label) -> bool:
    rival = pool.head[task]
    while rival >= 0:
        pool.counts[COMPARISONS] += 1
        if _dominates(group, _read(pool, rival), new, group.tolerance):
            return True
        rival = pool.labels[rival, RIVAL]
    return False


@leaf
def _admit(group: Group, pool: Pool, task: int, new: _Label) -> None:
    """Add the label, and drop those that it dominates outright, so that tolerances never pile up on one task."""
    labels, before, rival = pool.labels, -1, pool.head[task]
    while rival >= 0:
        if _dominates(group, new, _read(pool, rival), 0.0):
            labels[rival, DEAD] = 1
            _link(pool, task, before, labels[rival, RIVAL])
        else:
            before = rival
        rival = labels[rival, RIVAL]
    index = pool.counts[LABELS]
    row = labels[index]
    row[TASK], row[EARLIEST], row[LATEST], row[MEMORY] = task, new.earliest, new.latest, new.memory
    row[RIVAL], row[DEAD], pool.cost[index] = -1, 0, new.cost
    _link(pool, task, before, index)
    pool.counts[LABELS] += 1


@leaf
def _link(pool: Pool, task: int, before: int, label: int) -> None:
    if before < 0:
        pool.head[task] = label
    else:
        pool.labels[before, RIVAL] = label


@kernel
def _best(pool: Pool) -> Ints:
    best = np.full(len(pool.head), -1)
    for label in range(pool.counts[LABELS]):
        task = pool.labels[label, TASK]
        if best[task] < 0 or pool.cost[label] < pool.cost[best[task]]:
            best[task] = label
    return best
