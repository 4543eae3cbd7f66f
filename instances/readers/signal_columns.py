"""Finding the time and the value among the columns of a table of prices, carbon or watts."""

import re
from dataclasses import replace
from typing import NamedTuple

from wattbound.core.errors import InputError, some
from wattbound.instances.readers.layouts import Layout, candidates, first_lines, remark_in, simplified, split

_TIME = r"time|date|^from$|^start|^period|^hour$|^hourending|^t$|^utc$|^mtu"
_DATE = r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d\d"
_TIME_OF_DAY = r"\d:\d\d|T\d{4}"
_NUMBER = r"[-+−]?[\d.,' ]+([eE][-+]?\d+)?"
# Under a header with such a word, a value holds until its time, and not from it.
_INTERVAL_END = r"\b(end|ending|until|to)\b|end(time|date)|hourending"
# The columns of the US Energy Information Administration's form 930, whose times are the ends of hours.
_EIA_930 = {"ba", "utctime", "hour"}
_VALUE = {
    "price": r"price|preis|tariff|cost|eur|usd|gbp|lmp|rate",
    "carbon": r"carbon|co2|intensity|emission|moer",
    "power": r"watt|power|cap|\bk?w\b",
}


class Chosen(NamedTuple):
    """The places of the `time` and the `value`, and whether the times are the `ends` of intervals."""

    layout: Layout
    time: int
    value: int
    ends: bool


def choose_columns(text: str, origin: str, kind: str, value_name: str | None, time_name: str | None) -> Chosen:
    """`time_name` is passed over if the table lacks it, as it may be meant for another."""
    lines = first_lines(text)
    for layout in candidates(text):
        rows = [split(line, layout.separator) for line in lines[layout.skip :] if line.strip(f"{layout.separator} ")]
        filled = [place for place, header in enumerate(layout.headers) if header]
        if len(filled) < 2 or not rows or len(rows[0]) < len(filled) or not any(cell[:1].isdigit() for cell in rows[0]):
            continue
        if len(filled) == 2 and all(re.match(r"[-+]?\d", layout.headers[place]) for place in filled):
            headless = replace(layout, headers=("time", kind), skip=layout.skip - 1, header_lines=0)
            return Chosen(headless, 0, 1, ends=False)
        samples = {place: [row[place] for row in rows if place < len(row) and row[place]] for place in filled}
        times = [
            place
            for place, cells in samples.items()
            if re.search(_TIME, layout.names[place]) or (cells and re.match(_DATE, cells[0]))
        ] or filled[:1]
        if time_name and (named := _named(layout, filled, time_name)):
            times = named[:1]
            headers = list(layout.headers)
            headers[times[0]] += remark_in(time_name)
            layout = replace(layout, headers=tuple(headers))
        time = _time_column(layout, {place: samples[place] for place in times}, origin)
        others = {place: cells for place, cells in samples.items() if place not in times}
        ends = _names_an_end(layout.headers[time]) or set(layout.names) >= _EIA_930
        return Chosen(layout, time, _value_column(layout, others, origin, kind, value_name), ends)
    raise InputError(f"{origin}: is not a table of time and {kind}.")


def _named(layout: Layout, places: list[int], name: str) -> list[int]:
    exact = [place for place in places if layout.headers[place].lower() == name.lower()]
    return exact or [place for place in places if layout.names[place] == simplified(name)]


def _names_an_end(header: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).lower()
    return re.search(_INTERVAL_END, words) is not None


def _time_column(layout: Layout, samples: dict[int, list[str]], origin: str) -> int:
    """A full time is best, then one that says it is UTC or Unix time, and then the start of an interval."""

    def is_date_alone(place: int) -> bool:
        cells = samples[place]
        return bool(cells and re.match(_DATE, cells[0])) and not any(re.search(_TIME_OF_DAY, cell) for cell in cells)

    def is_hour_alone(place: int) -> bool:
        return all(re.fullmatch(r"\d\d?(:\d\d){0,2}( ?[AP]M)?", cell) for cell in samples[place])

    filled = [place for place in samples if samples[place]] or list(samples)
    whole = [place for place in filled if not is_date_alone(place) and not is_hour_alone(place)]
    if not whole and any(map(is_date_alone, filled)) and any(map(is_hour_alone, filled)):
        raise InputError(f"{origin}: has the date and the time of day in two columns. Join them in one.")

    def doubts(place: int) -> tuple[bool, bool]:
        header = layout.headers[place]
        return not re.search("utc|unix|gmt", header.lower()), _names_an_end(header)

    return min(whole or filled, key=doubts)


def _value_column(layout: Layout, samples: dict[int, list[str]], origin: str, kind: str, name: str | None) -> int:
    numeric = [place for place, cells in samples.items() if any(re.fullmatch(_NUMBER, cell) for cell in cells)]
    numeric = numeric or list(samples)
    if name:
        values = _named(layout, list(samples), name)
    elif len(numeric) == 1:
        values = numeric
    else:
        values = [place for place in numeric if re.search(_VALUE[kind], layout.headers[place].lower())]
    if len(values) != 1:
        names = some([layout.headers[place] for place in values or numeric], 14)
        remedy = "Keep just" if kind == "power" else f"Give --{kind}-column,"
        raise InputError(f"{origin}: which column is the {kind}? {remedy} one of {names}.")
    return values[0]
