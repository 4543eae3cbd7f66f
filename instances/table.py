"""The one reader of tables, as people and spreadsheets really save them."""

import csv
import io
import re
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, islice
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from wattbound.core.errors import InputError

MAX_ROWS, MAX_LINE = 2_000_000, 1_000_000
_SEPARATORS = ",;\t|"
_HEADER_SEARCH = 50
_BLANKS = ("", "na", "n/a", "nan", "null", "none", "unknown", "-")

# For each column that a reader wants, the headers that may name it, best first.
Columns = Mapping[str, Sequence[str]]


class Spill(NamedTuple):
    """The `columns` of free text that may hold a | unescaped, and the `shapes` of other columns, as patterns."""

    columns: Sequence[str]
    shapes: Mapping[str, str]


@dataclass(frozen=True)
class Layout:
    """`names` are the file's headers, simplified. `skip` is the number of lines before the first row."""

    separator: str
    names: list[str]
    skip: int
    has_header: bool = True

    def position(self, aliases: Sequence[str]) -> int | None:
        return next((self.names.index(name) for name in map(simplified, aliases) if name in self.names), None)


@dataclass(frozen=True)
class Table:
    """Text cells by wanted column, indexed by line number. `dropped` counts the lines that hold no row."""

    cells: pd.DataFrame
    origin: str
    separator: str = ","
    dropped: Counter[str] = field(default_factory=Counter)

    def refuse(self, column: str, bad: pd.Series, fault: str) -> None:
        """Raise an error about the first bad row, if there is one."""
        if bad.any():
            line = int(bad.index[bad.to_numpy(bool)][0])
            raise InputError(f'{self.origin}: line {line}, {column}: "{self.cells[column][line]:.60}" {fault}')

    def blank(self, column: str) -> pd.Series:
        return self.cells[column].str.lower().isin(_BLANKS)

    def numbers(self, column: str) -> pd.Series:
        """NaN where blank. Decimal commas and digit grouping are read, unless the column leaves them ambiguous."""
        text = self.cells[column].str.replace("[ \u00a0\u202f']", "", regex=True)
        decimal = self._decimal_mark(column, text)
        group = "." if decimal == "," else ","
        grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}(\{group}\d{{3}})+(\{decimal}\d*)?")
        text = text.mask(grouped, text.str.replace(group, "")).mask(
            ~grouped & text.str.contains(group, regex=False), "?"
        )
        values = pd.to_numeric(text.str.replace(decimal, "."), errors="coerce").astype(float)
        self.refuse(
            column, ~(values.abs() < 1e18) & ~self.blank(column), "is not a number. Correct it, or leave it empty."
        )
        return values

    def _decimal_mark(self, column: str, text: pd.Series) -> str:
        marked = text[text.str.contains("[.,]")]
        unsure = marked.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
        for sample in marked[~unsure][:1]:
            last = re.findall("[.,]", sample)[-1]
            return last if sample.count(last) == 1 else ".,".replace(last, "")
        if self.separator != ",":
            doubtful = marked.str.contains("[.,]" if self.separator == ";" else ",")
            self.refuse(column, doubtful, "could be thousands or a decimal. Save numbers without digit grouping.")
        return "."

    def seconds(self, column: str) -> pd.Series:
        """Moments, as plain seconds or as dates; NaN where blank. A date with no zone counts as UTC."""
        text = self.cells[column][~self.blank(column)]
        if not self.has_dates(column):
            values = self.numbers(column)
            # Days since 1900, as a spreadsheet stores a date, would pass for seconds.
            serial = text.str.contains(r"[.,]\d{4}") & bool(values.dropna().between(25_569, 110_000).all())
            self.refuse(
                column, serial, "looks like a spreadsheet's date number. Format it as a date, or round seconds."
            )
            return values
        readings = [_dates(text, style) for style in _date_styles(text.iloc[0])]
        # Rows in the standard spelling may stand among any others.
        readings = [reading.fillna(_dates(text[reading.isna()], "ISO8601")) for reading in readings]
        whole = [reading for reading in readings if reading.notna().all()]
        if not whole:
            unread = max(readings, key=lambda reading: reading.count()).isna()
            self.refuse(column, unread, "is not a date in this column's spelling. Write dates as 2024-03-31 14:05:00.")
        self.refuse(column, whole[0] != whole[-1], "could be day first or month first. Write dates as 2024-03-31.")
        return whole[0].reindex(self.cells.index)

    def has_dates(self, column: str) -> bool:
        first = self.cells[column][~self.blank(column)][:1]
        return bool(
            (~first.str.fullmatch(r"[-+]?[\d.,' ]+([eE][-+]?\d+)?") | first.str.match(r"\d\d?\.\d\d?\.\d{4}")).any()
        )


def _date_styles(sample: str) -> list[str]:
    """The formats that fit a sample. Dates with dots are day first, and those that start with the year are not."""
    if re.match(r"\d{4}-\d\d-\d\d", sample) and not sample.upper().endswith("M"):
        return ["ISO8601"]
    orders = [False] if re.match(r"\d{4}", sample) else [True] if re.match(r"\d+\.", sample) else [False, True]
    with warnings.catch_warnings(action="ignore"):
        styles = [guess_datetime_format(sample, dayfirst=day_first) for day_first in orders]
    return [style or f"mixed {day_first}" for style, day_first in zip(styles, orders, strict=True)]


