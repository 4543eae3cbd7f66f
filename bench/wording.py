"""Figures and findings in words, for the terminal and for reports."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from wattbound.bench.gap import Comparison

_SHARES = {"gap", "excess", "share", "saving", "rate"}


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    if abs(value) >= 1e5 or float(value).is_integer():
        return f"{value:,.0f}"
    return f"{value:,.{min(max(5 - math.floor(math.log10(abs(value))), 1), 9)}f}".rstrip("0").rstrip(".")


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{round(share, 6) + 0.0:,.{2 if abs(share) < 0.1 else 1}%}"


def worded(field: str, value: object) -> str:
    """A table cell. Fields named as gaps, shares or savings are percentages."""
    if value is None or isinstance(value, float):
        return percent(value) if _SHARES.intersection(field.split("_")) else figure(value)
    return f"{value:,}" if type(value) is int else str(value)


def interval(low: float | None, high: float | None) -> str:
    return percent(low) if percent(low) == percent(high) else f"{percent(low)} to {percent(high)}"


def verdict(comparison: Comparison) -> str:
    """What the oracle established at the common service limit."""
    oracle, service = comparison.oracle, comparison.problem.service_name
    scope = (
        f" with {service} at most {figure(oracle.service_limit)}"
        if service and oracle.service_limit is not None
        else ""
    )
    if oracle.status == "infeasible":
        return f"No solution exists{scope}."
    if oracle.status == "optimal":
        found = f"is {figure(oracle.objective)}, proved"
    elif oracle.objective is None:
        found = f"is at least {figure(oracle.lower_bound)}; no such solution was found"
    else:
        found = f"lies between {figure(oracle.lower_bound)} and {figure(oracle.objective)}"
    return f"The optimum{scope} {found}. The floor is {figure(oracle.floor)}."


def _field(name: str, row: Mapping[str, Any]) -> str:
    return worded(name, row.get(name))


def gap_cells(comparison: Comparison) -> list[list[str]]:
    """The gap table, headers first."""
    problem, beside = comparison.problem, comparison.problem.beside_service or ""
    columns: dict[str | None, Callable[..., str]] = {
        "method": lambda row: row["method"] + " (offline)" * (row["online"] is False),
        problem.unit(comparison.instance): lambda row: "failed" if row["error"] else figure(row["objective"]),
        problem.service_name: lambda row: figure(row["service"]),
        beside.replace("_", " "): partial(_field, beside),
        "lower bound": lambda row: figure(row["lower_bound"]),
        "gap": lambda row: interval(row["gap_min"], row["gap_max"]),
        "excess": lambda row: percent(row["excess"]),
    }
    own = [name for entry in comparison.entries for name in problem.figures(comparison.instance, entry.outcome)]
    if own:
        kept = {header: columns[header] for header in ("method", problem.service_name, "gap")}
        columns = kept | {name.replace("_", " "): partial(_field, name) for name in own}
    shown = {header: cell for header, cell in columns.items() if header}
    return [list(shown), *([cell(row) for cell in shown.values()] for row in comparison.rows)]
