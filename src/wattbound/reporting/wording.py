"""Figures and findings in words, for the terminal and for reports."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import cast

from wattbound.core.results import CERTIFICATE
from wattbound.core.schema import Answer, Document, Fields
from wattbound.running.gaps import NOT_RUN, Comparison, GapRow

_SHARES = {"gap", "excess", "share", "saving", "rate", "width"}
# A row is called undecided if its width is over this, and work past the horizon is mentioned if its share is.
_UNDECIDED_WIDTH, _NOTABLE_SHARE = 0.05, 0.02
MEAN_OF_RATIOS = "Savings and gaps are means of each instance's percentage, and not ratios of the means."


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
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if type(value) is int else str(value)


def interval(low: float | None, high: float | None) -> str:
    return percent(low) if percent(low) == percent(high) else f"{percent(low)} to {percent(high)}"


def verdict(comparison: Comparison[Document, Answer]) -> str:
    """What the oracle established at the common service limit."""
    oracle = comparison.oracle
    service = comparison.problem.measures.service
    if oracle.match:
        scope = f" that serves no worse than {oracle.match} for any job"
    elif not service or oracle.service_limit is None:
        scope = ""
    elif oracle.service_limit == 0:
        scope = f" with no {service}"
    else:
        scope = f" with at most {figure(oracle.service_limit)} {service}"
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
    floor = f"The work alone, with no idling or switching, costs at least {figure(oracle.floor)}"
    floor += " at that service" if scope else ""
    totals = [bound for row in comparison.rows if (bound := row.get("total_bound")) is not None]
    least_total = f" No solution has a total below {figure(totals[0])}." if totals else ""
    return f"The optimum{scope} {found}. {floor}.{least_total}"


def caveats(rows: Sequence[GapRow]) -> list[str]:
    """Whatever could change a reader's conclusion from these rows, as sentences."""
    said = sentences(row["conditions"] for row in rows)
    said += past_the_horizon(cast(float, row.get("share_past_horizon", 0)) for row in rows)
    if any(row.get("saving") for row in rows) and len({row["instance"] for row in rows}) > 1:
        said.append(MEAN_OF_RATIOS)
    if wide := [row for row in rows if is_undecided(row["width"])]:
        methods = in_words(list(dict.fromkeys(row["method"] for row in wide)))
        widest = percent(max(row["width"] or 0 for row in wide))
        said.append(
            f"The search is unfinished for {methods}: the best solution found is up to {widest} above the bound. "
            "The true gap may be anywhere in the interval. A longer --time-limit, or fewer methods, may narrow it."
        )
    return said


def past_the_horizon(shares: Iterable[float | None]) -> list[str]:
    """A sentence, if any of these shares of work is notable."""
    most = max((share for share in shares if share and share > _NOTABLE_SHARE), default=None)
    if most is None:
        return []
    return [f"Up to {most:.0%} of a method's work runs past the horizon, where no new jobs compete with it."]


def is_undecided(width: float | None) -> bool:
    return (width or 0) > _UNDECIDED_WIDTH


def sentences(texts: Iterable[str]) -> list[str]:
    """Each sentence of these texts, once."""
    return list(dict.fromkeys(one for text in texts for one in re.split(r"(?<=\.) ", text) if one))


def setting_in_words(setting: object) -> str:
    """A study's setting, such as "kth, slack=6h, carbon_column=California", as "kth, slack 6h, California"."""
    text = re.sub(r"\b\w+_column=", "", str(setting))
    return re.sub(r"\b(\w+)=", lambda found: found[1].replace("_", " ") + " ", text)


def in_words(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def rivals(comparisons: Sequence[Comparison[Document, Answer]]) -> str:
    """Which solutions a method is measured against, as the end of "the best possible solution"."""
    rules = {
        found.problem.measures.matched_service if row["match"] == "items" else "service is no worse in total"
        for found in comparisons
        for row in found.rows
        if found.problem.measures.service
    }
    if len(rules) > 1:
        return " that serves no worse"
    return f" in which {rules.pop()}" if rules else ""


def gap_legend(comparisons: Sequence[Comparison[Document, Answer]]) -> list[str]:
    rows = [row for found in comparisons for row in found.rows]
    provers = sorted({row["proved_by"] or CERTIFICATE for row in rows} - {CERTIFICATE})
    tighter = f" A tighter gap is proved by {' or '.join(provers)}." if provers else ""
    lines = [
        f"gap:       how far above the best possible solution{rivals(comparisons)}.",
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
    if any(
        not math.isclose(cast(float, row.get("bill", 0)), row["objective"] or 0)
        for row in comparison.rows
        if "bill" in row
    ):
        details.insert(0, "bill")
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
            "setting": ("setting", lambda row: setting_in_words(row["setting"])),
            "label": ("method", lambda row: row["label"] + " (offline)" * (row["online"] is False)),
            "instances": ("n", lambda row: str(row["instances"])),
            "failed": ("failed", lambda row: str(row["failed"])),
            "mean_objective": (unit or "objective", lambda row: figure(row["mean_objective"])),
            "mean_saving": ("saving", lambda row: percent(row["mean_saving"])),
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
