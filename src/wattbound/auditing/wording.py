"""How an audit writes its figures for people."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from wattbound.auditing.findings import AuditRow
from wattbound.instances.readers.units import NO_CURRENCY

DAY_S = 86_400
YEAR_S = 365.25 * DAY_S
Cells = list[list[str]]
# From so many kWh or kg on, a figure is in MWh or tonnes.
_LARGE = 10_000


def amount(value: float) -> str:
    """Three significant figures, as no watts are known better."""
    digits = 2 - math.floor(math.log10(abs(value))) if abs(value) >= 1e-6 else 0
    return f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}"


def share(value: float) -> str:
    return f"{round(value, 3) + 0.0:.1%}"


def whole_number(value: float) -> str:
    return f"{value:,.0f}"


def duration(seconds: float) -> str:
    for unit, size, most in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < most * size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds / DAY_S:,.1f} days"


def between(values: Iterable[float | None], show: Callable[[float], str] = amount) -> str:
    """The range of some figures, such as those of the placements."""
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    low, high = show(min(known)), show(max(known))
    return low if low == high else f"{low} to {high}"


def listed(parts: Iterable[str], word: str = "and") -> str:
    *others, last = parts
    return f"{', '.join(others)} {word} {last}" if others else last


class Amounts(NamedTuple):
    """What was used, or what is saved."""

    kwh: float | None
    money: float | None
    kg_co2: float | None

    @classmethod
    def saved(cls, before: AuditRow, after: AuditRow) -> "Amounts":
        pairs = zip(cls.of(before), cls.of(after), strict=True)
        return cls(*(None if first is None or second is None else first - second for first, second in pairs))

    @classmethod
    def of(cls, row: AuditRow) -> "Amounts":
        return cls(row["kwh"], row["money"], row["kg_co2"])


def in_units(range_: Iterable[Amounts], currency: str | None, factor: float = 1) -> list[str]:
    """The range of the energy, and of the money and the CO2 where they are known."""
    units = [("kWh", "MWh"), ("in money" if currency == NO_CURRENCY else currency, None), ("kg of CO2", "t of CO2")]
    texts = []
    for figures, (unit, larger) in zip(zip(*range_, strict=True), units, strict=True):
        if known := [factor * figure for figure in figures if figure is not None]:
            if larger and max(map(abs, known)) >= _LARGE:
                known, unit = [figure / 1000 for figure in known], larger
            texts.append(f"{between(known)} {unit}")
    return texts
