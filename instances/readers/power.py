"""A table of time and watts: a power cap that changes, or the readings of a meter."""

import re
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats
from wattbound.instances.readers.dates import UNIX_TIMES, moments
from wattbound.instances.readers.layouts import given_layout, remark_in
from wattbound.instances.readers.rows import read_table
from wattbound.instances.readers.sheets import read_trace
from wattbound.instances.readers.signal_columns import choose_columns

_WATTS_IN = {"w": 1, "watt": 1, "watts": 1, "kw": 1e3, "kilowatts": 1e3, "mw": 1e6, "megawatts": 1e6}
_COLUMNS = {"time": ["time"], "watts": ["watts", "kw", "mw"]}
_UNLIMITED = ("inf", "infinite", "unlimited")


class Watts(NamedTuple):
    """Each of `values` holds from its time. It is NaN where the table is blank. `dated` times are Unix time."""

    times: Floats
    values: Floats
    dated: bool


def read_watts(path: Path, zone: ZoneInfo, columns: str | None = None) -> Watts:
    """The header, or `columns` with pairs THEIR_NAME=time and THEIR_NAME=watts, must give the unit of power."""
    sheet = read_trace(path)
    text = sheet.text
    if columns:
        layout = given_layout(text, str(path), columns, _COLUMNS)
        time, value = (layout.position(aliases) for aliases in _COLUMNS.values())
        if time is None or value is None:
            raise InputError(f'{path}: name both of its columns, as in --meter-columns "t=time (ms),power=kW".')
        header = f"{layout.names[value]} {remark_in(layout.headers[value])}"
        are_ends = False
    else:
        layout, time, value, are_ends = choose_columns(text, str(path), "power", None, None)
        header = layout.headers[value]
    words = re.findall(r"[a-z]+", re.sub(r"(?<![a-z])(k|m|kilo|mega)[ _-](?=w)", r"\1", header.lower()))
    units = {_WATTS_IN[word] for word in words if word in _WATTS_IN}
    if not units and {"wh", "kwh", "mwh"} & set(words):
        raise InputError(f'{path}: has energy, and not power. Divide it by the hours of a step, and head it "kW".')
    if len(units) != 1 or are_ends:
        raise InputError(
            f'{path}: its header must name the times from which the values hold, and their unit, as in "time,watts" or '
            '"from,cap (kW)". For a meter, --meter-columns can name them.'
        )
    table = read_table(sheet, str(path), layout, {"time": time, "watts": value})
    found = moments(table, "time", zone, in_order=True)
    table.refuse("time", found.seconds.isna(), "is not a time. Fill it in, or remove the line.")
    cells = table.cells.watts
    watts = table.rewritten("watts", cells.mask(cells.str.lower().isin(_UNLIMITED), "")).numbers("watts")
    if watts.isna().all():
        raise InputError(f'{path}: its column "{layout.headers[value]}" has no values. Fill it in.')
    table.refuse("watts", watts < 0, "is negative. Correct it.")
    rows = pd.DataFrame({"time": found.seconds, "watts": watts * units.pop()}).drop_duplicates()
    table.refuse("time", rows.time.duplicated(), "comes twice, with two values. Keep one.")
    times, values = rows.sort_values("time").to_numpy(float).T
    return Watts(times, values, found.dates or UNIX_TIMES[0] < times[0] < UNIX_TIMES[1])
