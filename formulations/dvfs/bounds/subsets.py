"""For a handful of tasks: the cheapest way to split them into spells, by dynamic programming over their subsets.

This relaxes the problem as the spell bound does, but for late tasks, which it places exactly. So it is the optimum
for a cold cluster with servers to spare, and a lower bound for any other. See docs/bounds/dvfs.md.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Row, Rows, fields, inner, leaf
from wattbound.core.rounding import lowered
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import spend
from wattbound.formulations.dvfs.bounds.potential import in_joules
from wattbound.formulations.dvfs.bounds.spells import Spells
from wattbound.problems import dvfs

# The search gives up past so many labels of one subset, labels in all, or comparisons.
_MAX_LABELS = 1000
_MAX_KEPT = 4_000_000
_MAX_COMPARISONS = 400_000_000
# Later than any tick. Ticks stay below 2⁵³, so floats hold them exactly.
_NEVER = 1e18
# A spell's earliest end, its latest end at no more cost, and that cost in watt-ticks.
_LABEL = fields(earliest=np.float64, latest=np.float64, cost=np.float64)
# Adding a task to a label and comparing the result take at most this many roundings.
_ROUNDINGS_PER_TASK = 12
# Seconds of work for each subset, count of late tasks, task and level.
_SUBSET_S = 1e-7


class _Tasks(NamedTuple):
    """`first` and `deadline` are by task, and `ticks` and `energy` by task and level. Costs are in watt-ticks."""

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
    least = np.full((2 ** len(tasks.first), most_late + 1), np.inf)
    kept = np.empty(min((least.size + 1) * _MAX_LABELS, _MAX_KEPT), _LABEL)
    is_finished = _search(tasks, least, kept, np.zeros(least.size + 1, np.int64))
    spend(_SUBSET_S * least.size * tasks.ticks.size)
    if not is_finished:
        return []
    # Only a level that draws less than off power has a negative energy, and so can cancel anything.
    cancelled = -2 * float(spells.energy.min(axis=1).clip(max=0).sum())
    safe = lowered(np.minimum.accumulate(least[-1]), _ROUNDINGS_PER_TASK * len(spells.first), cancelled)
    return [in_joules(instance, [cost, *spells.fixed_terms]) for cost in safe.tolist()]


@leaf
def _search(tasks: _Tasks, least: Floats, kept: Rows, offsets: Ints) -> bool:
    """Write the `least` cost by subset and count of late tasks. Returns whether it finished within its limits.

    The undominated labels of the k-th cell of `least` are `kept` from `offsets[k]` to `offsets[k + 1]`.
    """
    subsets, lates = least.shape
    least[0, 0] = 0
    kept[0].earliest = 0
    kept[0].latest = _NEVER
    kept[0].cost = tasks.switch
    offsets[1 : lates + 1] = 1
    comparisons = 0
    for cell in range(lates, subsets * lates):
        subset = cell // lates
        late = cell % lates
        found = kept[offsets[cell] : offsets[cell] + _MAX_LABELS]
        if len(found) < _MAX_LABELS:
            return False
        count = 0
        for task in range(len(tasks.first)):
            if not subset >> task & 1:
                continue
            for is_late in range(min(late + 1, 2)):
                without = (subset ^ 1 << task) * lates + late - is_late
                for before in range(offsets[without], offsets[without + 1]):
                    count = _extend(tasks, kept[before], task, is_late, found, count)
                    comparisons += count
                    if count + tasks.ticks.shape[1] > _MAX_LABELS or comparisons > _MAX_COMPARISONS:
                        return False
        least[subset, late] = _cheapest_split(least, subset, late, found[:count])
        # A spell that costs a switch more than the best split is no better than that split and a fresh spell.
        offsets[cell + 1] = offsets[cell] + _keep_cheaper(found[:count], least[subset, late] + tasks.switch)
    return True


@inner
def _extend(tasks: _Tasks, before: Row, task: int, is_late: int, found: Rows, count: int) -> int:
    """Add the labels that run the task after `before` to the first `count` of `found`, and return the new count."""
    first = tasks.first[task]
    deadline = _NEVER if is_late else tasks.deadline[task]
    waiting = tasks.idle * max(first - before.latest, 0)
    for level in range(tasks.ticks.shape[1]):
        earliest = max(before.earliest, first) + tasks.ticks[task, level]
        latest = min(max(before.latest, first) + tasks.ticks[task, level], deadline)
        cost = before.cost + waiting + tasks.energy[task, level]
        if earliest > deadline or _is_dominated(tasks.idle, found[:count], earliest, latest, cost):
            continue
        for index in range(count - 1, -1, -1):
            rival = found[index]
            if earliest <= rival.earliest and tasks.idle * max(rival.latest - latest, 0) <= rival.cost - cost:
                count -= 1
                found[index] = found[count]
        found[count].earliest = earliest
        found[count].latest = latest
        found[count].cost = cost
        count += 1
    return count


@inner
def _is_dominated(idle: float, rivals: Rows, earliest: float, latest: float, cost: float) -> bool:
    for index in range(len(rivals)):
        rival = rivals[index]
        if rival.earliest <= earliest and idle * max(latest - rival.latest, 0) <= cost - rival.cost:
            return True
    return False


@inner
def _keep_cheaper(labels: Rows, ceiling: float) -> int:
    """Bring the labels that cost less than the ceiling to the front, and return their number."""
    count = 0
    for index in range(len(labels)):
        if labels[index].cost < ceiling:
            labels[count] = labels[index]
            count += 1
    return count


@inner
def _cheapest_split(least: Floats, subset: int, late: int, labels: Rows) -> float:
    """The cheapest of one spell for the whole subset, and of any two parts."""
    best = np.inf
    for index in range(len(labels)):
        best = min(best, labels[index].cost)
    part = (subset - 1) & subset
    while part > subset ^ part:
        for late_in_part in range(late + 1):
            best = min(best, least[part, late_in_part] + least[subset ^ part, late - late_in_part])
        part = (part - 1) & subset
    return best
