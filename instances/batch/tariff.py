"""A signal as the tariff of a `batch` instance."""

import math

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Fields, Floats
from wattbound.core.steps import Steps
from wattbound.instances.readers.signals import Signal

# So much more of a signal is kept than the instance needs, so that no schedule shelters under a frozen last value.
SPARE_S = 28 * 86_400


def tariff_fields(
    signal: Signal, seconds: float, tick_s: float, surcharge: float, notes: list[str], forecast: Signal | None = None
) -> Fields:
    """The signal, on the instance's clock, for up to so many seconds. A tick gets its mean, and never less than 0."""
    if forecast and forecast.unit != signal.unit:
        raise InputError(f"{signal.origin}: the forecast is in {forecast.unit}, and the values are in {signal.unit}.")
    times = np.append(signal.times, forecast.times if forecast else [])
    changes = (times[times < seconds] / tick_s).round(6)
    ticks = np.union1d(np.floor(changes), np.ceil(changes))
    billed = _by_tick(signal, ticks, tick_s) + surcharge
    columns = {"values": billed.clip(0)}
    if negative := int((billed < 0).sum()):
        notes.append(
            f"{negative:,} of the tariff's {len(billed):,} values are below 0. They count as 0 in the objective, and "
            "in full in the bill."
        )
        columns["billed"] = billed
    if forecast:
        columns["forecast"] = (_by_tick(forecast, ticks, tick_s) + surcharge).clip(0)
    is_new = np.append(True, np.diff(list(columns.values())).any(axis=0))
    kept = {name: values[is_new] for name, values in columns.items()}
    return {"unit": signal.unit, "ticks": ticks[is_new].astype(np.int64), **kept}


def _by_tick(signal: Signal, ticks: Floats, tick_s: float) -> Floats:
    """The mean in each of these ticks."""
    return Steps((signal.times / tick_s).round(6), signal.values).over(ticks, ticks + 1)


def daily_wave(rng: np.random.Generator, seconds: float) -> Signal:
    """A made-up carbon intensity by the half hour: high in the evening, and drifting with the weather."""
    times = np.arange(0, min(seconds, 10**9), 1800.0)
    days = times / 86_400
    weather = np.interp(days, np.arange(0, days[-1] + 2, 2), rng.uniform(0.6, 1.4, math.ceil((days[-1] + 2) / 2)))
    values = np.round(weather * (220 + 70 * np.cos(2 * np.pi * (days - 0.75))), 1)
    note = "The carbon intensity is a made-up daily wave."
    return Signal("carbon", "--daily-carbon", "gCO2", times, values, math.inf, dated=False, notes=(note,))
