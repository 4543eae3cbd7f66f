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

_BARS = " ▁▂▃▄▅▆▇█"
_PLAIN_BARS = " .:-=+*%#"
_BAR_COUNT = 72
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
    cores_per_node: Annotated[int | None, _text("N", "The cores of a node, where the site file does not say.")] = None,
    gpus_per_node: Annotated[int | None, _text("N", "The GPUs of a node, where the site file does not say.")] = None,
    whole_nodes: Annotated[bool, typer.Option("--whole-nodes", help="Count every job as filling its nodes.")] = False,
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
    surcharge: Annotated[float, _text("NUMBER", "Fees per kWh, which are added to the price.")] = 0,
    shift: Annotated[
        list[str] | None, _text("TIME", "Bound what putting jobs off by so long, like 6h, could save. Repeatable.")
    ] = None,
    shed: Annotated[str | None, _text("TIME", "Find how much load can be shed for so long, like 3h.")] = None,
    notice: Annotated[list[str] | None, _text("TIME", "The notice for it. Repeatable (default: 0, 2h, 6h).")] = None,
    meter: Annotated[Path | None, _text("FILE", "A table of time and the cluster's watts, to check or fit.")] = None,
    meter_columns: Annotated[str | None, _text("NAMES", 'Its columns and units, like "t=time (ms),p=kW".')] = None,
    meter_start: Annotated[str | None, _text("DATE", "When its times begin, if they are plain numbers.")] = None,
    meter_base: Annotated[float | None, _text("WATTS", "The load on it that is not the nodes'.")] = None,
    time_limit: Annotated[float, _text("SECONDS", "Wall seconds for all the bounds of --shift.")] = 60,
    effort: opt.Effort = None,
    threads: opt.Threads = None,
    report: opt.Report = None,
    csv: Annotated[Path | None, typer.Option(help="Write the rows here too.")] = None,
    as_json: opt.Json = False,
) -> None:
    """What switching nodes off, packing, slowing or moving jobs would save on your cluster, and what users pay."""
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
            gpus_per_node=gpus_per_node,
            whole_nodes=whole_nodes,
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
            surcharge=surcharge,
            shed=shed,
            notice=notice or (),
            meter=meter,
            meter_columns=meter_columns,
            meter_start=meter_start,
            meter_base=meter_base,
            time_limit=time_limit,
            effort=effort,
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
    if found.interrupted:
        raise KeyboardInterrupt


def print_audit(found: "Audit") -> None:
    from wattbound.auditing import advice, levers
    from wattbound.auditing.findings import occupancy_over_time
    from wattbound.cli import show

    for sentence in found.summary:
        _wrapped(sentence)
    for warning in found.warnings:
        _wrapped(f"Warning: {warning}", first="\n")
    busy = occupancy_over_time(found.timeline, _BAR_COUNT)[1] / found.findings.rows[0]["nodes"]
    print("\nBusy nodes over the period, from none to all:")
    bars = _BARS if (sys.stdout.encoding or "").lower().startswith("utf") else _PLAIN_BARS
    print(f"|{''.join(bars[round(share * (len(bars) - 1))] for share in busy)}|", end="\n\n")
    policies = advice.policy_table([*found.findings.rows, *found.levers.packed])
    for headers, *cells in (policies, advice.partition_table(found.timeline, found.findings)):
        show.table(headers, cells, left=2)
        print()
    _wrapped(advice.rule(found.timeline))
    others = (
        levers.level_table(found.levers.levels),
        levers.shed_table(found.levers.shed),
        levers.shift_table(found.shifts),
    )
    for headers, *cells in others:
        if cells:
            print()
            show.table(headers, cells, left=1)
    if found.shifts:
        _wrapped(levers.SHIFT_RULE, first="\n")
    blocks = {
        "For slurm.conf:": found.slurm_conf,
        **{f"{title}:": lines for title, lines in levers.steps(found.timeline, found.findings, found.levers)},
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
