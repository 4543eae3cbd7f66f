"""The `audit` command."""

import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattbound.cli import options as opt

if TYPE_CHECKING:
    from wattbound.auditing.result import Audit

_BARS, _PLAIN_BARS, _BAR_COUNT = " ▁▂▃▄▅▆▇█", " .:-=+*%#", 72
_WIDEST = 120


def _text(metavar: str, help: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help)


def audit(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="sacct output, a PBS accounting log, a table or SWF.")],
    hardware: Annotated[
        Path | None, _text("SITE.toml", "Your partitions and watts. With none, none are assumed.")
    ] = None,
    start: Annotated[
        str | None, _text("DATE", "The period's start (default: once the log is whole).", "--from")
    ] = None,
    end: Annotated[str | None, _text("DATE", "The period's end (default: the last submission).", "--to")] = None,
    timezone: Annotated[
        str | None, _text("ZONE", "Of times that name none, such as Europe/Berlin (default: UTC).")
    ] = None,
    columns: Annotated[str | None, _text("NAMES", "The fields of a log with no header, or pairs THEIRS=OURS.")] = None,
    nodes: Annotated[int | None, _text("N", "The cluster's size, where the log and the site file do not say.")] = None,
    cores_per_node: Annotated[int | None, _text("N", "Turns a log's processors into whole nodes.")] = None,
    started_at_submit: Annotated[
        bool, typer.Option("--started-at-submit", help="For a log with no starts, whose submit times are the starts.")
    ] = False,
    down: Annotated[Path | None, _text("FILE", "When nodes were down, from `sacctmgr show event`.")] = None,
    timeout: Annotated[
        list[float] | None, _text("MINUTES", "A time-out to try. Repeatable (default: 0 to 240).")
    ] = None,
    price: Annotated[str | None, _text("FILE|NUMBER", "A table of time and price, or one price per kWh.")] = None,
    price_unit: Annotated[str | None, _text("UNIT", "Such as EUR/MWh, where the header does not say.")] = None,
    price_column: Annotated[str | None, _text("NAME", "The column of prices, where there are several.")] = None,
    carbon: Annotated[str | None, _text("FILE|NUMBER", "A table of time and intensity, or gCO2 per kWh.")] = None,
    carbon_unit: Annotated[str | None, _text("UNIT", "Such as kg/kWh, where it is not g/kWh.")] = None,
    carbon_column: Annotated[str | None, _text("NAME", "The column of intensities, where there are several.")] = None,
    signal_start: Annotated[list[str] | None, _text("DATE", "Use the tables from this date on. Repeatable.")] = None,
    time_column: Annotated[str | None, _text("NAME", "The tables' column of times, where it is not clear.")] = None,
    fill_gaps: Annotated[str | None, _text("previous|mean", "What stands in where the tables have gaps.")] = None,
    shift: Annotated[
        list[str] | None, _text("TIME", "Bound what putting jobs off by so long, like 6h, could save. Repeatable.")
    ] = None,
    time_limit: Annotated[float, _text("SECONDS", "Wall seconds for all the bounds of --shift.")] = 60,
    threads: opt.Threads = None,
    report: opt.Report = None,
    csv: Annotated[Path | None, typer.Option(help="Write the rows here too.")] = None,
    as_json: opt.Json = False,
) -> None:
    """What switching idle nodes off would have saved on your cluster, and what users would pay in waiting."""
    from wattbound import api
    from wattbound.cli import show
    from wattbound.core.outputs import planned
    from wattbound.reporting.tables import require_csv_name, write_csv

    require_csv_name(csv)
    with planned(report, csv):
        found = api.audit(
            log,
            hardware=hardware,
            start=start,
            end=end,
            timezone=timezone,
            columns=columns,
            nodes=nodes,
            cores_per_node=cores_per_node,
            started_at_submit=started_at_submit,
            time_column=time_column,
            fill_gaps=fill_gaps,
            down=down,
            timeout=timeout or (),
            price=price,
            price_unit=price_unit,
            price_column=price_column,
            carbon=carbon,
            carbon_unit=carbon_unit,
            carbon_column=carbon_column,
            signal_start=signal_start,
            shift=shift or (),
            time_limit=time_limit,
            threads=threads,
        )
        if csv:
            write_csv(found.rows, csv)
        if report:
            api.report(found, report)
    if as_json:
        show.lines(found.rows)
        show.note(
            "\n".join(
                [*(f"Warning: {text}" for text in found.warnings), *(f"Assumed: {text}" for text in found.assumptions)]
            )
        )
    else:
        print_audit(found)
    if report:
        show.note(f"Wrote {report}.")


def print_audit(found: "Audit") -> None:
    from wattbound.auditing import advice
    from wattbound.auditing.findings import occupancy_over_time
    from wattbound.cli import show

    for sentence in found.summary:
        _wrapped(sentence)
    for warning in found.warnings:
        _wrapped(f"Warning: {warning}", first="\n")
    busy = occupancy_over_time(found.cluster, _BAR_COUNT)[1] / found.findings.rows[0]["nodes"]
    print("\nBusy nodes over the period, from none to all:")
    bars = _BARS if (sys.stdout.encoding or "").lower().startswith("utf") else _PLAIN_BARS
    print(f"|{''.join(bars[round(share * (len(bars) - 1))] for share in busy)}|", end="\n\n")
    for headers, *cells in (advice.policy_table(found.findings), advice.partition_table(found.cluster, found.findings)):
        show.table(headers, cells, left=2)
        print()
    _wrapped(advice.rule(found.cluster))
    if found.shifts:
        headers, *cells = advice.shift_table(found.shifts)
        print()
        show.table(headers, cells, left=2)
        _wrapped(advice.SHIFT_RULE, first="\n")
    blocks = {
        "For slurm.conf:": found.slurm_conf,
        "Save this as site.toml, and give --hardware site.toml:": found.site_template,
    }
    for title, lines in blocks.items():
        if lines:
            print(f"\n{title}\n", *(f"    {line}".rstrip() for line in lines), sep="\n")
    print("\nWhat the figures assume:")
    for assumption in found.assumptions:
        _wrapped(assumption, first="- ", rest="  ")


def _wrapped(text: str, first: str = "", rest: str = "") -> None:
    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    print(
        textwrap.fill(
            text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False, break_long_words=False
        )
    )
