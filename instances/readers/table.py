"""A table's cells as text, and as the numbers and durations that people and spreadsheets really write."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype, is_timedelta64_dtype

from wattbound.core.errors import InputError

_BLANKS = ("", "na", "n/a", "nan", "null", "none", "unknown", "-")
_NO_LIMIT = ("UNLIMITED", "INVALID", "PARTITION_LIMIT")
SECONDS_IN = {
    **dict.fromkeys(["ms", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
}


class Sheet(NamedTuple):
    """A file's content. If the file has typed columns, they are its `frame`, and `text` has only its first rows."""

    text: str
    frame: pd.DataFrame | None = None

    def whole_text(self) -> str:
        """For a reader of lines."""
        return self.text if self.frame is None else self.frame.to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True)
class Table:
    """Text cells by wanted column, indexed by line number.

    `dropped` counts the lines that hold no row. `headers` has the file's own name for each column that it has.
    `typed` has the columns that the file itself holds as numbers, moments or durations, which need no reading.
    """

    cells: pd.DataFrame
    origin: str
    separator: str = ","
    dropped: Counter[str] = field(default_factory=Counter)
    headers: Mapping[str, str] = field(default_factory=dict)
    typed: Mapping[str, pd.Series] = field(default_factory=dict)

    def refuse(self, column: str, bad: pd.Series, fault: str) -> None:
        """Raise an error about the first bad row, if there is one."""
        if bad.any():
            line = int(bad.index[bad.to_numpy(bool)][0])
            raise InputError(f'{self.origin}: line {line}, {column}: "{self.cells[column][line]:.60}" {fault}')

    def blank(self, column: str) -> pd.Series:
        return self.cells[column].str.lower().isin(_BLANKS)

    def _is_empty(self, column: str) -> bool:
        """As is each column that the file lacks. Reading those would take as long as reading the others."""
        return not (self.cells[column] != "").any()

    def rewritten(self, column: str, text: pd.Series) -> "Table":
        return replace(self, cells=text.to_frame(column), typed={})

    def numbers(self, column: str) -> pd.Series:
        """NaN where blank. Decimal commas and digit grouping are read, unless the column leaves them ambiguous."""
        if self._is_empty(column):
            return pd.Series(math.nan, self.cells.index, name=column)
        values = self.typed.get(column)
        values = values.astype(float) if values is not None and is_numeric_dtype(values) else self._read_numbers(column)
        is_bad = ~(values.abs() < 1e20) & ~self.blank(column)
        self.refuse(column, is_bad, "is not a number. Correct it, or leave it empty.")
        return values

    def _read_numbers(self, column: str) -> pd.Series:
        text = self.cells[column].str.replace("[ \u00a0\u202f']", "", regex=True).str.replace("−", "-")
        decimal = self._decimal_mark(column, text)
        group = "." if decimal == "," else ","
        grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}(\{group}\d{{3}})+(\{decimal}\d*)?")
        text = text.mask(grouped, text.str.replace(group, "")).mask(
            ~grouped & text.str.contains(group, regex=False), "?"
        )
        return pd.to_numeric(text.str.replace(decimal, "."), errors="coerce").astype(float)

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

    def unit_of_time(self, column: str) -> float | None:
        """The seconds in the unit that ends the header, as in "runtime (min)" or "wall_hours", if one does."""
        *others, last = re.findall(r"[^\W\d_]+", self.headers.get(column, "").lower()) or [""]
        return SECONDS_IN.get(last) if others or len(last) > 1 else None

    def durations(self, column: str, plain_unit_s: float | None = None) -> pd.Series:
        """Seconds, from plain numbers or from Slurm's forms: MM:SS, HH:MM:SS, D-HH, D-HH:MM and D-HH:MM:SS.

        Under a header in hours, or in hh:mm, one colon parts hours from minutes.
        """
        if column in self.typed and is_timedelta64_dtype(self.typed[column]):
            return self.typed[column].dt.total_seconds()
        header = self.headers.get(column, "").lower()
        unit_s = 3600 if re.search(r"h:mm?\b(?!:)", header) else None if ":" in header else self.unit_of_time(column)
        if unit_s is None and re.search(r"[(\[][^:]*[)\]]", header):
            raise InputError(
                f'{self.origin}: the unit in "{self.headers[column]:.60}" is not known. Write s, min or h.'
            )
        if column in self.typed or self._is_empty(column):
            return self.numbers(column) * (plain_unit_s or unit_s or 1)
        text = self.cells[column]
        clock = text[text.str.fullmatch(r"\d{1,6}-\d\d?(:\d\d){0,2}(\.\d+)?|(\d{1,9}:)?\d{1,9}:\d\d(\.\d+)?")]
        days = clock.str.contains("-")
        colons = clock.str.count(":")
        # With days, the first field is hours. Without them, the last is seconds.
        full = clock.mask(days & (colons == 0), clock + ":00").mask(days & (colons < 2), lambda short: short + ":00")
        full = full.mask(~days & (colons == 1), full + ":00" if unit_s == 3600 else "0:" + full)
        full = full.mask(~days, lambda dayless: "0-" + dayless)
        parts = full.str.replace("-", ":").str.split(":", expand=True).reindex(columns=range(4)).astype(float)
        plain = text.mask(text.index.isin(clock.index) | text.str.upper().isin(_NO_LIMIT), "")
        seconds = self.rewritten(column, plain).numbers(column) * (plain_unit_s or unit_s or 1)
        return seconds.fillna(parts @ [86_400, 3600, 60, 1])
