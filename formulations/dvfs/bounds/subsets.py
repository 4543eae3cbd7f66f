"""For a handful of tasks: the cheapest way to split them into spells, by dynamic programming over their subsets.

This relaxes the problem as the spell bound does, but for late tasks, which it places exactly. So it is the optimum
for a cold cluster with servers to spare, and a lower bound for any other. See docs/bounds/dvfs.md.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.rounding import lowered
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import spend
from wattbound.formulations.dvfs.bounds.potential import in_joules
from wattbound.formulations.dvfs.bounds.spells import Spells
from wattbound.problems import dvfs

_MAX_LABELS, _MAX_COMPARISONS = 1000, 400_000_000
# Later than any tick. Ticks stay below 2⁵³, so floats hold them exactly.
_NEVER = 1e18
# Columns of a label: a spell's earliest end, its latest end at no more cost, and that cost.
EARLIEST, LATEST, COST = range(3)
# Adding a task to a label and comparing the result take at most this many roundings.
_ROUNDINGS_PER_TASK = 12
# Seconds of work for each subset, count of late tasks, task and level.
_SUBSET_S = 1e-7


class _Tasks(NamedTuple):
    first: Ints
    deadline: Ints
    ticks: Ints
    energy: Floats
    idle: float
    switch: float


def subset_bounds(instance: dvfs.Instance, most_late: int) -> list[float]:
    """Bounds in joules for 0 to `most_late` late tasks; none, if the search is too long."""
    spells = Spells(instance)
    tasks = _Tasks(spells.first, spells.deadline, spells.ticks, spells.energy, spells.idle, spells.switch)
    least = np.minimum.accumulate(_search(tasks, most_late + 1))
    spend(_SUBSET_S * 2 ** len(tasks.first) * tasks.ticks.size * (most_late + 1))
    # Only a level that draws less than off power has a negative energy, and so can cancel anything.
    cancelled = -2 * float(spells.energy.min(axis=1).clip(max=0).sum())
    safe = lowered(least, _ROUNDINGS_PER_TASK * len(spells.first), cancelled)
    return [in_joules(instance, [cost, *spells.fixed_terms]) for cost in safe.tolist()]


@kernel
def _search(tasks: _Tasks, lates: int) -> Floats:
    """The least cost of all the tasks, by the count of late ones. Each subset keeps its undominated labels."""
    subsets = 1 << len(tasks.first)
    least = np.full((subsets, lates), np.inf)
    least[0, 0], comparisons = 0, 0
    kept = [np.array([[0, _NEVER, tasks.switch]])] + [np.empty((0, 3))] * (lates - 1)
    found = np.empty((_MAX_LABELS, 3))
    for subset in range(1, subsets):
        for late in range(lates):
            count = 0
            for task in range(len(tasks.first)):
                if not subset >> task & 1:
                    continue
                for is_late in range(min(late + 1, 2)):
                    for before in kept[(subset ^ 1 << task) * lates + late - is_late]:
                        count = _extend(tasks, before, task, is_late, found, count)
                        comparisons += count
                        if count + tasks.ticks.shape[1] > _MAX_LABELS or comparisons > _MAX_COMPARISONS:
                            return np.empty(0)
            least[subset, late] = _cheapest_split(least, subset, late, found[:count])
            # A spell that costs a switch more than the best split is no better than that split and a fresh spell.
            kept.append(found[:count][found[:count, COST] < least[subset, late] + tasks.switch])
    return least[-1]


@leaf
def _extend(tasks: _Tasks, before: Floats, task: int, is_late: int, found: Floats, count: int) -> int:
    """Add the labels that run the task after `before` to the first `count` of `found`, and return the new count."""
    first, deadline = tasks.first[task], _NEVER if is_late else tasks.deadline[task]
    waiting = tasks.idle * max(first - before[LATEST], 0)
    for level in range(tasks.ticks.shape[1]):
        earliest = max(before[EARLIEST], first) + tasks.ticks[task, level]
        latest = min(max(before[LATEST], first) + tasks.ticks[task, level], deadline)
        cost = before[COST] + waiting + tasks.energy[task, level]
        if earliest > deadline or _is_dominated(tasks.idle, found[:count], earliest, latest, cost):
            continue
        for index in range(count - 1, -1, -1):
            rival = found[index]
            if earliest <= rival[EARLIEST] and tasks.idle * max(rival[LATEST] - latest, 0) <= rival[COST] - cost:
                count -= 1
                for column in range(3):
                    rival[column] = found[count, column]
        found[count, EARLIEST], found[count, LATEST], found[count, COST] = earliest, latest, cost
        count += 1
    return count


@leaf
def _is_dominated(idle: float, rivals: Floats, earliest: float, latest: float, cost: float) -> bool:
    for k in range(len(rivals)):
        if rivals[k, EARLIEST] <= earliest and idle * max(latest - rivals[k, LATEST], 0) <= cost - rivals[k, COST]:
            return True
    return False


@leaf
def _cheapest_split(least: Floats, subset: int, late: int, labels: Floats) -> float:
    """The cheapest of one spell for the whole subset, and of any two parts."""
    best, part = np.inf, (subset - 1) & subset
    for label in labels:
        best = min(best, label[COST])
    while part > subset ^ part:
        for own in range(late + 1):
            best = min(best, least[part, own] + least[subset ^ part, late - own])
        part = (part - 1) & subset
    return best
