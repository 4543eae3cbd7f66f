"""Spells as sequences of tasks: what the two models that need no variable for each tick share."""

from typing import NamedTuple

import numpy as np

from wattbound.formulations.dvfs.extent import extent
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs
from wattbound.problems.dvfs.demand import earliest_starts

# Ticks are coefficients of these models. Past so many, a solver's tolerances would blur them.
_MOST_TICKS = 100_000
_MOST_TASKS = 2000


class Sequences(NamedTuple):
    """The choices of some optimum, by task. Times are in ticks from the `origin`.

    Attributes:
        last_end: The deadline or, if tasks may be late, the end of the exact model.
        levels: The ticks at each level that fits between `first_start` and `last_end`.
        pairs: Each two tasks of which the second may follow the first in a spell.
        longest_wait: Between two such tasks. After a longer one, a new spell is no dearer.
    """

    origin: int
    first_start: list[int]
    deadline: list[int]
    last_end: list[int]
    least_ticks: list[int]
    levels: list[dict[int, int]]
    pairs: list[tuple[int, int]]
    longest_wait: int


def sequences(instance: dvfs.Instance, late_limit: float) -> Sequences | None:
    """None unless spells are independent, each task can run, and this is less to choose than a start for each tick.

    Spells are independent on a cold cluster with no off power and a server for each task: each can have its own.
    """
    if instance.initially_on or instance.off_watts or not 0 < len(instance.tasks) <= min(instance.servers, _MOST_TASKS):
        return None
    tasks = dvfs.task_arrays(instance)
    span = extent(instance, late_limit)
    origin = int(earliest_starts(instance).min())
    first = earliest_starts(instance) - origin
    last_end = (span.last_start + tasks.ticks)[:, 0] - origin
    least = tasks.ticks.min(axis=1)
    if last_end.max() > _MOST_TICKS or (first + least > last_end).any():
        return None
    net = costs(instance)
    worth_waiting = net.switch / net.idle_watts + 1 if net.idle_watts else np.inf
    longest_wait = int(min(worth_waiting, last_end.max()))
    may_follow = np.maximum((first + least)[:, None], first) + least <= last_end
    may_follow &= first - last_end[:, None] <= longest_wait
    np.fill_diagonal(may_follow, False)
    if may_follow.sum() >= span.variables:
        return None
    fitting = zip(tasks.ticks.tolist(), (last_end - first).tolist(), strict=True)
    return Sequences(
        origin=origin,
        first_start=first.tolist(),
        deadline=(tasks.deadline - origin).tolist(),
        last_end=last_end.tolist(),
        least_ticks=least.tolist(),
        levels=[{level: ticks for level, ticks in enumerate(row) if ticks <= room} for row, room in fitting],
        pairs=[(before, after) for before, after in np.argwhere(may_follow).tolist()],
        longest_wait=longest_wait,
    )


def assemble(instance: dvfs.Instance, start: list[int], level: list[int], follows: dict[int, int]) -> dvfs.Solution:
    """Each spell on a server of its own. `follows` gives the task before each one that does not begin a spell."""
    ticks = dvfs.task_arrays(instance).ticks
    server = np.zeros(len(start), np.int64)
    spells: list[list[int]] = []
    for task in np.argsort(start).tolist():
        end = start[task] + ticks[task, level[task]]
        if task in follows:
            server[task] = server[follows[task]]
            spells[server[task]][-1] = end
        else:
            server[task] = len(spells)
            spells.append([len(spells), start[task] - instance.boot.ticks, end])
    return dvfs.assemble(instance, server, np.array(start), np.array(level), np.array(spells))
