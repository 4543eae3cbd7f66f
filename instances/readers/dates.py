"""Moments in a table or an option: plain seconds, or dates as people write them."""

import re
import warnings
from datetime import timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from wattbound.core.errors import InputError
from wattbound.instances.readers.table import Table

UTC = ZoneInfo("UTC")
# Plain seconds in this range are taken for Unix time: from 1979 to 2255.
UNIX_TIMES = (3e8, 9e9)
_HAS_ZONE = r"\d:\d\d.*(?:[+-]\d\d(?::?\d\d)?|Z|UTC|GMT)(?: \d{4})?$"
_HAS_YEAR = r"\d{4}|\d\d?[-/.]\w+[-/.]\d\d"
# A spreadsheet stores a date as days since 1900. These are 1970 and 2201.
SPREADSHEET_DAYS = (25_569, 110_000)


class Moments(NamedTuple):
    """A column of times.

    Attributes:
        seconds: NaN where a cell is blank. If they are `dates`, it is Unix time.
        unzoned: Whether some dates named no zone.
        could_be_later: Where a time lies in the hour that happens twice, and was taken as the first.
    """

    seconds: pd.Series
    dates: bool
    unzoned: bool
    could_be_later: pd.Series


def zone_of(name: str | None) -> ZoneInfo:
    try:
        return ZoneInfo(name) if name and name.upper() != "UTC" else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f'--timezone: "{name:.60}" is not a time zone. Write it like Europe/London.') from None


def moments(table: Table, column: str, zone: ZoneInfo = UTC, *, in_order: bool = False) -> Moments:
    """A date with no zone is in the one that the column's header names, or else in `zone`.

    When clocks go back, an hour happens twice. A time in it is taken as the first, unless the rows are `in_order` and
    that time has already been seen.
    """
    text = table.cells[column][~table.blank(column)]
    kind = table.typed[column].dtype.kind if column in table.typed and not text.empty else None
    if kind == "m":
        return Moments(table.durations(column), False, False, pd.Series(False, table.cells.index))
    if kind != "M" and not _are_dates(text):
        values = table.numbers(column) * (table.unit_of_time(column) or 1)
        serial = text.str.contains(r"[.,]\d{4}") & bool(values.dropna().between(*SPREADSHEET_DAYS).all())
        table.refuse(column, serial, "looks like a spreadsheet's date number. Format it as a date, or round seconds.")
        return Moments(values, dates=False, unzoned=False, could_be_later=pd.Series(False, values.index))
    if re.match(r"\d{4}-", text.iloc[0]):
        text = text.str.upper()  # ISO 8601's T and Z
    table.refuse(column, ~text.str.contains(_HAS_YEAR), "has no year. Write dates as 2024-03-31 14:05:00.")
    # pandas versions differ on a column that mixes the two kinds, so each is read alone.
    zoned = text.str.contains(_HAS_ZONE)
    stated = _zone_in(table.headers.get(column, ""))
    parts = [_read(table, column, text[zoned], in_order)] if zoned.any() else []
    could_be_later = pd.Series(False, table.cells.index)
    if not zoned.all():
        local = _read(table, column, text[~zoned], in_order).dt.tz_localize(None)
        first_time = ~local.duplicated().to_numpy() if in_order else np.ones(len(local), bool)
        taken, later = (
            local.dt.tz_localize(stated or zone, ambiguous=is_first, nonexistent="shift_forward").dt.tz_convert("UTC")
            for is_first in (first_time, np.zeros(len(local), bool))
        )
        parts.append(taken)
        could_be_later[local.index] = taken != later
    seconds = pd.concat([unix_seconds(part) for part in parts]).reindex(table.cells.index)
    return Moments(seconds, True, not zoned.all() and stated is None, could_be_later)


