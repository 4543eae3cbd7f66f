"""A signal as the tariff of a `batch` instance."""

import math

import numpy as np

from wattbound.core.schema import Fields
from wattbound.instances.readers.signals import Signal

# So much more of a signal is kept than the instance needs, so that no schedule shelters under a frozen last value.
SPARE_S = 28 * 86_400


def tariff_fields(signal: Signal, seconds: float, tick_s: float, surcharge: float, notes: list[str]) -> Fields:
    """The signal, on the instance's clock, for up to so many seconds. A tick gets its mean, and never less than 0."""
    steps = signal.times[signal.times < seconds] / tick_s
    ticks = np.union1d(np.floor(steps.round(6)), np.ceil(steps.round(6))).astype(np.int64)
    # Only a tick in which the signal changes needs its mean.
    values = signal.values[np.searchsorted(signal.times, (ticks + 1e-6) * tick_s, side="right") - 1]
    mixed = np.isin(ticks, np.floor(steps[steps.round(6) % 1 > 0]))
    begin = ticks[mixed].astype(np.float64) * tick_s
    values[mixed] = (signal.integral(begin + tick_s) - signal.integral(begin)) / tick_s
    values = values + surcharge
    if negative := int((values < 0).sum()):
        notes.append(f"{negative:,} of the tariff's {len(values):,} values are below 0. Only the bill counts that.")
    changes = np.append(True, np.diff(values) != 0)
    fields = {"unit": signal.unit, "ticks": ticks[changes], "values": values[changes].clip(0)}
    return fields | {"billed": values[changes]} if negative else fields


def daily_wave(rng: np.random.Generator, seconds: float) -> Signal:
    """A made-up carbon intensity by the half hour: high in the evening, and drifting with the weather."""
    times = np.arange(0, min(seconds, 10**9), 1800.0)
    days = times / 86_400
    weather = np.interp(days, np.arange(0, days[-1] + 2, 2), rng.uniform(0.6, 1.4, math.ceil((days[-1] + 2) / 2)))
    values = np.round(weather * (220 + 70 * np.cos(2 * np.pi * (days - 0.75))), 1)
    note = "The carbon intensity is a made-up daily wave."
    return Signal("carbon", "--daily-carbon", "gCO2", times, values, math.inf, dated=False, notes=(note,))
