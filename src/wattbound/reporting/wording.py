"""Figures and findings in words, for the terminal and for reports."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

from wattbound.core.results import CERTIFICATE
from wattbound.core.schema import Answer, Document, Fields
from wattbound.running.gaps import NOT_RUN, Comparison, GapRow

_SHARES = {"gap", "excess", "share", "saving", "rate"}


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    if abs(value) >= 1e5 or float(value).is_integer():
        return f"{value:,.0f}"
    return f"{value:,.{min(max(5 - math.floor(math.log10(abs(value))), 1), 9)}f}".rstrip("0").rstrip(".")


def rounded(value: object) -> str:
    """A benchmark's cell: three significant figures, and at most three decimals."""
    if isinstance(value, list):
        *mean, low, high = map(rounded, value)
        span = low if low == high else f"{low} to {high}"
        return f"{mean[0]} ({span})" if mean and low != high else span
    if isinstance(value, float):
        if abs(value) < 0.0005:
            return "0"
        return f"{value:,.{min(max(2 - math.floor(math.log10(abs(value))), 0), 3)}f}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{round(share, 6) + 0.0:,.{2 if abs(share) < 0.1 else 1}%}"


def header(field: str) -> str:
    """A field's name as a column's heading."""
    return (f"{field.removesuffix('_s')} (s)" if field.endswith("_s") else field).replace("_", " ")


def worded(field: str, value: object) -> str:
    """A table cell. Fields named as gaps, shares or savings are percentages."""
    if value is None or isinstance(value, float):
        return percent(value) if _SHARES.intersection(field.split("_")) else figure(value)
    return f"{value:,}" if type(value) is int else str(value)


def interval(low: float | None, high: float | None) -> str:
    return percent(low) if percent(low) == percent(high) else f"{percent(low)} to {percent(high)}"


def verdict(comparison: Comparison[Document, Answer]) -> str:
    """What the oracle established at the common service limit."""
    oracle, service = comparison.oracle, comparison.problem.measures.service
    scope = (
        f" with {service} at most {figure(oracle.service_limit)}"
        if service and oracle.service_limit is not None
        else ""
    )
    if oracle.match:
        scope = f" that serves no worse than {oracle.match}"
    if oracle.status == "infeasible":
        return f"No solution exists{scope}."
    if oracle.status == "optimal":
        found = f"is {figure(oracle.objective)}, " + (
            "certified" if oracle.proved_by == CERTIFICATE else f"proved by {oracle.proved_by}"
        )
    elif oracle.objective is None:
        found = f"is at least {figure(oracle.lower_bound)}; no such solution was found"
    else:
        found = f"lies between {figure(oracle.lower_bound)} and {figure(oracle.objective)}"
    floor = f"the work alone costs {figure(oracle.floor)}" + (
        " at that service, and less at a worse one" if scope else ""
    )
    totals = [bound for row in comparison.rows if (bound := row.get("total_bound")) is not None]
    least_total = f" No solution has a total below {figure(totals[0])}." if totals else ""
    return f"The optimum{scope} {found}. Its floor: {floor}.{least_total}"


def gap_legend(rows: Sequence[GapRow]) -> list[str]:
    matches = {row["match"] for row in rows}
    rival = "serves no task, job, workflow or VM worse" if "items" in matches else "has no worse total service"
    if len(matches) > 1:
        rival += " (elsewhere, no worse in total)"
    provers = sorted({row["proved_by"] or CERTIFICATE for row in rows} - {CERTIFICATE})
    tighter = f" A tighter gap is proved by {' or '.join(provers)}." if provers else ""
    lines = [
        f"gap:       how far above the best possible solution that {rival}.",
        "           The true figure is in the interval. A small gap means little waste, not a better scheduler.",
        f"certified: the most that the gap can be, by a certificate that --proofs writes out.{tighter}",
        "excess:    how far above the bound that is common to all rows. The oracle knows the future.",
    ]
    return lines + ["total:     the objective plus the price of its lateness. Rows are ranked by it."] * any(
        "total" in row for row in rows
    )


def _detail(name: str, row: GapRow) -> str:
    return worded(name, row.get(name))


def _objective(row: GapRow) -> str:
    return "not run" if row["error"] == NOT_RUN else "failed" if row["error"] else figure(row["objective"])


def gap_cells(comparison: Comparison[Document, Answer]) -> list[list[str]]:
    """The gap table, headers first."""
    measures = comparison.problem.measures
    details = [name for name in (measures.beside_service, "lateness_s") if any(name in row for row in comparison.rows)]
    columns: dict[str | None, Callable[[GapRow], str]] = {
        "method": lambda row: f"{row['method']} (offline)" if row["online"] is False else row["method"],
        measures.unit(comparison.instance): _objective,
        measures.service if measures.shows_service else None: lambda row: figure(row["service"]),
        **{header(name): partial(_detail, name) for name in details if name},
        "lower bound": lambda row: figure(row["lower_bound"]),
        "gap": lambda row: interval(row["gap_min"], row["gap_max"]),
        "certified": lambda row: percent(row["certified_gap"]),
        "excess": lambda row: percent(row["excess"]),
        "total" if comparison.terms.lateness_price is not None else None: lambda row: figure(row.get("total")),
    }
    shown = {name: cell for name, cell in columns.items() if name}
    return [list(shown), *([cell(row) for cell in shown.values()] for row in comparison.rows)]


def summary_tables(summary: Sequence[Fields]) -> Iterator[tuple[str, list[list[str]]]]:
    """A caption and cells, headers first, for each problem of a study's summary."""
    for (problem, unit), group in groupby(summary, key=lambda row: (row["problem"], row["unit"])):
        rows = list(group)
        columns: dict[str, tuple[str, Callable[[Fields], str]]] = {
            "setting": ("setting", lambda row: str(row["setting"])),
            "label": ("method", lambda row: row["label"] + " (offline)" * (row["online"] is False)),
            "instances": ("n", lambda row: str(row["instances"])),
            "failed": ("failed", lambda row: str(row["failed"])),
            "mean_objective": (unit or "objective", lambda row: rounded(row["mean_objective"])),
            "mean_service": ("service", lambda row: rounded(row["mean_service"])),
            "mean_lateness_s": ("lateness (s)", lambda row: rounded(row["mean_lateness_s"])),
            "mean_wait_s": ("mean wait (s)", lambda row: rounded(row["mean_wait_s"])),
            "mean_total": ("total", lambda row: rounded(row["mean_total"])),
            "method": ("gap", lambda row: interval(row["mean_gap_min"], row["mean_gap_max"])),
            "gap_ci95": ("±", lambda row: percent(row["gap_ci95"])),
            "worst_gap_max": ("worst", lambda row: percent(row["worst_gap_max"])),
        }
        shown = [column for name, column in columns.items() if any(row.get(name) for row in rows)]
        caption = f"{problem}: means over n instances or windows, with the 95% interval of the gap's upper end"
        yield caption, [[name for name, _ in shown], *([cell(row) for _, cell in shown] for row in rows)]