def _zone_in(header: str) -> tzinfo | None:
    """UTC with any offset, a zone's full name, or a European abbreviation, which stands for summer time too."""
    if found := re.search(r"(?<![a-z])(?:utc|gmt) ?(?:([+-])(\d\d?)(?::?(\d\d))?)?(?![a-z])", header.lower()):
        offset = timedelta(hours=int(found[2] or 0) % 24, minutes=int(found[3] or 0) % 60)
        return timezone(-offset if found[1] == "-" else offset)
    if found := re.search(r"(?<![A-Z])(C|E|W)(?:ET|(?<!W)EST)(?![A-Z])", header.upper()):
        return ZoneInfo({"C": "Europe/Berlin", "E": "Europe/Athens", "W": "Europe/Lisbon"}[found[1]])
    named = re.search(r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w/-]+", header)
    return zone_of(named[0]) if named else None


def _are_dates(text: pd.Series) -> bool:
    first = text[:1]
    return bool(
        (~first.str.fullmatch(r"[-+]?[\d.,' ]+([eE][-+]?\d+)?") | first.str.match(r"\d\d?\.\d\d?\.\d{4}")).any()
    )


def _read(table: Table, column: str, text: pd.Series, is_series: bool) -> pd.Series:
    if column in table.typed:
        return pd.to_datetime(table.typed[column][text.index], utc=True).dt.as_unit("us")
    readings = [_parsed(text, style) for style in _styles(text.iloc[0])]
    # Rows in the standard spelling may stand among any others.
    readings = [reading.fillna(_parsed(text[reading.isna()], _Style("ISO8601"))) for reading in readings]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        unread = max(readings, key=lambda reading: reading.count()).isna()
        table.refuse(column, unread, "is not a date in this column's spelling. Write dates as 2024-03-31 14:05:00.")
    if is_series:
        # Read the wrong way round, a series by the hour would leap a month at each midnight.
        whole = [one for one in whole if one.sort_values().diff().max() < pd.Timedelta(days=1)] or whole
    table.refuse(column, whole[0] != whole[-1], "could be day first or month first. Write dates as 2024-03-31.")
    return whole[0]


class _Style(NamedTuple):
    spelling: str
    day_first: bool = False


def _styles(sample: str) -> list[_Style]:
    """The formats that fit a sample. Dates with dots are day first, and those that start with the year are not."""
    if re.match(r"\d{4}-\d\d-\d\d", sample) and not sample.upper().endswith(("M", "UTC", "GMT")):
        return [_Style("ISO8601")]
    orders = [False] if re.match(r"\d{4}", sample) else [True] if re.match(r"\d+\.", sample) else [False, True]
    with warnings.catch_warnings(action="ignore"):
        return [_Style(guess_datetime_format(sample, dayfirst=first) or "mixed", first) for first in orders]


def _parsed(text: pd.Series, style: _Style) -> pd.Series:
    """NaT for a year outside 1970 to 2200, which can only be a slip."""
    with warnings.catch_warnings(action="ignore"):
        found = pd.to_datetime(text, format=style.spelling, dayfirst=style.day_first, errors="coerce", utc=True)
    return found.where(found.dt.year.between(1970, 2200)).dt.as_unit("us")


def unix_seconds(found: pd.Series) -> pd.Series:
    return (found - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def moment(given: object, option: str = "--start", zone: ZoneInfo = UTC, epoch: float = 0) -> float:
    """An option as seconds on a trace's own clock. It may be a date, and the clock then starts at Unix time `epoch`."""
    try:
        found = moments(Table(pd.DataFrame({"value": [str(given)]}, dtype=str), ""), "value", zone)
    except InputError as error:
        raise InputError(f"{option}: {str(error).partition('value: ')[2]}") from None
    if not (seconds := float(found.seconds[0])) >= 0:
        raise InputError(f'{option}: "{given}" is neither seconds, 0 or more, nor a date such as 2024-03-31.')
    return seconds - epoch if found.dates else seconds


def as_date(unix_time: float, zone: ZoneInfo = UTC) -> str:
    return f"{pd.Timestamp(round(unix_time), unit='s', tz='UTC').tz_convert(zone):%Y-%m-%d %H:%M:%S}"


def shown(seconds: float, epoch: float = 0) -> str:
    """Seconds on a trace's clock, with the date if that is known."""
    dated = UNIX_TIMES[0] < seconds + epoch < UNIX_TIMES[1]
    return f"{seconds:.0f} ({as_date(seconds + epoch)})" if dated else f"{seconds:.0f}"
