"""What online methods see of a tariff: its true value now, and its forecast for the next 24 hours.

Beyond those, they take each day to be the same.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.cells import cell_of
from wattbound.core.kernel import inner
from wattbound.core.schema import MAX_TICK, Floats, Ints, derived
from wattbound.problems import batch
from wattbound.problems.batch.tables import steps_of

DAY_S = 86_400


class Tariffs(NamedTuple):
    """By partition and step, from each of `ticks` on: the true `values`, and their `forecast`. A `day` is in ticks."""

    ticks: Ints
    values: Floats
    forecast: Floats
    day: int
    has_forecast: bool

    def visible(self, now: int) -> tuple[Ints, Floats]:
        """The steps during [now, now + day), the first of them cut to begin now, and their values by partition."""
        first = int(np.searchsorted(self.ticks, now, side="right")) - 1
        stop = int(np.searchsorted(self.ticks, now + self.day))
        seen = self.forecast[:, first:stop].copy()
        ticks = np.maximum(self.ticks[first:stop], now)
        # A step at which the forecast stays the same would give away that the true tariff changes.
        is_shown = np.full(len(ticks), not self.has_forecast)
        is_shown[:2] = True
        is_shown[1:] |= np.diff(seen).any(axis=0)
        seen[:, 0] = self.values[:, first]
        return ticks[is_shown], seen[:, is_shown]


def day_ticks(instance: batch.Instance) -> int:
    return max(round(min(DAY_S / instance.tick_s, MAX_TICK)), 1)


@derived
def tariffs_of(instance: batch.Instance) -> Tariffs:
    resources = batch.resource_table(instance)
    ticks = resources.tariff_ticks
    values = np.array([tariff.at(ticks) for tariff in resources.tariffs])
    forecast = np.array([steps_of(tariff, "forecast").at(ticks) for tariff in instance.tariffs])
    return Tariffs(ticks, values, forecast, day_ticks(instance), any(one and one.forecast for one in instance.tariffs))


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
