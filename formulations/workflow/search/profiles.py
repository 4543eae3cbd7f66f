"""The load of each host and each switch over time, as step functions."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Floats, Ints

FOREVER = 2**60


class Profiles(NamedTuple):
    """Row r has the load `level[r, k]` from `ticks[r, k]` on, for each k below `steps[r]`."""

    ticks: Ints
    level: Ints
    steps: Ints

    @classmethod
    def empty(cls, rows: int, intervals: int) -> "Profiles":
        """With room for so many intervals in each row."""
        ticks, level = np.zeros((2, rows, 2 * intervals + 4), np.int64)
        ticks[:, 0], ticks[:, 1] = -FOREVER, FOREVER
        return cls(ticks, level, np.full(rows, 2))


@inner
def step_at(profiles: Profiles, row: int, tick: int) -> int:
    low, high = 0, profiles.steps[row] - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if profiles.ticks[row, middle] <= tick:
            low = middle
        else:
            high = middle
    return low


@inner
def unused_ticks(profiles: Profiles, row: int, begin: int, end: int) -> int:
    """The ticks from `begin` to `end` in which the row has no load."""
    step = step_at(profiles, row, begin)
    total = 0
    while begin < end:
        until = min(profiles.ticks[row, step + 1], end)
        if profiles.level[row, step] == 0:
            total += until - begin
        begin, step = until, step + 1
    return total


@leaf
def add_load(profiles: Profiles, row: int, begin: int, end: int, load: int, rates: Floats) -> tuple[int, float]:
    """Returns the change in the row's ticks of use, and in its cost at these `rates` by level."""
    first = _split(profiles, row, begin)
    last = _split(profiles, row, end)
    used = 0
    cost = 0.0
    top = len(rates) - 1
    for step in range(first, last):
        old = profiles.level[row, step]
        length = profiles.ticks[row, step + 1] - profiles.ticks[row, step]
        profiles.level[row, step] = old + load
        used += length * (min(old + load, 1) - min(old, 1))
        cost += length * (rates[min(old + load, top)] - rates[min(old, top)])
    _merge(profiles, row, last)
    _merge(profiles, row, first)
    return used, cost


@inner
def _split(profiles: Profiles, row: int, tick: int) -> int:
    """The step that begins at this tick, which is made if there is none."""
    step = step_at(profiles, row, tick)
    ticks = profiles.ticks[row]
    level = profiles.level[row]
    if ticks[step] == tick:
        return step
    for later in range(profiles.steps[row], step, -1):
        ticks[later] = ticks[later - 1]
        level[later] = level[later - 1]
    ticks[step + 1] = tick
    profiles.steps[row] += 1
    return step + 1


@inner
def _merge(profiles: Profiles, row: int, step: int) -> None:
    """Drop the step if it changes nothing."""
    ticks, level = profiles.ticks[row], profiles.level[row]
    if level[step] == level[step - 1]:
        profiles.steps[row] -= 1
        for later in range(step, profiles.steps[row]):
            ticks[later] = ticks[later + 1]
            level[later] = level[later + 1]
