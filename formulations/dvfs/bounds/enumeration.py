"""Listing every spell whose reduced cost is within a threshold (Baldacci, Mingozzi and Roberti, 2011).

Labels are as in `labelling.py`, but remember all their tasks. One is kept only if some completion brings it within the
threshold. The completions are the labels of the same search with time running backwards. See docs/bounds/dvfs.md.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Row, Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.dvfs.bounds.labelling import Group, Label, dominates, read

# A set of tasks is the bits of one integer.
MAX_TASKS = 62
# `memory` is the set of tasks. `rival` links the labels of one bucket.
LABEL = fields("earliest", "latest", "memory", "rival", "task", "level", "parent", "is_dead", cost=np.float64)
# The rest of a spell: some of its `tasks`, the ticks at which it can start at its `cost`, which leaves out the switch.
COMPLETION = fields("first_start", "last_start", "tasks", cost=np.float64)
# The labels made and extended so far, and the labels and completions looked at.
TALLY = fields("labels", "extended", "comparisons")
# Multiplying by this spreads sets of tasks over the buckets (Fibonacci hashing).
_SPREAD = -0x61C8864680B583EB


class Listing(NamedTuple):
    """The state of a search, which can be resumed.

    Attributes:
        prices: By task, in watt-ticks, as is the `threshold`.
        completions: By their first task, and then by rising cost. Those of task j are `of_task[j]` to `of_task[j + 1]`.
        labels: Room for them. `buckets` has the first label of each, or -1, and its length is a power of two.
    """

    prices: Floats
    threshold: float
    completions: Rows
    of_task: Ints
    labels: Rows
    buckets: Ints
    tally: Row


@leaf
def extend_labels(group: Group, listing: Listing, max_comparisons: int) -> bool:
    """Go on until all labels are extended, or the tally reaches `max_comparisons`. Returns False if out of room.

    Labels go by their number of tasks, so each has met all its rivals before it is extended.
    """
    tally = listing.tally
    if tally.labels == 0:
        for task in range(len(listing.prices)):
            _extend(group, listing, -1, task, Label(group.switch, group.first[task], group.deadline[task], 0))
    while tally.extended < tally.labels and tally.comparisons < max_comparisons:
        if tally.labels + group.ticks.size > len(listing.labels):
            return False
        if not listing.labels[tally.extended].is_dead:
            _extend_to_all(group, listing, tally.extended)
        tally.extended += 1
    return True


@inner
def _extend_to_all(group: Group, listing: Listing, label: int) -> None:
    before = read(listing.labels[label])
    for task in range(len(listing.prices)):
        waiting = group.idle * max(group.first[task] - before.latest, 0)
        # Tasks are in order of their first start. From here on, two spells are no dearer than one.
        if waiting >= group.switch:
            return
        if group.latest_start[task] >= before.earliest and not before.memory >> task & 1:
            waited = Label(before.cost + waiting, before.earliest, before.latest, before.memory)
            _extend(group, listing, label, task, waited)


@inner
def _extend(group: Group, listing: Listing, parent: int, task: int, before: Label) -> None:
    """Run the task next, at each level. `before` has the cost of any wait for it."""
    for level in range(group.ticks.shape[1]):
        end = max(before.earliest, group.first[task]) + group.ticks[task, level]
        if end > group.deadline[task]:
            continue
        last_end = min(max(before.latest, group.first[task]) + group.ticks[task, level], group.deadline[task])
        cost = before.cost + group.energy[task, level] - listing.prices[task]
        new = Label(cost, end, last_end, before.memory | 1 << task)
        if _can_be_completed(group, listing, new):
            _admit(group.idle, listing, new, task, level, parent)


@inner
def _can_be_completed(group: Group, listing: Listing, label: Label) -> bool:
    slack = listing.threshold - label.cost
    if slack >= 0:
        return True
    for task in range(len(listing.prices)):
        listing.tally.comparisons += 1
        if label.memory >> task & 1 or group.latest_start[task] < label.earliest:
            continue
        most = slack - group.idle * max(group.first[task] - label.latest, 0)
        for index in range(listing.of_task[task], listing.of_task[task + 1]):
            rest = listing.completions[index]
            if rest.cost > most:
                break
            listing.tally.comparisons += 1
            fits = rest.last_start >= label.earliest and not rest.tasks & label.memory
            if fits and rest.cost + group.idle * max(rest.first_start - label.latest, 0) <= slack:
                return True
    return False


@inner
def _admit(idle: float, listing: Listing, new: Label, task: int, level: int, parent: int) -> None:
    """Add the label unless one of the same tasks dominates it, and drop those of them that it dominates."""
    bucket = (new.memory * _SPREAD >> 32) & (len(listing.buckets) - 1)
    rival = listing.buckets[bucket]
    while rival >= 0:
        listing.tally.comparisons += 1
        other = listing.labels[rival]
        if other.memory == new.memory and not other.is_dead:
            if dominates(idle, read(other), new, 0.0):
                return
            other.is_dead = dominates(idle, new, read(other), 0.0)
        rival = other.rival
    stored = listing.labels[listing.tally.labels]
    stored.cost, stored.earliest, stored.latest, stored.memory = new
    stored.task = task
    stored.level = level
    stored.parent = parent
    stored.is_dead = 0
    stored.rival = listing.buckets[bucket]
    listing.buckets[bucket] = listing.tally.labels
    listing.tally.labels += 1
