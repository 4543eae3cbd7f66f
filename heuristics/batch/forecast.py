"""What online methods see of a tariff: its true value now, and its forecast for the next 24 hours.

Beyond those, they take each day to be the same.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.cells import cell_of
from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import MAX_TICK, Floats, Ints, column, derived
from wattbound.heuristics.batch.cluster import call_kernel
from wattbound.problems import batch
from wattbound.problems.batch.tables import steps_of

DAY_S = 86_400
# A later start must be cheaper by this share, so that rounding holds no job back.
_WORTH_WAITING = 1e-9


class Tariffs(NamedTuple):
    """By partition and step, from each of `ticks` on: the true `values`, and their `forecast`. A `day` is in ticks."""

    ticks: Ints
    values: Floats
    forecast: Floats
    day: int

    def visible(self, now: int) -> tuple[Ints, Floats]:
        """The steps during [now, now + day), the first of them cut to begin now, and their values by partition."""
        first = int(np.searchsorted(self.ticks, now, side="right")) - 1
        stop = int(np.searchsorted(self.ticks, now + self.day))
        seen = self.forecast[:, first:stop].copy()
        seen[:, 0] = self.values[:, first]
        return np.maximum(self.ticks[first:stop], now), seen


def day_ticks(instance: batch.Instance) -> int:
    return max(round(min(DAY_S / instance.tick_s, MAX_TICK)), 1)


@derived
def tariffs_of(instance: batch.Instance) -> Tariffs:
    resources = batch.resource_table(instance)
    ticks = resources.tariff_ticks
    values = np.array([tariff.at(ticks) for tariff in resources.tariffs])
    forecast = np.array([steps_of(tariff, "forecast").at(ticks) for tariff in instance.tariffs])
    return Tariffs(ticks, values, forecast, day_ticks(instance))


class Day(NamedTuple):
    """Room for one partition's visible steps: their `ticks` from now, their `values`, and the `sums` up to each."""

    ticks: Ints
    values: Floats
    sums: Floats


def new_day(tariffs: Tariffs) -> Day:
    size = len(tariffs.ticks) + 1
    return Day(np.zeros(size, np.int64), np.zeros(size), np.zeros(size))


@inner
def look_ahead(tariffs: Tariffs, partition: int, now: int, day: Day) -> int:
    """Fill `day`, and return its steps. One more entry holds its end."""
    first = cell_of(tariffs.ticks, now)
    steps = 0
    while first + steps < len(tariffs.ticks) and tariffs.ticks[first + steps] < now + tariffs.day:
        day.ticks[steps] = max(tariffs.ticks[first + steps] - now, 0)
        day.values[steps] = tariffs.forecast[partition, first + steps] if steps else tariffs.values[partition, first]
        steps += 1
    day.ticks[steps] = tariffs.day
    for step in range(steps):
        day.sums[step + 1] = day.sums[step] + day.values[step] * (day.ticks[step + 1] - day.ticks[step])
    return steps


@inner
def sum_until(day: Day, steps: int, tick: int) -> float:
    """The tariff's sum over so many ticks from now."""
    days, tick = divmod(tick, day.ticks[steps])
    step = cell_of(day.ticks[:steps], tick)
    return days * day.sums[steps] + day.sums[step] + day.values[step] * (tick - day.ticks[step])


def cheapest_starts(instance: batch.Instance) -> Ints:
    """For each job, the earliest start within its slack at which its request costs least, in its first partition."""
    jobs, modes, tariffs = batch.job_table(instance), batch.mode_table(instance), tariffs_of(instance)
    partition = np.full(len(jobs.submit), len(instance.partitions) - 1)
    np.minimum.at(partition, modes.job, modes.partition)
    slack = np.where(jobs.started, 0, column(instance.jobs, "slack"))
    starts = jobs.submit.copy()
    call_kernel(instance, _delay, tariffs, new_day(tariffs), partition, jobs.requested, slack, starts)
    return starts


@leaf
def _delay(tariffs: Tariffs, day: Day, partition: Ints, length: Ints, slack: Ints, starts: Ints) -> None:
    for job in range(len(starts)):
        steps = look_ahead(tariffs, partition[job], starts[job], day)
        # Whole days of a job cost the same wherever it starts.
        rest = length[job] % tariffs.day
        latest = min(slack[job], tariffs.day - 1)
        tolerance = _WORTH_WAITING * day.sums[steps]
        best, least = 0, np.inf
        # The cost is linear until the start or the end meets a step.
        for candidate in range(2 * steps + 2):
            edge = day.ticks[candidate // 2]
            delay = min((edge - rest) % tariffs.day if candidate % 2 else edge, latest)
            cost = sum_until(day, steps, delay + rest) - sum_until(day, steps, delay)
            if cost < least - tolerance or (cost <= least + tolerance and delay < best):
                best, least = delay, min(cost, least)
        starts[job] += best
