"""Prices and carbon intensities over time: one reader for `audit` and `generate batch`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError, some
from wattbound.core.files import FilePath
from wattbound.core.schema import Floats
from wattbound.instances.readers.dates import UNIX_TIMES, UTC, as_date, moment, moments
from wattbound.instances.readers.layouts import Layout, candidates, first_lines, simplified, split
from wattbound.instances.readers.rows import read_table
from wattbound.instances.readers.sheets import read_trace
from wattbound.instances.readers.units import GRAMS, NO_CURRENCY, Unit, carbon_unit, price_unit

Kind = Literal["price", "carbon"]
_NOUN = {"price": "price", "carbon": "carbon intensity"}
_WEEK_S = 7 * 86_400
# A step that is this many times the longest usual one is a gap. Past a week, the value before it cannot stand in.
_GAP_STEPS, _LONGEST_GAP_S = 1.5, _WEEK_S
_TIME = r"time|date|^from$|^start|^period|^hour$|^t$|^utc$|^mtu"
# Under such a header, a value holds until its time, and not from it.
_INTERVAL_END = r"(?<![a-z])(end|ending|until)(?![a-z])|^to$|end(time|date)"
_VALUE = {"price": r"price|preis|tariff|cost|eur|usd|gbp|lmp|rate", "carbon": r"carbon|co2|intensity|emission|moer"}
# No grid is this clean throughout, so such figures are not grams.
_LEAST_PEAK_GRAMS = 3


@dataclass(frozen=True)
class Signal:
    """Each of `values`, in `unit` per kWh, holds from its time until the next, and the last until `until`.

    Times are Unix time if it is `dated`, and else seconds from the start of whatever it is applied to.
    """

    kind: Kind
    origin: str
    unit: str
    times: Floats
    values: Floats
    until: float
    dated: bool
    notes: tuple[str, ...] = ()

    def covers(self, begin: float, end: float) -> bool:
        return bool(self.times[0] <= begin and end <= self.until)

    def integral(self, times: Floats) -> Floats:
        """From its first time to each of these. The last value holds for ever."""
        running = np.append(0, np.cumsum(self.values[:-1] * np.diff(self.times)))
        step = np.searchsorted(self.times, times, side="right").clip(1) - 1
        return running[step] + self.values[step] * (times - self.times[step])


class Source(NamedTuple):
    """A file or a number, with what the options say of it."""

    kind: Kind
    given: FilePath | float
    unit: str | None = None
    column: str | None = None


def sources(
    price: tuple[FilePath | float | None, str | None, str | None],
    carbon: tuple[FilePath | float | None, str | None, str | None],
) -> list[Source]:
    """The signals that were given, from each one's options: its file or number, its unit and its column."""
    found: list[Source] = []
    kinds: tuple[Kind, Kind] = ("price", "carbon")
    for kind, (given, unit, column) in zip(kinds, (price, carbon), strict=True):
        if given is not None:
            found.append(Source(kind, given, unit, column))
        elif unit or column:
            raise InputError(f"--{kind}-unit and --{kind}-column describe --{kind}. Give it too, or leave them out.")
    return found


def read_signal(source: Source, zone: ZoneInfo = UTC) -> Signal:
    if (constant := _as_number(source)) is not None:
        unit = _unit(source, None, np.array([constant]))
        note = f"The {_NOUN[source.kind]} is {constant * unit.factor:g} {unit.name} per kWh throughout."
        values = np.array([constant * unit.factor])
        return Signal(source.kind, f"--{source.kind}", unit.name, np.zeros(1), values, np.inf, False, (note,))
    path = Path(str(source.given))
    text = read_trace(path)
    layout, time, value = _columns(text, source)
    table = read_table(text, str(path), layout, {"time": time, source.kind: value})
    found, figures = moments(table, "time", zone, in_order=True), table.numbers(source.kind)
    table.refuse("time", found.seconds.isna() & figures.notna(), "is not a time. Fill it in, or remove the line.")
    rows = pd.DataFrame({"time": found.seconds, "value": figures}).dropna().drop_duplicates()
    table.refuse("time", rows.time.duplicated(), "comes twice, with two values. Keep one region, and check --timezone.")
    if source.kind == "carbon":
        table.refuse("carbon", rows.value < 0, "is negative. Correct it, or leave it empty.")
    if len(rows) < 2:
        raise InputError(f"{path}: has fewer than two rows of time and {source.kind}. For a constant, give a number.")
    times, values = rows.sort_values("time").to_numpy(float).T
    if re.search(_INTERVAL_END, layout.headers[time].lower()):
        times = np.append(2 * times[0] - times[1], times[:-1])
    unit, dated = _unit(source, layout.headers[value], values), found.dates or UNIX_TIMES[0] < times[0] < UNIX_TIMES[1]
    if times[-1] > UNIX_TIMES[1 if dated else 0]:
        raise InputError(f"{path}: its times are too large to be seconds. Write them as dates, or as Unix seconds.")
    note = f'The {_NOUN[source.kind]} is the column "{layout.headers[value]}" of {path.name}, in {unit.name} per kWh'
    note += "" if unit.factor == 1 else f" once multiplied by {unit.factor:g}"
    note += f"; its times name no zone, and are taken as {zone}." if found.unzoned else "."
    until = times[-1] + np.median(np.diff(times[-10:]))
    return Signal(source.kind, str(path), unit.name, times, values * unit.factor, float(until), dated, (note,))


