"""Prices and carbon intensities over time: one reader for `audit` and `generate batch`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError, unknown
from wattbound.core.files import FilePath
from wattbound.core.schema import Floats
from wattbound.core.steps import Steps
from wattbound.instances.readers.dates import SPREADSHEET_DAYS, UNIX_TIMES, UTC, as_date, moment, moments
from wattbound.instances.readers.layouts import simplified
from wattbound.instances.readers.rows import read_table
from wattbound.instances.readers.sheets import read_trace
from wattbound.instances.readers.signal_columns import choose_columns
from wattbound.instances.readers.units import GRAMS, NO_CURRENCY, Unit, carbon_unit, price_unit

Kind = Literal["price", "carbon"]
_NOUN = {"price": "price", "carbon": "carbon intensity"}
_WEEK_S = 7 * 86_400
# A series is regular if some step comes this often, and makes up this share of all steps. A step that is so many times
# the longest such one is then a gap.
_USUAL_COUNT = 3
_USUAL_SHARE = 0.02
_GAP_STEPS = 1.5
# Gaps are filled without asking only if no value of the series could, in their place, move its sum by this share.
_HARMLESS_SHARE = 0.01
# If more than this share is missing, the values that are there say too little about it.
_MOST_MISSING = 0.1
# The start of a range of times, such as 01.03.2024 00:00 - 01.03.2024 01:00.
_RANGE = r"^(.*\d:\d\d)(?: \([A-Z]+\))? +(?:-|–|to) +\d.*"
Fill = Literal["previous", "mean"]
# No grid is this clean throughout, so such figures are not grams.
_LEAST_PEAK_GRAMS = 3


@dataclass(frozen=True)
class Signal:
    """Each of `values`, in `unit` per kWh, holds from its time until the next, and the last until `until`.

    Times are Unix time if it is `dated`, and else seconds from the start of whatever it is applied to. That start is
    the table's Unix time `zero`, if it had dates.
    """

    kind: Kind
    origin: str
    unit: str
    times: Floats
    values: Floats
    until: float
    dated: bool
    notes: tuple[str, ...] = ()
    zero: float | None = None

    def covers(self, begin: float, end: float) -> bool:
        return bool(self.times[0] <= begin and end <= self.until)

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.times, self.values)


class Source(NamedTuple):
    """A file or a number, with what the options say of it."""

    kind: Kind
    given: FilePath | float
    unit: str | None = None
    column: str | None = None
    time_column: str | None = None


def sources(
    price: tuple[FilePath | float | None, str | None, str | None],
    carbon: tuple[FilePath | float | None, str | None, str | None],
    time_column: str | None = None,
) -> list[Source]:
    """The signals that were given, from each one's options: its file or number, its unit and its column."""
    found: list[Source] = []
    kinds: tuple[Kind, Kind] = ("price", "carbon")
    for kind, (given, unit, column) in zip(kinds, (price, carbon), strict=True):
        if given is not None:
            found.append(Source(kind, given, unit, column, time_column))
        elif unit or column:
            raise InputError(f"--{kind}-unit and --{kind}-column describe --{kind}. Give it too, or leave them out.")
    return found


def starts_of(given: object) -> list[object]:
    """`--signal-start`, which may be left out or be several."""
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def fill_of(name: str | None) -> Fill | None:
    fills: dict[str, Fill] = {fill: fill for fill in get_args(Fill)}
    if name is not None and name.lower() not in fills:
        raise unknown("--fill-gaps", name, fills)
    return None if name is None else fills[name.lower()]


