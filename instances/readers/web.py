"""Request counts over time, from an access log, a table of times and counts, or one count a line."""

import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats
from wattbound.instances.readers.dates import moments, unix_seconds
from wattbound.instances.readers.layouts import Layout, find_layout, first_lines, headless_layout
from wattbound.instances.readers.rows import read_table, require_line_limits
from wattbound.instances.readers.sheets import read_trace
from wattbound.instances.readers.table import Table

MAX_STEPS = 30_000_000
_STAMP = re.compile(r"^[^\[\n]*\[(\d\d?/\w{3}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4})\]", re.MULTILINE)
_COLUMNS = {
    "time": ["time", "timestamp", "datetime", "period", "date", "minute", "second", "seconds", "t"],
    "count": ["count", "counts", "requests", "view", "views", "hits", "load", "value"],
}
_OUTAGE_S = 3600


@dataclass(frozen=True)
class Series:
    """Requests in each `step_s` seconds from `first_s` on. `oddities` counts what was not plain."""

    counts: Floats
    step_s: float
    first_s: float
    rows: int
    oddities: Counter[str]

    def outages(self) -> Floats:
        """The seconds of each stretch of an hour or more with no request."""
        gaps = (np.diff(np.flatnonzero(np.concatenate([[1], self.counts, [1]]))) - 1) * self.step_s
        return gaps[gaps >= _OUTAGE_S]


def read_series(path: Path, step_s: float | None) -> Series:
    sheet = read_trace(path)
    text = sheet.text
    origin = str(path)
    require_line_limits(text, origin, MAX_STEPS)
    if _STAMP.search(text[:100_000]):
        series = _from_log(sheet.whole_text(), origin)
    elif (layout := find_layout(text, _COLUMNS) or _two_columns(text)) is not None:
        series = _from_table(read_table(sheet, origin, layout, _COLUMNS), step_s)
    else:
        series = _from_counts(sheet.whole_text(), origin, step_s or 1)
    if step_s not in (None, series.step_s):
        raise InputError(f"{origin}: has its own times, so --step does not apply. Leave it out.")
    return series


def _two_columns(text: str) -> Layout | None:
    """A table whose header is missing or has other names: time first, and then the count."""
    lines = first_lines(text)
    for skip, line in enumerate(lines):
        if re.fullmatch(r'\s*"?\d[^;,\t|]*[;,\t|]\s*"?[\d.,]+"?\s*', line):
            layout = headless_layout(line, list(_COLUMNS))
            return layout and replace(layout, skip=skip)
    return None


def _from_log(text: str, origin: str) -> Series:
    stamps = pd.Series(_STAMP.findall(text))
    times = pd.to_datetime(stamps, format="%d/%b/%Y:%H:%M:%S %z", errors="coerce", utc=True)
    lines = sum(1 for line in io.StringIO(text, None) if line.strip())
    seconds = unix_seconds(times[times.dt.year.between(1970, 2200)]).to_numpy()
    oddities = Counter({"line with no readable time, dropped": lines - len(seconds)})
    return _binned(seconds, np.ones(len(seconds)), 1, lines, oddities, origin)


def _from_table(table: Table, step_s: float | None) -> Series:
    seconds = moments(table, "time").seconds
    counts = table.numbers("count")
    table.refuse("time", seconds.isna(), "is not a time. Fill it in, or remove the line.")
    table.refuse("count", counts < 0, "is negative. Correct it.")
    distinct = np.unique(seconds)
    steps = pd.Series(np.diff(distinct).round(6)).mode()
    step = float(steps[0]) if len(steps) else step_s or 1
    offset = (seconds - seconds.min()) / step
    table.refuse(
        "time", (offset - offset.round()).abs() > 0.25, f"is off the usual step of {step:g} s. Resample the file."
    )
    oddities = Counter(
        {
            "heading, dropped": table.dropped.total(),
            "repeated time, added up": len(seconds) - len(distinct),
            "empty count, taken as no requests": int(counts.isna().sum()),
            "missing row, taken as no requests": round(offset.max()) + 1 - len(distinct) if len(distinct) else 0,
        }
    )
    return _binned(seconds.to_numpy(), counts.fillna(0).to_numpy(), step, len(seconds), oddities, table.origin)


def _from_counts(text: str, origin: str, step_s: float) -> Series:
    first = re.search(r"^\s*\"?\d[\d.]*\"?\s*$", text[:100_000], re.MULTILINE)
    if first is None:
        raise InputError(f"{origin}: is not an access log, a table of time and count, or one count a line.")
    body = text[first.start() :].replace('"', "").strip()
    if odd := re.search(r"^(?![ \t]*(\d{1,15}(\.\d*)?)?[ \t\r]*$).*", body, re.MULTILINE):
        raise InputError(f'{origin}: "{odd[0].strip():.60}" is not a count. Write one number, 0 or more, on each line.')
    counts = pd.read_csv(io.StringIO(body), header=None, dtype=float)[0].to_numpy()
    headings = sum(1 for line in text[: first.start()].splitlines() if line.strip())
    oddities = Counter(
        {"heading, dropped": headings, "empty line, skipped": max(body.count("\n") + 1 - len(counts), 0)}
    )
    return Series(counts, step_s, 0, len(counts), oddities)


def _binned(seconds: Floats, counts: Floats, step_s: float, rows: int, oddities: Counter[str], origin: str) -> Series:
    if not len(seconds):
        raise InputError(f"{origin}: holds no row with a time. Is it a web trace?")
    if np.ptp(seconds) / step_s > MAX_STEPS:
        raise InputError(f"{origin}: spans more than the limit of {MAX_STEPS:,} steps. Is a date mistyped?")
    bins = np.round((seconds - seconds.min()) / step_s).astype(np.int64)
    return Series(np.bincount(bins, counts).astype(float), step_s, float(seconds.min()), rows, oddities)
