"""The order in which multipliers are found: on ever finer grids, with ever harder minima."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.core.timing import Clock
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.dual_ascent import Ascent, Iterate, Softness
from wattbound.formulations.batch.scales import last_useful_tick, scales
from wattbound.problems import batch
from wattbound.problems.batch.windows import start_windows


class Stage(NamedTuple):
    """The cells in a typical job's window, how soft the minima are, and the steps of the ascent."""

    cells: float
    softness: Softness
    steps: int


STAGES = [
    Stage(8, Softness(0.03, 1e4), 60),
    Stage(16, Softness(0.01, 100), 100),
    Stage(32, Softness(0.003, 80), 150),
    Stage(64, Softness(0.001, 80), 200),
    Stage(96, Softness(0.0003, 80), 300),
    Stage(192, Softness(0.0001, 100), 400),
]
# From this stage on, the grid has a node wherever a job with under two cells of slack can begin or end.
_WITH_EVENTS = 2
# The evenly spaced nodes are at most this many, and this many more for each job.
_NODES, _NODES_PER_JOB = 2000, 4
# The first price of a tick of lateness, as a share of what a busy node costs in a tick.
_FIRST_SERVICE_PRICE = 0.1


class Priced(NamedTuple):
    """Multipliers, and the Lagrangian's value at them."""

    value: float
    iterate: Iterate


def first_iterate(instance: batch.Instance, service_limit: float) -> Iterate:
    binds = 0 < service_limit < math.inf
    return Iterate.flat(instance, _FIRST_SERVICE_PRICE * scales(instance).rate if binds else 0.0)


def ascend(
    instance: batch.Instance, service_limit: float, start: Iterate, stages: range, clock: Clock
) -> Iterator[Priced]:
    """Each stage's result, if it is the best so far. With no limit, the price of service stays that of `start`."""

    def priced(iterate: Iterate) -> Priced:
        refund = iterate.service_price * service_limit if service_limit < math.inf else 0.0
        return Priced(relaxation.lagrangian(instance, iterate.multipliers(instance), service_limit, refund), iterate)

    yield (best := priced(start := start.on(grid(instance, stages[0], service_limit))))
    for index in stages:
        if clock() >= 1:
            return
        ascent = Ascent(instance, start.on(grid(instance, index, service_limit)), service_limit, STAGES[index].softness)
        if not ascent.usable:
            return
        if (found := priced(start := ascent.run(STAGES[index].steps, clock))).value > best.value:
            yield (best := found)


def grid(instance: batch.Instance, stage: int, service_limit: float) -> Ints:
    own, boots = scales(instance), [partition.boot.ticks for partition in instance.partitions]
    last, steps = last_useful_tick(instance, service_limit), batch.prices(instance).ticks
    end = max(last, instance.horizon + max(boots))
    stride = math.ceil(
        max(own.window / STAGES[stage].cells, (last - own.first) / (_NODES + _NODES_PER_JOB * len(own.ticks)))
    )
    parts = [np.arange(own.first, last, stride), steps[steps < end], np.array([last, end, instance.horizon, *boots])]
    if stage >= _WITH_EVENTS:
        earliest, latest = start_windows(instance, batch.mode_table(instance), service_limit)
        tight, ticks = (earliest <= latest) & (latest - earliest < 2 * stride), batch.mode_table(instance).ticks
        parts += [part[tight] for part in (earliest, latest, earliest + ticks, latest + ticks)]
    return union(*parts)
