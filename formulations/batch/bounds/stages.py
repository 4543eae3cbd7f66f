"""The order in which multipliers are found: on ever finer grids, with ever harder minima."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.core.timing import Clock, spend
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
    Stage(8, Softness(0.02, 60, 100_000), 30),
    Stage(24, Softness(0.003, 60, 100_000), 70),
    Stage(48, Softness(0.0008, 60, 300_000), 100),
    Stage(96, Softness(0.0002, 60, 400_000), 250),
    Stage(192, Softness(0.0001, 100, 3_000_000), 400),
]
# Where most jobs can hardly move, the prices have far to go once the grid has the jobs' own starts and ends. A step's
# length goes with the softness, so the stages on that grid begin soft again. They have more steps, as those are cheap.
_TIGHT_STAGES = [
    *STAGES[:2],
    Stage(48, Softness(0.02, 300, 300_000), 500),
    Stage(96, Softness(0.003, 60, 400_000), 700),
    Stage(192, Softness(0.0004, 100, 3_000_000), 1000),
]
# They serve if jobs with this share of the work can move by less than two cells, or than a node takes to switch off
# and on. With more jobs than this, the softest would take too long.
_MOSTLY_TIGHT, _MOST_TIGHT_JOBS = 0.5, 3000
# On a crowded cluster, prices move so far in the first stages that any arc may become a job's best. So where no job may
# be late, and arcs are therefore few, so many stages list them all.
_FULL_STAGES = 3
# A stage that ends this share below an earlier one has been misled, by its sample or by the arcs that it left out. It
# is run again with so many times as many, and so are the stages after it.
_MISLED = 0.002
_MORE_ARCS = 4
_MOST_RETRIES = 3
# From this stage on, the grid has a node wherever a job with under two cells of slack can begin or end.
_WITH_EVENTS = 2
# The evenly spaced nodes are at most this many, and this many more for each job.
_NODES, _NODES_PER_JOB = 2000, 4
# The first prices to try for a tick of lateness, as shares of what a busy node costs in a tick.
_FIRST_SERVICE_PRICES = (256, 64, 16, 4, 1, 0.25, 0.06)
# The seconds of work to value some multipliers, and for each mode.
_VALUE_S, _VALUED_MODE_S = 2e-3, 2e-6


class Priced(NamedTuple):
    """Multipliers, and the Lagrangian's value at them."""

    value: float
    iterate: Iterate


def first_iterate(instance: batch.Instance, service_limit: float) -> Iterate:
    """No resource has a price. That of service falls step by step for as long as that raises the value."""
    if not 0 < service_limit < math.inf:
        return Iterate.flat(instance)
    best = Priced(-math.inf, Iterate.flat(instance))
    for share in _FIRST_SERVICE_PRICES:
        iterate = Iterate.flat(instance, share * scales(instance).rate)
        value = relaxation.value(instance, iterate.multipliers(instance), service_limit)
        if value < best.value:
            break
        best = Priced(value, iterate)
    return best.iterate