def _dates(text: pd.Series, style: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        spelling = "mixed" if style.startswith("mixed") else style
        moments = pd.to_datetime(text, format=spelling, dayfirst=style == "mixed True", errors="coerce", utc=True)
    return unix_seconds(moments)


def unix_seconds(moments: pd.Series) -> pd.Series:
    """NaN for a year outside 1970 to 2200, which can only be a slip."""
    return (moments.where(moments.dt.year.between(1970, 2200)) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def simplified(header: str) -> str:
    """A header without its case, its punctuation, or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", header.lower())


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(separator)]


def find_layout(text: str, required: Columns) -> Layout | None:
    """The header that names the required columns, below any title lines."""
    for skip, line in enumerate(io.StringIO(text[:500_000], None).readlines()[:_HEADER_SEARCH], start=1):
        for separator in (separator for separator in _SEPARATORS if separator in line):
            layout = Layout(separator, [simplified(cell) for cell in _split(line, separator)], skip)
            if all(layout.position(aliases) is not None for aliases in required.values()):
                return layout
    return None


def headless_layout(text: str, names: Sequence[str]) -> Layout | None:
    """The layout of a file with no header, from the first line that has these columns."""
    for skip, line in enumerate(io.StringIO(text[:500_000], None).readlines()[:_HEADER_SEARCH]):
        for separator in _SEPARATORS[::-1]:
            if len(_split(line, separator)) >= len(names):
                return Layout(separator, [simplified(name) for name in names], skip, has_header=False)
    return None


def read_table(text: str, origin: str, layout: Layout, wanted: Columns, spill: Spill | None = None) -> Table:
    """A wanted column that the file lacks is blank."""
    require_line_limits(text, origin)
    positions, width = {name: layout.position(aliases) for name, aliases in wanted.items()}, len(layout.names)
    needed, stream = max(filter(None, positions.values()), default=0), io.StringIO(text, None)
    above = [stream.readline() for _ in range(layout.skip)][: layout.skip - layout.has_header]
    dropped = Counter("heading" for line in above if line.strip(f"{layout.separator} \n"))
    spill = spill if layout.separator == "|" else None
    quoting: Literal[0, 3] = csv.QUOTE_NONE if spill else csv.QUOTE_MINIMAL
    reader = csv.reader(stream, delimiter=layout.separator, quoting=quoting, skipinitialspace=True, strict=True)
    rows: dict[int, tuple[str, ...]] = {}
    try:
        for row in reader:
            if not "".join(row).strip():
                continue
            if simplified(row[0]) == layout.names[0] and [simplified(cell) for cell in row[:width]] == layout.names:
                dropped["heading"] += 1
            elif spill and len(row) > width and set(layout.names) & set(spill.columns):
                rows[layout.skip + reader.line_num] = _realigned(row, layout, positions, spill)
            elif "".join(row[width:]).strip() or len(row) <= needed:
                raise csv.Error(f"{len(row)} fields, where {width} are expected")
            else:
                rows[layout.skip + reader.line_num] = tuple(
                    "" if k is None else row[k].strip() for k in positions.values()
                )
    except csv.Error as error:
        raise InputError(
            f"{origin}: line {layout.skip + reader.line_num}: {error}. Correct or remove the line."
        ) from None
    cells = pd.DataFrame(list(rows.values()), np.fromiter(rows, int), list(wanted), dtype=str)
    return Table(cells, origin, layout.separator, dropped)


def require_line_limits(text: str, origin: str, max_lines: int = MAX_ROWS) -> None:
    if max(text.count("\n"), text.count("\r")) > max_lines:
        raise InputError(f"{origin}: has more than the limit of {max_lines:,} lines. Split it.")
    start = 0
    while len(text) - start > MAX_LINE:
        start = 1 + max(text.rfind(end, start, start + MAX_LINE + 1) for end in "\r\n")
        if not start:
            raise InputError(f"{origin}: has a line over the limit of {MAX_LINE:,} characters. Is this the right file?")


def _realigned(row: list[str], layout: Layout, positions: Mapping[str, int | None], spill: Spill) -> tuple[str, ...]:
    """The one reading of a row with too many fields in which every column has its shape."""
    free, extra = [k for k, name in enumerate(layout.names) if name in spill.columns], len(row) - len(layout.names)
    shapes = [(k, spill.shapes[name]) for k, name in enumerate(layout.names) if name in spill.shapes]
    readings = set()
    for blamed in islice(combinations_with_replacement(free, extra), 100_000 // extra):
        if all(re.fullmatch(shape, row[k + bisect_left(blamed, k)].strip()) for k, shape in shapes):
            readings.add(
                tuple("" if k is None else row[k + bisect_left(blamed, k)].strip() for k in positions.values())
            )
    if len(readings) != 1:
        raise csv.Error(f"a name contains {layout.separator}, and the fields around it cannot be told apart")
    return readings.pop()
