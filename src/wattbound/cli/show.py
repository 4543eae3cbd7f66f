"""Results as tables for people, or as JSON lines for programs."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from wattbound.bench.gap import Bounded, Comparison, summarise
from wattbound.bench.methods import Outcome
from wattbound.bench.wording import figure, gap_cells, percent, verdict, worded
from wattbound.core.errors import InvalidAnswer
from wattbound.core.problem import Bound, Problem
from wattbound.core.schema import Document


def note(text: str) -> None:
    print(text, file=sys.stderr)


def lines(rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        print(json.dumps(row, allow_nan=False), flush=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
    """The first `left` columns are text, and the rest figures. No cell is cut, however narrow the terminal."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), show_header=any(headers))
    for index, header in enumerate(headers):
        grid.add_column(header, justify="left" if index < left else "right")
    for row in rows:
        grid.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(grid)


def records(rows: Iterable[Mapping[str, Any]], as_json: bool) -> None:
    """Any rows. Those with the same fields share a table."""
    if as_json:
        lines(rows)
        return
    for fields, group in groupby(rows, key=list):
        alike = list(group)
        text = len(list(takewhile(lambda value: isinstance(value, str), alike[0].values())))
        table(
            [name.replace("_", " ") for name in fields],
            [[worded(*item) for item in row.items()] for row in alike],
            left=text,
        )
        print(flush=True)


def written(path: Path, meta: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        lines([{"file": str(path), **meta}])
    else:
        print(f"Wrote {path}.", *meta.get("notes", ()), sep="\n")


def methods(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        lines(rows)
        return
    cells = [
        (r["problem"], r["name"] + " *" * r["main"], "online" if r["online"] else "offline", r["source"]) for r in rows
    ]
    table(["problem", "method", "kind", "source"], cells, left=4)
    print("* `gap` runs these by default. An offline method sees the whole instance at once.")


def outcome(problem: Problem[Any, Any], instance: Document, name: str, result: Outcome, as_json: bool) -> None:
    if as_json:
        lines([result.as_dict()])
    if not result.feasible:
        raise InvalidAnswer(f"{name}: invalid solution: {summarise(result.violations)}")
    if as_json:
        return
    print(f"{name}: valid solution")
    cells = [(problem.unit(instance), figure(result.objective))]
    cells += [(f"  {part.replace('_', ' ')}", figure(value)) for part, value in result.breakdown.items()]
    cells += [(problem.service_name, figure(result.service))] if problem.service_name else []
    table(["", ""], cells + [(key.replace("_", " "), worded(key, value)) for key, value in result.details.items()])


def certified(problem: Problem[Any, Any], instance: Document, name: str, bound: Bound, as_json: bool) -> None:
    lower = bound.lower_bound if math.isfinite(bound.lower_bound) else None
    if as_json:
        lines([{"lower_bound": lower, "service_limit": bound.service_limit}])
        return
    scope = f"With {problem.service_name} at most {figure(bound.service_limit)}"
    claim = "no solution exists" if lower is None else f"{problem.unit(instance)} is at least {figure(lower)}"
    print(f"{name}: valid certificate. {scope}, {claim}.")


def bounded(problem: Problem[Any, Any], instance: Document, result: Bounded, as_json: bool) -> None:
    if as_json:
        lines([result.as_dict()])
        return
    print(f"{result.instance}: {result.status} ({result.solver}, {result.seconds:.1f} s)")
    unit = problem.unit(instance)
    cells = [(f"best solution, {unit}", figure(result.objective)), (f"lower bound, {unit}", figure(result.lower_bound))]
    cells += [("gap, at most", percent(result.gap)), (f"floor, {unit}", figure(result.floor))]
    if problem.service_name:
        limit = "no limit" if result.service_limit is None else f"limit {figure(result.service_limit)}"
        cells.append((f"{problem.service_name} ({limit})", figure(result.service)))
    if result.certificate:
        cells.append((f"certificate proves, {unit}", figure(result.certificate.lower_bound)))
    table(["", ""], cells)


def comparisons(found: Iterable[Comparison], as_json: bool) -> list[Comparison]:
    """Show each as soon as it is ready."""
    shown: list[Comparison] = []
    for comparison in found:
        if as_json:
            lines(comparison.rows)
        else:
            _gap_table(comparison)
        failures(comparison.rows)
        shown.append(comparison)
    if not as_json:
        print(
            "gap:    how far above the best possible at the method's own service; the true figure is in the interval."
        )
        print("excess: how far above the bound at the common service limit. The oracle knows the future.")
    return shown


def failures(rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        if row["error"]:
            note(f"{row['instance']}: {row['method']}: {row['error']}")


def _gap_table(comparison: Comparison) -> None:
    headers, *cells = gap_cells(comparison)
    print(comparison.oracle.instance)
    table(headers, cells)
    print(verdict(comparison), end="\n\n", flush=True)
