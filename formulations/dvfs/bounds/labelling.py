"""ng-route pricing by a labelling algorithm: the cheapest spell that ends with each task, less its tasks' prices.

A label is a partial spell: its cost, and the range of ticks in which it can end at that cost; ending later costs idle
power. It remembers those of its tasks that its last task lists as neighbours, and does not run them again. Forgetting
the others only admits more spells, so the result is never too high (Baldacci, Mingozzi and Roberti, 2011).
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Row, Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints

# `memory` has a bit for each neighbour of the task. `rival` links the live labels of one task.
LABEL = fields("earliest", "latest", "memory", "rival", "task", "parent", "is_dead", cost=np.float64)
# The labels made and compared so far, and those that wait to be extended.
TALLY = fields("labels", "comparisons", "waiting")
WAITING = fields("earliest", "label")


class Group(NamedTuple):
    """Tasks that may share spells, by rising first start. Costs are in watt-ticks.

    Attributes:
        first, deadline, latest_start: By task, in ticks.
        ticks, energy: By task and level.
        neighbours: By task. The first is the task itself, and -1 pads the rest.
        tolerance: A label is dropped for one that costs up to this much more, so each task can add that much error.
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
    """Room for the `labels`, and for a heap of those `waiting`. `head` is each task's first live label, or -1."""

    labels: Rows
    waiting: Rows
    head: Ints
    tally: Row


class Label(NamedTuple):
    cost: float
    earliest: int
    latest: int
    memory: int


@leaf
def cheapest_spells(group: Group, prices: Floats, pool: Pool, max_comparisons: int, best: Ints) -> bool:
    """Returns whether the search finished within its limits.

    `best` must be -1 for each task. It then has the task's cheapest label, if the task can be on time.
    """
    tally = pool.tally
    room = len(pool.labels) - group.ticks.size
    if room <= 0:
        return False
    for task in range(len(prices)):
        _extend(group, prices, pool, -1, task, Label(group.switch, group.first[task], group.deadline[task], 1))
    while tally.labels < room and tally.comparisons < max_comparisons:
        if not tally.waiting:
            _note_the_cheapest(pool.labels[: tally.labels], best)
            return True
        label = _pop(pool.waiting, tally)
        if not pool.labels[label].is_dead:
            _extend_to_all(group, prices, pool, label)
    return False


@inner
def read(stored: Row) -> Label:
    return Label(stored.cost, stored.earliest, stored.latest, stored.memory)


@inner
def _extend_to_all(group: Group, prices: Floats, pool: Pool, label: int) -> None:
    before = read(pool.labels[label])
    known = group.neighbours[pool.labels[label].task]
    for task in range(len(prices)):
        cost = before.cost + group.idle * max(group.first[task] - before.latest, 0)
        # Tasks are in order of their first start. From here on, a new spell is no dearer than going on with this one.
        if cost >= group.switch:
            return
        if group.latest_start[task] < before.earliest:
            continue
        memory = 1
        repeats = False
        for bit in range(len(known)):
            if before.memory >> bit & 1:
                repeats |= known[bit] == task
                for place in range(len(known)):
                    if group.neighbours[task, place] == known[bit]:
                        memory |= 1 << place
        if not repeats:
            _extend(group, prices, pool, label, task, Label(cost, before.earliest, before.latest, memory))


@inner
def _extend(group: Group, prices: Floats, pool: Pool, parent: int, task: int, before: Label) -> None:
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
        new = Label(before.cost + group.energy[task, level] - prices[task], end, last_end, memory)
        # A rival may be dropped only for a label that stays, so the new label's fate is settled first.
        if not _is_dominated(group, pool, task, new):
            _admit(group.idle, pool, task, parent, new)


@inner
def dominates(idle: float, one: Label, other: Label, tolerance: float) -> bool:
    """Whether `one` is within `tolerance` of `other` at every tick at which that can end, and remembers no more."""
    return (
        one.earliest <= other.earliest
        and one.cost - other.cost + idle * max(other.latest - one.latest, 0) <= tolerance
        and one.memory & ~other.memory == 0
    )


@inner
def _is_dominated(group: Group, pool: Pool, task: int, new: Label) -> bool:
    rival = pool.head[task]
    while rival >= 0:
        pool.tally.comparisons += 1
        if dominates(group.idle, read(pool.labels[rival]), new, group.tolerance):
            return True
        rival = pool.labels[rival].rival
    return False


@inner
def _admit(idle: float, pool: Pool, task: int, parent: int, new: Label) -> None:
    """Add the label, and drop those that it dominates outright, so that tolerances never pile up on one task."""
    labels = pool.labels
    before = -1
    rival = pool.head[task]
    while rival >= 0:
        if dominates(idle, new, read(labels[rival]), 0.0):
            labels[rival].is_dead = 1
            _link(pool, task, before, labels[rival].rival)
        else:
            before = rival
        rival = labels[rival].rival
    index = pool.tally.labels
    stored = labels[index]
    stored.cost, stored.earliest, stored.latest, stored.memory = new
    stored.task = task
    stored.parent = parent
    stored.rival = -1
    stored.is_dead = 0
    _link(pool, task, before, index)
    _push(pool.waiting, pool.tally, new.earliest, index)
    pool.tally.labels += 1


@inner
def _link(pool: Pool, task: int, before: int, label: int) -> None:
    if before < 0:
        pool.head[task] = label
    else:
        pool.labels[before].rival = label


# Numba's `heapq` would take longer to compile than all the rest of this file.
@inner
def _push(heap: Rows, tally: Row, earliest: int, label: int) -> None:
    """The label is the newest, so it goes after all others that can end as early."""
    place = tally.waiting
    tally.waiting += 1
    while place and heap[(place - 1) >> 1].earliest > earliest:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place].earliest = earliest
    heap[place].label = label


@inner
def _pop(heap: Rows, tally: Row) -> int:
    """The label that can end first."""
    label: int = heap[0].label
    tally.waiting -= 1
    last = heap[tally.waiting]
    place = 0
    while 2 * place + 1 < tally.waiting:
        child = 2 * place + 1
        if child + 1 < tally.waiting and _is_sooner(heap[child + 1], heap[child]):
            child += 1
        if _is_sooner(last, heap[child]):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = last
    return label


@inner
def _is_sooner(one: Row, other: Row) -> bool:
    return bool(one.earliest < other.earliest or (one.earliest == other.earliest and one.label < other.label))


@inner
def _note_the_cheapest(labels: Rows, best: Ints) -> None:
    for label in range(len(labels)):
        task = labels[label].task
        if best[task] < 0 or labels[label].cost < labels[best[task]].cost:
            best[task] = label
