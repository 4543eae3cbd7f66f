"""An audit as a page that one could forward to a director, with its two figures."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from wattbound.auditing import advice
from wattbound.auditing.findings import AuditRow, occupancy_over_time
from wattbound.auditing.policies import OPTIMUM
from wattbound.auditing.pools import ALL
from wattbound.auditing.result import Audit
from wattbound.core.files import FilePath
from wattbound.reporting.canvas import BLUE, LIGHT, ORANGE, PERCENT, add_legend, canvas
from wattbound.reporting.pages import embedded, write_page
from wattbound.reporting.tariffs import saving

_BINS = 360
_DATE_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_PLACEMENTS = {"recorded": ("jobs on their real nodes", BLUE), "pooled": ("any idle node serves", ORANGE)}


def write_audit(audit: Audit, path: FilePath, title: str) -> None:
    write_page(
        "audit.html",
        path,
        title=title,
        audit=audit,
        trade_off=embedded(lambda: trade_off(audit)),
        occupancy=embedded(lambda: occupancy(audit)),
        partitions=advice.partition_table(audit.cluster, audit.findings),
        policies=advice.policy_table(audit.findings),
        rule=advice.rule(audit.cluster),
        shifts=advice.shift_table(audit.shifts),
        shift_rule=advice.SHIFT_RULE,
        saving=len({row["shift_s"] for row in audit.shifts}) > 1 and embedded(lambda: saving(audit.shifts)),
    )


def trade_off(audit: Audit) -> Figure:
    """Each time-out's saving on the whole cluster, against the share of jobs that it delays."""
    figure, axes = canvas(3.9)
    hours = audit.cluster.period.seconds / 3600

    def point(row: AuditRow) -> tuple[float, float]:
        off = row["off_node_hours"] / (row["nodes"] * hours)
        return row["jobs_delayed"] / max(row["jobs"], 1), off if row["saving"] is None else row["saving"]

    curves = {
        name: [
            row
            for row in audit.findings.rows
            if (row["partition"], row["placement"], row["policy"]) == (ALL, name, "timeout")
        ]
        for name in audit.cluster.placements
    }
    for index, (placement, rows) in enumerate(curves.items()):
        label, colour = _PLACEMENTS[placement]
        axes.plot(
            *np.transpose([point(row) for row in rows]), "o-", color=colour, markersize=4, label=f"{placement}: {label}"
        )
        for row in audit.findings.whole(OPTIMUM)[index : index + 1]:
            axes.axhline(
                point(row)[1], color=colour, linestyle=":", linewidth=1, label=f"{placement}: perfect foresight"
            )
    advised = np.transpose([point(row) for row in audit.findings.advised])
    axes.plot(*advised, "*", color="black", markersize=11, markerfacecolor="none", label="recommended")
    axes.margins(x=0.1, y=0.12)
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    span, last = np.array([np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())]), np.full(2, np.inf)
    for row in next(iter(curves.values())):
        # A label that would print over the one before is left out.
        if (np.abs(point(row) - last) / span > [0.08, 0.05]).any():
            last, minutes = np.array(point(row)), row["timeout_minutes"] or 0
            text = advice.duration(60 * minutes) if minutes else "at once"
            axes.annotate(text, point(row), (5, -12), textcoords="offset points", fontsize="small")
    axes.xaxis.set_major_formatter(PERCENT)
    axes.yaxis.set_major_formatter(PERCENT)
    gain = "node-time switched off" if audit.findings.rows[0]["kwh"] is None else "energy saved"
    axes.set(xlabel="jobs that wait for a boot", ylabel=gain)
    add_legend(figure, axes, 2)
    return figure


def occupancy(audit: Audit) -> Figure:
    """The nodes that were busy, down and idle, over the period."""
    figure, axes = canvas(3.9)
    period, size = audit.cluster.period, audit.findings.rows[0]["nodes"]
    edges, busy, down = occupancy_over_time(audit.cluster, _BINS)
    if period.epoch is None:
        across = (period.start + edges) / 86_400
        axes.set_xlabel("days on the log's clock")
    else:
        across = dates.date2num(pd.to_datetime(period.epoch + period.start + edges, unit="s"))
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(period.zone, minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, period.zone, formats=_DATE_FORMATS))
    axes.stairs(np.full(len(busy), size), across, fill=True, color=LIGHT, alpha=0.45, label="idle")
    axes.stairs(busy, across, fill=True, color=BLUE, label="busy")
    if down.any():
        axes.stairs(np.full(len(busy), size), across, baseline=size - down, fill=True, color="#6b7280", label="down")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.set(ylabel="nodes", xlim=(across[0], across[-1]), ylim=(0, size))
    add_legend(figure, axes)
    return figure