def aligned(
    signal: Signal, begin: float | None, seconds: float, starts: Sequence[object], zone: ZoneInfo = UTC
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
    times, notes = signal.times[first:] - zero, list(signal.notes)
    if signal.dated and zero != begin:
        notes.append(
            f"The {_NOUN[signal.kind]} is not that of the log's own dates: it is taken from {as_date(zero, zone)} on."
        )
    notes += _gaps(signal, times, seconds)
    return replace(
        signal,
        times=times.clip(0),
        values=signal.values[first:],
        until=signal.until - zero,
        dated=False,
        notes=tuple(notes),
    )


def _gaps(signal: Signal, times: Floats, seconds: float) -> list[str]:
    """A change of step is no gap, so the usual step is the longest that a hundredth of the rows have."""
    steps = np.diff(times)[times[:-1] < seconds]
    if not len(steps) or not signal.dated:
        return []
    usual = np.quantile(np.diff(signal.times), 0.99, method="lower")
    gaps = steps[steps > _GAP_STEPS * usual]
    if gaps.max(initial=0) > _LONGEST_GAP_S:
        at = as_date(signal.times[len(signal.times) - len(times) + np.argmax(steps)])
        raise InputError(
            f"{signal.origin}: has no value for {gaps.max() / 86_400:,.0f} days after {at} UTC. Fill the gap."
        )
    hours = float(np.sum(gaps - usual)) / 3600
    return (
        [f"The {_NOUN[signal.kind]} is missing for {hours:,.1f} hours in all; the value before each gap stands in."]
        if len(gaps)
        else []
    )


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


def _columns(text: str, source: Source) -> tuple[Layout, int, int]:
    """The table's layout, and the places of its time and its value."""
    lines = first_lines(text)
    for layout in candidates(text):
        below = next((line for line in lines[layout.skip :] if line.strip(f"{layout.separator} ")), "")
        cells, filled = split(below, layout.separator), [k for k, header in enumerate(layout.headers) if header]
        if len(filled) < 2 or len(cells) < len(filled) or not any(cell[:1].isdigit() for cell in cells):
            continue
        if len(filled) == 2 and all(re.match(r"[-+]?\d", layout.headers[k]) for k in filled):
            return replace(layout, headers=("time", source.kind), skip=layout.skip - 1, header_lines=0), 0, 1
        times = [k for k in filled if re.search(_TIME, layout.names[k])] or filled[:1]
        if {"date", "time"} <= set(layout.names) or {"date", "hour"} <= set(layout.names):
            raise InputError(f"{source.given}: has the date and the time in two columns. Join them in one.")
        others = [k for k in filled if k not in times]
        if source.column:
            values = [k for k in others if layout.headers[k].lower() == source.column.lower()]
            values = values or [k for k in others if layout.names[k] == simplified(source.column)]
        else:
            values = (
                others
                if len(others) == 1
                else [k for k in others if re.search(_VALUE[source.kind], layout.headers[k].lower())]
            )
        if len(values) != 1:
            names = some([layout.headers[k] for k in values or others], 8)
            raise InputError(
                f"{source.given}: which column is the {source.kind}? Give --{source.kind}-column, one of {names}."
            )
        # A column that says it is UTC or Unix time is safer than one in local time.
        lowered = [header.lower() for header in layout.headers]
        time = min(
            times, key=lambda k: (not re.search("utc|unix", lowered[k]), bool(re.search(_INTERVAL_END, lowered[k])))
        )
        return layout, time, values[0]
    raise InputError(f"{source.given}: is not a table of time and {source.kind}.")


def _unit(source: Source, header: str | None, values: Floats) -> Unit:
    """From the option, or else the header. A table of prices must state it, as a slip would be a thousandfold."""
    text = source.unit or header or ""
    if unit := (price_unit if source.kind == "price" else carbon_unit)(text):
        return unit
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
