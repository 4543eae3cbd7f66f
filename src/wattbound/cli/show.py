"""Results as tables for people, or as JSON lines for programs."""

import json
import math
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, takewhile
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import CERTIFICATE, Bound
from wattbound.core.schema import Answer, Document, Fields
from wattbound.reporting.wording import (
    caveats,
    figure,
    gap_cells,
    gap_legend,
    header,
    is_undecided,
    percent,
    rounded,
    summary_tables,
    verdict,
    worded,
)
from wattbound.running.bounding import Bounded
from wattbound.running.gaps import NOT_RUN, Comparison, GapRow
from wattbound.running.methods import Outcome, summarise
from wattbound.running.worst import Worst
from wattbound.sources import Opened

Row = Mapping[str, object]


def note(text: str) -> None:
    print(text, file=sys.stderr)


def lines(rows: Iterable[Row]) -> None:
    for row in rows:
        print(json.dumps(row, allow_nan=False), flush=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
    """The first `left` columns are text, and the rest figures. No cell is cut, however narrow the terminal."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), show_header=any(headers))
    for index, name in enumerate(headers):
        grid.add_column(name, justify="left" if index < left else "right")
    for row in rows:
        grid.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(grid)


def records(rows: Iterable[Row], as_json: bool) -> None:
    """Any rows. Those with the same fields share a table."""
    if as_json:
        lines(rows)
        return
    for fields, group in groupby(rows, key=list):
        alike = list(group)
        text = len(list(takewhile(lambda value: isinstance(value, str), alike[0].values())))
        table(list(map(header, fields)), [[worded(*item) for item in row.items()] for row in alike], left=text)
        print(flush=True)


def measurements(rows: Iterable[Row], as_json: bool) -> None:
    """A benchmark's tables, each when it is complete."""
    if as_json:
        lines(rows)
        return
    for (name, *fields), alike in groupby(
        rows, key=lambda row: [row.get("table"), *(key for key in row if key != "table")]
    ):
        cells = [[rounded(row[str(field)]) for field in fields] for row in alike]
        print(name)
        table(list(map(str, fields)), cells)
        print(flush=True)


def written(path: Path, meta: Fields, as_json: bool) -> None:
    if as_json:
        lines([{"file": str(path), **meta}])
    else:
        print(f"Wrote {path}.", *meta.get("notes", ()), sep="\n")


def proofs(folder: Path) -> None:
    place = shlex.quote(str(folder))
    note(f"Wrote proofs. Anyone can check them with: python3 -I -S {place}/verify.pyz {place}")


def summary(rows: Sequence[Fields], gap_rows: Sequence[GapRow]) -> None:
    for caption, (headers, *cells) in summary_tables(rows):
        print(caption)
        table(headers, cells, left=headers.index("method") + 1)
        print()
    for sentence in caveats(gap_rows):
        print(sentence)


def methods(rows: Sequence[Row], as_json: bool) -> None:
    if as_json:
        lines(rows)
        return
    cells = [
        (
            str(r["problem"]),
            f"{r['name']} *" if r["main"] else str(r["name"]),
            "online" if r["online"] else "offline",
            str(r["source"]),
        )
        for r in rows
    ]
    table(["problem", "method", "kind", "source"], cells, left=4)
    print("* `gap` runs these by default. An offline method sees the whole instance at once.")


def outcome(given: Opened, name: str, result: Outcome[Answer], as_json: bool) -> None:
    if as_json:
        lines([result.as_dict()])
    if not result.feasible:
        raise InvalidAnswer(f"{name}: invalid solution: {summarise(result.violations)}")
    if as_json:
        return
    print(f"{name}: valid solution")
    measures = given.problem.measures
    cells = [(measures.unit(given.instance), figure(result.objective))]
    cells += [(f"  {header(part)}", figure(value)) for part, value in result.breakdown.items()]
    cells += [(measures.service, figure(result.service))] if measures.service else []
    table(["", ""], cells + [(header(key), worded(key, value)) for key, value in result.details.items()])


def certified(given: Opened, name: str, bound: Bound, as_json: bool) -> None:
    lower = bound.lower_bound if math.isfinite(bound.lower_bound) else None
    matched = bound.certificate is not None and bound.certificate.matched_to is not None
    if as_json:
        lines([{"lower_bound": lower, "service_limit": bound.service_limit, "matched": matched}])
        return
    measures = given.problem.measures
    scope = f"With {measures.service} at most {figure(bound.service_limit)}"
    if matched:
        scope = "With no item served worse than in the solution that it holds"
    claim = "no solution exists" if lower is None else f"{measures.unit(given.instance)} is at least {figure(lower)}"
    print(f"{name}: valid certificate. {scope}, {claim}.")


def bounded(given: Opened, result: Bounded[Answer], as_json: bool) -> None:
    if as_json:
        lines([result.as_dict()])
        return
    effort = "" if result.effort is None else f"effort {result.effort:g}, "
    print(f"{result.instance}: {result.status} ({result.solver}, {effort}{result.seconds:.1f} s)")
    if result.match:
        print(f"Only solutions that serve no worse than {result.match} count.")
    unit = given.problem.measures.unit(given.instance)
    service = given.problem.measures.service
    cells = [(f"best solution, {unit}", figure(result.objective)), (f"lower bound, {unit}", figure(result.lower_bound))]
    cells += [("gap, at most", percent(result.gap)), (f"floor, {unit}", figure(result.floor))]
    if service:
        limit = "no limit" if result.service_limit is None else f"limit {figure(result.service_limit)}"
        cells.append((service if result.match else f"{service} ({limit})", figure(result.service)))
    if result.certified_bound is not None:
        cells.insert(2, (f"certified bound, {unit}", figure(result.certified_bound)))
    table(["", ""], cells)
    if is_undecided(result.gap):
        print("The search is unfinished: the optimum may be anywhere between the two. A longer --time-limit may help.")
    if result.proved_by != CERTIFICATE:
        what = "Infeasibility" if result.status == "infeasible" else "The lower bound"
        certified = "with no certificate"
        if result.certified_bound is not None:
            certified = "and a certificate confirms it up to the certified bound"
        print(f"{what} is proved by {result.proved_by}, {certified}.")


def comparison(found: Comparison[Document, Answer], as_json: bool) -> None:
    if as_json:
        lines(found.rows)
    elif any(row["error"] != NOT_RUN for row in found.rows):
        headers, *cells = gap_cells(found)
        print(found.oracle.instance)
        table(headers, cells)
        print(verdict(found), *caveats(found.rows), sep="\n", end="\n\n", flush=True)
    failures(found.rows)
    if found.oracle.interrupted and any(row["error"] is None for row in found.rows):
        note(f"{found.oracle.instance}: interrupted, so its bounds are those found so far.")


def legend(comparisons: Sequence[Comparison[Document, Answer]]) -> None:
    print(*gap_legend(comparisons), sep="\n")


def failures(rows: Iterable[GapRow]) -> None:
    for (instance, error), alike in groupby(rows, key=lambda row: (row["instance"], row["error"])):
        if error:
            note(f"{instance}: {', '.join(row['method'] for row in alike)}: {error}")


def worst(found: Worst[Document, Answer], as_json: bool) -> None:
    if as_json:
        search = {"random_gap": found.random_gap, "drawn": found.drawn, "tried": found.tried}
        lines({**row, **search} for row in found.comparison.rows)
        return
    comparison(found.comparison, as_json)
    print(
        f"It tried {found.tried:,} workloads. The worst of {found.drawn} random ones had {percent(found.random_gap)}."
    )


def traces(rows: Sequence[Row], as_json: bool, *, fetched: bool) -> None:
    if as_json:
        lines(rows)
        return
    for (credit, terms), alike in groupby(rows, key=lambda row: (row["credit"], row["terms"])):
        for row in alike:
            print(f"{row['name']:<16} {row['what']}{' (here)' if row['file'] and not fetched else ''}")
            if fetched:
                print(f"{'':<16} File: {row['file']}")
        print(f"{'':<16} Credit: {credit}.\n{'':<16} Terms: {terms}\n")
    if not fetched:
        print("`wattbound fetch NAME` downloads one. --trace, --price, --carbon and `audit` then take its name.")
