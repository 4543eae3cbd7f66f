"""The order in which multipliers are found: on ever finer grids, with ever harder minima."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.core.timing import Clock
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.dual_ascent import Ascent
from wattbound.formulations.batch.bounds.iterate import Iterate
from wattbound.formulations.batch.bounds.soft_jobs import Softness
from wattbound.formulations.batch.scales import last_useful_tick, scales
from wattbound.problems import batch
from wattbound.problems.batch.modes import start_windows


class Stage(NamedTuple):
    """The cells in a typical job's window, how soft the minima are, and the steps of the ascent."""

    cells: float
    softness: Softness
    steps: int


STAGES = [
    Stage(8, Softness(0.02, 1e4, 25_000), 30),
    Stage(24, Softness(0.003, 60, 50_000), 80),
    Stage(48, Softness(0.0006, 60, 120_000), 150),
    Stage(96, Softness(0.0002, 60, 400_000), 250),
    Stage(192, Softness(0.0001, 100, 3_000_000), 400),
]
# A stage that ends this share below the best value has been misled, by its sample or by the arcs that it left out. It
# is run again with so many times as many, and so are the stages after it.
_MISLED, _MORE_ARCS, _MOST_RETRIES = 0.002, 4, 3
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


class Climb:
    """The ascent at one service limit, stage by stage. With no limit, the price of service stays that of its start."""

    def __init__(self, instance: batch.Instance, service_limit: float, starts: Iterable[Iterate]) -> None:
        """It begins with whichever of the `starts` is worth most here. Those of another row may be far off."""
        self._instance = instance
        self._limit = service_limit
        self.best = max(map(self._priced, starts), key=lambda priced: priced.value)
        self._latest = self.best.iterate
        self._retries = 0
        self._is_sampled = True
        # A start that has prices is past the first stage.
        self.stage = int(len(self._latest.ticks) > 1)

    def run(self, stages: int, clock: Clock) -> Iterator[Priced]:
        """Go on until so many stages are done, and yield each result that is the best so far."""
        while self.stage < min(stages, len(STAGES)) and clock() < 1:
            stage, more = STAGES[self.stage], _MORE_ARCS**self._retries
            softness = stage.softness._replace(arcs=more * stage.softness.arcs)
            if not self._is_sampled:
                softness = softness._replace(reach=more * softness.reach)
            start = self._latest.on(grid(self._instance, self.stage, self._limit))
            ascent = Ascent(self._instance, start, self._limit, softness)
            if not ascent.jobs.usable:
                self.stage = len(STAGES)
                return
            found = self._priced(ascent.run(stage.steps, clock))
            is_misled = found.value < self.best.value - _MISLED * abs(self.best.value)
            if found.value > self.best.value:
                self.best = found
                yield found
            self._latest = self.best.iterate if is_misled else found.iterate
            if clock() >= 1:
                return
            self._is_sampled = ascent.jobs.is_sample
            if is_misled and self._retries < _MOST_RETRIES:
                self._retries += 1
            else:
                self.stage += 1

    def _priced(self, iterate: Iterate) -> Priced:
        refund = iterate.service_price * self._limit if self._limit < math.inf else 0.0
        duals = iterate.multipliers(self._instance)
        return Priced(relaxation.lagrangian(self._instance, duals, self._limit, refund), iterate)


def grid(instance: batch.Instance, stage: int, service_limit: float) -> Ints:
    own, boots = scales(instance), [partition.boot.ticks for partition in instance.partitions]
    last, resources = last_useful_tick(instance, service_limit), batch.resource_table(instance)
    steps = union(resources.tariff_ticks, resources.ticks)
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
