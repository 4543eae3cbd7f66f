"""For a handful of tasks: the cheapest way to split them into spells, at every late limit at once.

This relaxes the problem as the spell bound does, but for late tasks, which it places exactly. So it is the optimum
for a cold cluster with servers to spare, and a lower bound for any other.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.dvfs.spells import Spells
from wattbound.problems import dvfs

MAX_TASKS = 12
_ROOM, _MAX_COMPARISONS, _FAR = 1000, 400_000_000, 1e18


class _Problem(NamedTuple):
    first: Ints
    deadline: Ints
    ticks: Ints
    energy: Floats
    idle: float
    switch: float


def subset_bounds(instance: dvfs.Instance, most_late: int) -> list[float]:
    """Bounds in joules for 0 to `most_late` late tasks; none, if the search is too long."""
    spells = Spells(instance)
    problem = _Problem(spells.first, spells.deadline, spells.ticks, spells.energy, spells.idle, spells.switch)
    least = np.minimum.accumulate(_search(problem, most_late + 1))
    rounding = 1e-14 * (np.abs(spells.energy).max(axis=1).sum() + abs(spells.fixed))
    return [instance.tick_s * (cost + spells.fixed - rounding) for cost in least.tolist()]


@kernel
def _search(problem: _Problem, lates: int) -> Floats:
    """A spell is (earliest end, latest end at no more cost, cost). Each set of tasks keeps those that none beats."""
    sets = 1 << len(problem.first)
    least = np.full((sets, lates), np.inf)
    least[0, 0], comparisons = 0, 0
    kept = [np.array([[0, _FAR, problem.switch]])] + [np.empty((0, 3))] * (lates - 1)
    found = np.empty((_ROOM, 3))
    for tasks in range(1, sets):
        for late in range(lates):
            count = 0
            for task in range(len(problem.first)):
                for is_late in range((tasks >> task & 1) * min(late + 1, 2)):
                    for before in kept[(tasks ^ 1 << task) * lates + late - is_late]:
                        count = _extend(problem, before, task, is_late, found, count)
                        comparisons += count
                        if count + problem.ticks.shape[1] > _ROOM or comparisons > _MAX_COMPARISONS:
                            return np.empty(0)
            least[tasks, late] = _split(least, tasks, late, found[:count])
            # A spell that costs a switch more than the best split is no better than that split and a fresh spell.
            kept.append(found[:count][found[:count, 2] < least[tasks, late] + problem.switch])
    return least[-1]


@leaf
def _extend(problem: _Problem, before: Floats, task: int, is_late: int, found: Floats, count: int) -> int:
    first, deadline = problem.first[task], _FAR if is_late else problem.deadline[task]
    waiting = problem.idle * max(first - before[1], 0)
    for level in range(problem.ticks.shape[1]):
        earliest = max(before[0], first) + problem.ticks[task, level]
        latest = min(max(before[1], first) + problem.ticks[task, level], deadline)
        cost = before[2] + waiting + problem.energy[task, level]
        beaten, index = earliest > deadline, 0
        while index < count and not beaten:
            lead, ahead = found[index, 2] - cost, problem.idle * (latest - found[index, 1])
            beaten = found[index, 0] <= earliest and lead + max(ahead, 0) <= 0
            if not beaten and earliest <= found[index, 0] and max(-ahead, 0) <= lead:
                count -= 1
                for part in range(3):
                    found[index, part] = found[count, part]
            else:
                index += 1
        if not beaten:
            found[count, 0], found[count, 1], found[count, 2] = earliest, latest, cost
            count += 1
    return count


@leaf
def _split(least: Floats, tasks: int, late: int, spells: Floats) -> float:
    """The cheapest of one spell for all the tasks, and of any two parts."""
    best, part = np.inf, (tasks - 1) & tasks
    for spell in spells:
        best = min(best, spell[2])
    while part > tasks ^ part:
        for own in range(late + 1):
            best = min(best, least[part, own] + least[tasks ^ part, late - own])
        part = (part - 1) & tasks
    return best
