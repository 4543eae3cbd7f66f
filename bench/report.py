"""The report: one HTML page with no script and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from wattbound.bench import figures, summary
from wattbound.bench.gap import Comparison
from wattbound.bench.wording import figure, gap_cells, interval, verdict, worded
from wattbound.core.files import FilePath, write_text


def write_report(title: str, comparisons: Sequence[Comparison], path: FilePath) -> None:
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)
    order = list(dict.fromkeys(comparison.problem.name for comparison in comparisons))
    ordered = sorted((c for c in comparisons if c.rows), key=lambda c: order.index(c.problem.name))
    sections = [_section(list(group)) for _, group in groupby(ordered, key=lambda c: c.problem.name)]
    write_text(
        path, pages.get_template("report.html").render(title=title, sections=sections, version=version("wattbound"))
    )


def _section(comparisons: list[Comparison]) -> dict[str, Any]:
    first, table = comparisons[0], pd.DataFrame([row for comparison in comparisons for row in comparison.rows])
    single = len(comparisons) == 1 and table.method.is_unique
    tables = [{"caption": first.oracle.instance, "rows": gap_cells(first)}] if single else list(_summaries(table))
    failed = table[table.error.notna()]
    return {
        "problem": first.problem.name,
        "answer": _answer(comparisons, table),
        "oracle": verdict(first) if single else f"The figures of single schedules show {first.oracle.instance}.",
        "tables": tables,
        "figures": list(_figures(first, table, single)),
        "failures": [f"{row.instance}, {row.method}: {row.error}" for row in failed.itertuples()][:50],
    }


def _summaries(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for caption, rows in (("Gaps by method", summary.summarise(table)), ("Methods in pairs", summary.paired(table))):
        shown = [
            name for name in (rows[0] if rows else ()) if name != "problem" and any(row[name] != "" for row in rows)
        ]
        cells = [[name.replace("_", " ") for name in shown], *([worded(n, row[n]) for n in shown] for row in rows)]
        yield {"caption": caption, "rows": cells, "folded": caption != "Gaps by method"}


def _answer(comparisons: list[Comparison], table: pd.DataFrame) -> str:
    """The finding in one or two sentences."""
    means = table[["gap_min", "gap_max", "service"]].astype(float).groupby(table.method, sort=False).mean()
    means = means.dropna().sort_values("gap_max", kind="stable")
    service, offline = comparisons[0].problem.service_name, set(table.method[table.online.eq(False)])

    def standing(method: Any, low: float, high: float, level: float) -> str:
        distance = "optimal" if high < 1e-6 else f"{interval(low, high)} above the best possible"
        return f"{method}{' (offline)' * (method in offline)}: {distance}" + (
            f" ({service}: {figure(level)})" if service else ""
        )

    rows = list(means.itertuples())
    if not rows:
        return "No method has a gap to show."
    scope = f"On average over {len(comparisons):,} instances, the" if len(comparisons) > 1 else "The"
    if len(rows) == 1:
        return f"{scope} method measured is {standing(*rows[0])}."
    return f"{scope} closest is {standing(*rows[0])}. The furthest is {standing(*rows[-1])}."


def _figures(first: Comparison, table: pd.DataFrame, single: bool) -> Iterator[dict[str, str]]:
    solved = any(entry.outcome.feasible for entry in first.entries)
    wanted: list[tuple[Any, str, Callable[[], Any]]] = [
        (table.gap_max.notna().any(), "Gap by method", lambda: figures.gaps(table)),
        (not single and table.gap_max.notna().any(), "Performance profile", lambda: figures.profile(table)),
        (solved and first.problem.service_name, "The price of service", lambda: figures.frontier(first)),
        (solved, "What lies above the floor", lambda: figures.breakdown(first)),
        (solved and first.problem.timeline and first.oracle.solution, "Two schedules", lambda: figures.timeline(first)),
    ]
    for applies, caption, draw in wanted:
        if applies:
            # A name may hold characters that the figure's font lacks; the tables still show them.
            with warnings.catch_warnings(action="ignore"):
                draw().savefig(image := io.BytesIO(), format="svg")
            yield {"caption": caption, "data": base64.b64encode(image.getvalue()).decode()}