def read_signal(source: Source, zone: ZoneInfo = UTC) -> Signal:
    if (constant := _as_number(source)) is not None:
        unit = _unit(source, None, np.array([constant]))
        note = f"The {_NOUN[source.kind]} is {constant * unit.factor:g} {unit.name} per kWh throughout."
        values = np.array([constant * unit.factor])
        return Signal(source.kind, f"--{source.kind}", unit.name, np.zeros(1), values, np.inf, False, (note,))
    path = Path(str(source.given))
    sheet = read_trace(path)
    layout, time, value, are_ends = choose_columns(
        sheet.text, str(path), source.kind, source.column, source.time_column
    )
    table = read_table(sheet, str(path), layout, {"time": time, source.kind: value})
    table = replace(table, cells=table.cells.assign(time=table.cells.time.str.replace(_RANGE, r"\1", regex=True)))
    found = moments(table, "time", zone, in_order=True)
    figures = table.numbers(source.kind)
    table.refuse("time", found.seconds.isna() & figures.notna(), "is not a time. Fill it in, or remove the line.")
    rows = pd.DataFrame({"time": found.seconds, "value": figures}).dropna().drop_duplicates()
    table.refuse("time", rows.time.duplicated(), "comes twice, with two values. Keep one region, and check --timezone.")
    if source.kind == "carbon":
        table.refuse("carbon", rows.value < 0, "is negative. Correct it, or leave it empty.")
    if len(rows) < 2:
        raise InputError(f"{path}: has fewer than two rows of time and {source.kind}. For a constant, give a number.")
    times, values = rows.sort_values("time").to_numpy(float).T
    if not found.dates and SPREADSHEET_DAYS[0] <= times[0] <= times[-1] <= SPREADSHEET_DAYS[1]:
        raise InputError(f"{path}: its times look like a spreadsheet's date numbers. Format them as dates.")
    if are_ends:
        times = np.append(2 * times[0] - times[1], times[:-1])
    unit = _unit(source, layout.headers[value], values)
    dated = found.dates or UNIX_TIMES[0] < times[0] < UNIX_TIMES[1]
    if times[-1] > UNIX_TIMES[1 if dated else 0]:
        raise InputError(f"{path}: its times are too large to be seconds. Write them as dates, or as Unix seconds.")
    note = f'The {_NOUN[source.kind]} is the column "{layout.headers[value]}" of {path.name}, in {unit.name} per kWh'
    note += "" if unit.factor == 1 else f" once multiplied by {unit.factor:g}"
    note += f"; its times name no zone, and are taken as {zone}." if found.unzoned else "."
    note += " Each value holds until its time." if are_ends else ""
    until = times[-1] + np.median(np.diff(times[-10:]))
    return Signal(source.kind, str(path), unit.name, times, values * unit.factor, float(until), dated, (note,))


def aligned(
    signal: Signal,
    begin: float | None,
    seconds: float,
    starts: Sequence[object],
    zone: ZoneInfo = UTC,
    fill: Fill | None = None,
) -> Signal:
    """The signal on a clock that reads 0 at Unix time `begin`, or at the first of `starts` that leaves enough of it."""
    if not signal.dated:
        zero = 0.0
        if not signal.covers(0, seconds):
            span = f"{signal.times[0]:,.0f} to {signal.until:,.0f}"
            raise InputError(f"{signal.origin}: covers seconds {span}, but 0 to {seconds:,.0f} are needed. Extend it.")
    else:
        choices = [moment(start, "--signal-start", zone) for start in starts] or ([] if begin is None else [begin])
        if (fitting := next((one for one in choices if signal.covers(one, one + seconds)), None)) is None:
            raise _out_of_reach(signal, begin, choices, seconds, zone)
        zero = fitting
    first = max(int(np.searchsorted(signal.times, zero, side="right")) - 1, 0)
    times = signal.times[first:] - zero
    notes = list(signal.notes)
    if signal.dated and zero != begin:
        notes.append(
            f"The {_NOUN[signal.kind]} is not that of the log's own dates: it is taken from {as_date(zero, zone)} on."
        )
    on_the_clock = replace(
        signal,
        times=times,
        values=signal.values[first:],
        until=signal.until - zero,
        dated=False,
        notes=tuple(notes),
        zero=zero if signal.dated else None,
    )
    filled = _filled(on_the_clock, _usual_step(signal.times), seconds, fill)
    begun = int(np.searchsorted(filled.times, 0, side="right")) - 1
    return replace(filled, times=filled.times[begun:].clip(0), values=filled.values[begun:])


def _usual_step(times: Floats) -> float:
    """The longest that is common, as a change of step is no gap. It is infinite if the table just lists its changes."""
    steps, counts = np.unique(np.diff(times), return_counts=True)
    common = steps[(counts >= _USUAL_COUNT) & (counts >= _USUAL_SHARE * counts.sum())]
    return float(common[-1]) if len(common) else np.inf