class Climb:
    """The ascent at one service limit, stage by stage. With no limit, service keeps the price of the first start.

    Attributes:
        best: The best multipliers so far.
        stage: How many stages are done.
        last_gain: The share by which the last run of a stage raised the value.
        was_misled: Whether that run ended well below an earlier one.
        is_tight: Whether most jobs can hardly move. A stage that gains little then says little of the next.
    """

    def __init__(self, instance: batch.Instance, service_limit: float, starts: Iterable[Iterate]) -> None:
        """It begins with whichever of the `starts` is worth most here. Those of another row may be far off."""
        self._instance = instance
        self._limit = service_limit
        self.is_tight = _is_mostly_tight(instance, service_limit)
        self._considered = list(starts)
        self._first_service_price = self._considered[0].service_price
        self.best = max(map(self._priced, self._considered), key=lambda priced: priced.value)
        self.last_gain = math.inf
        self.was_misled = False
        # A start that has prices is past the first stage.
        self.stage = int(len(self.best.iterate.ticks) > 1)
        self._latest = self.best.iterate
        # Where jobs may be late, even the first stage leaves arcs out, and can end far below where it began.
        self._highest_of_a_stage = self.best.value if service_limit and not self.stage else -math.inf
        self._value_before_the_stage = self.best.value
        self._steps_taken = 0
        self._retries = 0

    @property
    def is_done(self) -> bool:
        return self.stage >= len(STAGES)

    def consider(self, starts: Sequence[Iterate]) -> None:
        """Go on from one of these, if it is worth more than the best."""
        for start in starts:
            is_new = not any(start is old for old in [self.best.iterate, *self._considered])
            if is_new and (priced := self._priced(start)).value > self.best.value:
                self.best = priced
                self._latest = start
        self._considered = list(starts)

    def run(self, stages: int, clock: Clock) -> Priced:
        """Go on until so many stages are done."""
        while self.stage < min(stages, len(STAGES)) and clock() < 1:
            self.advance(clock)
        return self.best

    def advance(self, clock: Clock) -> None:
        """Run the next stage, or the rest of one that a clock cut short."""
        stage = (_TIGHT_STAGES if self.is_tight else STAGES)[self.stage]
        more = _MORE_ARCS**self._retries
        lists_all = self._limit == 0 and (self.stage < _FULL_STAGES or self.is_tight or self._retries > 0)
        reach = math.inf if lists_all else more * stage.softness.reach
        softness = stage.softness._replace(reach=reach, arcs=more * stage.softness.arcs)
        start = self._latest.on(grid(self._instance, self.stage, self._limit))
        ascent = Ascent(self._instance, start, self._limit, softness)
        if not ascent.jobs.usable:
            self.stage = len(STAGES)
            return
        found = self._priced(ascent.run(stage.steps - self._steps_taken, clock))
        self.best = max(self.best, found, key=lambda priced: priced.value)
        self._latest = self.best.iterate if _falls_short(found.value, self.best.value) else found.iterate
        self._steps_taken += ascent.steps_taken
        if clock() >= 1 and self._steps_taken < stage.steps:
            return
        self._steps_taken = 0
        self.last_gain = (self.best.value - self._value_before_the_stage) / (abs(self.best.value) or 1)
        self._value_before_the_stage = self.best.value
        self.was_misled = _falls_short(found.value, self._highest_of_a_stage)
        if self.was_misled and self._retries < _MOST_RETRIES:
            self._retries += 1
        else:
            self._highest_of_a_stage = max(self._highest_of_a_stage, found.value)
            self.stage += 1

    def _priced(self, iterate: Iterate) -> Priced:
        if self._limit == math.inf or not iterate.service_price:
            iterate = iterate._replace(service_price=self._first_service_price)
        refund = iterate.service_price * self._limit if self._limit < math.inf else 0.0
        duals = iterate.multipliers(self._instance)
        spend(_VALUE_S + _VALUED_MODE_S * len(batch.mode_table(self._instance).job))
        return Priced(relaxation.lagrangian(self._instance, duals, self._limit, refund), iterate)


def _is_mostly_tight(instance: batch.Instance, service_limit: float) -> bool:
    if len(instance.jobs) > _MOST_TIGHT_JOBS:
        return False
    typical = scales(instance)
    modes = batch.mode_table(instance)
    earliest, latest = start_windows(instance, modes, service_limit)
    leeway = (latest - earliest)[modes.first[:-1]]
    switching = min(partition.boot.ticks + partition.shutdown.ticks for partition in instance.partitions)
    is_tight = leeway < max(2 * typical.window / STAGES[_WITH_EVENTS].cells, switching)
    return bool(typical.area @ is_tight > _MOSTLY_TIGHT * typical.area.sum())


def _falls_short(value: float, other: float) -> bool:
    return value < other - _MISLED * abs(other)


def grid(instance: batch.Instance, stage: int, service_limit: float) -> Ints:
    typical = scales(instance)
    resources = batch.resource_table(instance)
    boots = [partition.boot.ticks for partition in instance.partitions]
    last = last_useful_tick(instance, service_limit)
    end = max(last, instance.horizon + max(boots))
    most_nodes = _NODES + _NODES_PER_JOB * len(typical.ticks)
    stride = math.ceil(max(typical.window / STAGES[stage].cells, (last - typical.first) / most_nodes))
    steps = union(resources.tariff_ticks, resources.ticks)
    parts = [
        np.arange(typical.first, last, stride),
        steps[steps < end],
        np.array([last, end, instance.horizon, *boots]),
    ]
    if stage >= _WITH_EVENTS:
        modes = batch.mode_table(instance)
        earliest, latest = start_windows(instance, modes, service_limit)
        is_tight = (earliest <= latest) & (latest - earliest < 2 * stride)
        parts += [part[is_tight] for part in (earliest, latest, earliest + modes.ticks, latest + modes.ticks)]
    return union(*parts)
