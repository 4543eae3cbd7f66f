"""Instances of `provisioning`, with the figures of Duy et al."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats, Ints
from wattbound.instances.readers.dates import moment, shown
from wattbound.instances.readers.hardware import Hardware, with_hardware
from wattbound.instances.readers.web import Series, read_series
from wattbound.problems import provisioning

_REQUESTS_PER_CORE = 1000
_DAY_S = 86_400


def generate(
    rng: np.random.Generator,
    *,
    trace: Annotated[
        Path | None, Field(description="An access log, a CSV of time and count, or a count a line.")
    ] = None,
    step: Annotated[float | None, Field(gt=0, description="Seconds between plain counts (default: 1).")] = None,
    start: Annotated[str | float | None, Field(description="Where to begin: the trace's seconds, or a date.")] = None,
    window: Annotated[float | None, Field(gt=0, description="Seconds to keep (default: all, or one day).")] = None,
    servers: Annotated[int, Field(ge=1, le=10**6, description="Servers in the cluster.")] = 16,
    cores: Annotated[int, Field(ge=1, le=10**4, description="Cores in each; one serves 1,000 requests a tick.")] = 4,
    tick: Annotated[float, Field(ge=1e-3, le=1e6, description="Seconds in a tick.")] = 5,
    initially_on: Annotated[int | None, Field(ge=0, description="Servers on at first (default: enough).")] = None,
    idle_watts: Annotated[float, Field(ge=0, description="A server's power when on and idle.")] = 100,
    peak_watts: Annotated[float, Field(ge=0, description="Its power at full load.")] = 160,
    hardware: Hardware = None,
) -> provisioning.Instance:
    """Web requests by tick, scaled so that their peak fills the cluster."""
    fields: dict[str, Any] = {
        "tick_s": tick,
        "servers": servers,
        "initially_on": 0,
        "capacity": _REQUESTS_PER_CORE * cores,
        "idle_watts": idle_watts,
        "peak_watts": peak_watts,
        "off_watts": 7,
        "boot": {"ticks": math.ceil(20 / tick), "watts": 150},
        "shutdown": {"ticks": math.ceil(10 / tick), "watts": 150},
        "load": [],
    }
    hardware_fields = ("capacity", "idle_watts", "peak_watts", "off_watts", "boot", "shutdown")
    fields = with_hardware(hardware, provisioning.Instance, fields, *hardware_fields)
    cluster = provisioning.Instance.parse(fields, "generate provisioning")
    if trace is None:
        if step is not None or start is not None:
            raise InputError("--step and --start describe a trace. Give --trace too, or leave them out.")
        counts = _diurnal(rng, _ticks(window or _DAY_S, tick), tick)
        step_s = tick
        meta = {}
    else:
        series = _cut(read_series(trace, step), start, window, trace)
        counts = series.counts
        step_s = series.step_s
        meta = _account(series)
    load = scaled_load(counts, step_s / tick, servers * cluster.capacity)
    enough = -(-int(load[: cluster.boot.ticks].max(initial=0)) // cluster.capacity)
    return cluster.replace(load=load, initially_on=enough if initially_on is None else initially_on, meta=meta)


def scaled_load(counts: Floats, ticks_per_step: float, peak: int) -> Ints:
    """Finer counts are added up by tick and then scaled. Coarser ones are scaled, and then spread evenly."""
    if ticks_per_step > 1:
        counts = (counts * peak * ticks_per_step / float(counts.max() or 1)).round()
    edges = np.arange(_ticks(len(counts) * ticks_per_step, 1) + 1) / ticks_per_step
    running = np.interp(edges, np.arange(len(counts) + 1), np.append(0, np.cumsum(counts)))
    if ticks_per_step > 1:
        return np.diff(np.floor(running + 1e-4)).clip(0, peak).astype(np.int64)
    by_tick = np.diff(running)
    return np.round(by_tick * peak / (by_tick.max() or 1)).astype(np.int64)


def _ticks(seconds: float, tick: float) -> int:
    if seconds / tick > provisioning.MAX_TICKS:
        raise InputError(f"That is more than the limit of {provisioning.MAX_TICKS:,} ticks. Change --window or --tick.")
    return max(math.ceil(seconds / tick - 1e-9), 1)


def _diurnal(rng: np.random.Generator, ticks: int, tick: float) -> Floats:
    """Poisson requests at a rate that is five times as high at noon as at midnight, with a burst every two hours."""
    seconds = tick * np.arange(ticks)
    rate = 1 - 2 / 3 * np.cos(2 * np.pi * seconds / _DAY_S)
    for begin in rng.integers(ticks, size=rng.poisson(min(ticks * tick / 7200, ticks))):
        rate[begin : begin + math.ceil(rng.exponential(300) / tick)] += rng.exponential(0.4)
    return rng.poisson(40 * rate).astype(float)


def _cut(series: Series, start: str | float | None, window: float | None, trace: Path) -> Series:
    begin = series.first_s if start is None else moment(start)
    offsets = (np.array([begin, begin + (window or math.inf)]) - series.first_s) / series.step_s
    low, high = np.ceil(offsets.clip(0, len(series.counts)) - 1e-9).astype(int)
    if low == high:
        span = f"{shown(series.first_s)} to {shown(series.first_s + len(series.counts) * series.step_s)}"
        raise InputError(f"{trace}: the window is outside the trace, which runs from {span}. Change --start.")
    series.oddities["step outside the window, dropped"] += len(series.counts) - int(high - low)
    return Series(series.counts[low:high], series.step_s, begin, series.rows, series.oddities)


def _account(series: Series) -> dict[str, Any]:
    requests = round(float(series.counts.sum()))
    outages = series.outages()
    notes = [f"Read {series.rows:,} rows, and kept {requests:,} requests in steps of {series.step_s:g} s."]
    notes += [f"{count:,} × {what}." for what, count in (+series.oddities).items()]
    if len(outages):
        notes.append(f"{len(outages):,} × no request for an hour or more, kept; the longest is {outages.max():,.0f} s.")
    return {
        "rows": series.rows,
        "requests": requests,
        "oddities": dict(+series.oddities),
        "outages": len(outages),
        "notes": notes,
    }