def _filled(signal: Signal, step: float, seconds: float, fill: Fill | None) -> Signal:
    """The signal with its gaps in the first so many seconds filled, if the user said how, or it hardly matters."""
    before = np.flatnonzero(np.diff(signal.times) > _GAP_STEPS * step)
    begin = signal.times[before] + step
    missing_s = signal.times[before + 1].clip(0, seconds) - begin.clip(0, seconds)
    if not missing_s.any():
        return signal
    known = signal.values[signal.times < seconds]
    furthest = np.maximum(known.max() - signal.values[before], signal.values[before] - known.min())
    at_stake = furthest @ missing_s > _HARMLESS_SHARE * np.abs(known).mean() * seconds
    missing = f"is missing for {missing_s.sum() / 3600:,.1f} hours in all"
    if fill is None and (at_stake or missing_s.sum() > _MOST_MISSING * seconds):
        longest = begin[np.argmax(missing_s)]
        when = f"second {longest:,.0f}" if signal.zero is None else f"{as_date(longest + signal.zero)} UTC"
        raise InputError(
            f"{signal.origin}: the {_NOUN[signal.kind]} {missing}, longest from {when}, which could move the result. "
            "Fill it in, or give --fill-gaps mean or --fill-gaps previous."
        )
    if fill == "mean":
        times = np.insert(signal.times, before + 1, begin)
        values = np.insert(signal.values, before + 1, known.mean())
        signal = replace(signal, times=times, values=values)
    stand_in = "the mean of the other values" if fill == "mean" else "the value before each gap"
    return replace(signal, notes=(*signal.notes, f"The {_NOUN[signal.kind]} {missing}; {stand_in} stands in."))


def _out_of_reach(
    signal: Signal, begin: float | None, tried: list[float], seconds: float, zone: ZoneInfo
) -> InputError:
    span = f"{signal.origin}: covers {as_date(signal.times[0], zone)} to {as_date(signal.until, zone)}"
    if signal.until - signal.times[0] < seconds:
        return InputError(f"{span}, which is too short: {seconds / 86_400:,.1f} days are needed. Give a longer signal.")
    need = (
        f"{as_date(tried[0], zone)} to {as_date(tried[0] + seconds, zone)} is needed"
        if tried
        else "the log has no dates"
    )
    # The same weekday and hour keep the log's daily and weekly rhythm in step with the signal's.
    alike = signal.times[0] + ((begin or 0) - signal.times[0]) % _WEEK_S
    example = as_date(alike if begin is not None and signal.covers(alike, alike + seconds) else signal.times[0], zone)
    return InputError(f'{span}, but {need}. To use its dates all the same, give --signal-start "{example}".')


def _as_number(source: Source) -> float | None:
    text = str(source.given).strip()
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?|nan|-?inf", text):
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f'--{source.kind}: "{text}" could be thousands or a decimal. Write it with a point, or none.')
    number = float(text.replace(",", "."))
    if not abs(number) < 1e12 or (number < 0 and source.kind == "carbon"):
        raise InputError(f"--{source.kind}: {text} is not a possible figure per kWh.")
    return number


def _unit(source: Source, header: str | None, values: Floats) -> Unit:
    """From the option, or else the header. A table of prices must state it, as a slip would be a thousandfold."""
    text = source.unit or header or ""
    if unit := (price_unit if source.kind == "price" else carbon_unit)(text):
        return unit
    if not source.unit and source.kind == "carbon" and simplified(text) in ("moer", "aoer", "co2moer", "co2aoer"):
        # WattTime's marginal and average operating emissions rates.
        return _unit(source._replace(unit="lb/MWh"), header, values)
    if not source.unit and source.kind == "price" and header is None:
        return Unit(NO_CURRENCY, 1)
    if (
        not source.unit
        and source.kind == "carbon"
        and "wh" not in text.lower()
        and not 0 < values.max() < _LEAST_PEAK_GRAMS
    ):
        return GRAMS
    fault = f'"{source.unit}" is not a known unit' if source.unit else "the unit is not stated, or not understood"
    example = "EUR/MWh or USD/kWh" if source.kind == "price" else "g/kWh, kg/kWh or lb/MWh"
    raise InputError(f"--{source.kind} {source.given}: {fault}. Give --{source.kind}-unit, such as {example}.")
