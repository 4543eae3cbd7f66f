"""An audit as a page that one could forward to a director, with its figures."""

import math
import re

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from wattbound.auditing import advice, levers
from wattbound.auditing.findings import AuditRow, draw_under, occupancy_over_time
from wattbound.auditing.meter import BINS
from wattbound.auditing.period import Period
from wattbound.auditing.policies import ALWAYS_ON, OPTIMUM
from wattbound.auditing.result import Audit
from wattbound.auditing.wording import DAY_S, duration
from wattbound.core.files import FilePath
from wattbound.core.schema import Floats
from wattbound.instances.cluster.pools import ALL
from wattbound.reporting.canvas import BLUE, LIGHT, ORANGE, PERCENT, add_legend, canvas
from wattbound.reporting.pages import embedded, write_page
from wattbound.reporting.tariffs import saving

_DATE_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_PLACEMENTS = {"recorded": ("jobs on their real nodes", BLUE), "pooled": ("any idle node serves", ORANGE)}
# The axis of delayed jobs reaches at least this far, and a label takes these shares of the two axes.
_LEAST_DELAYED_SHARE = 0.01
_LABEL_SHARES = (0.1, 0.05)
_PLAIN_NUMBER = FuncFormatter(lambda value, _: f"{value:,g}")


def write_audit(audit: Audit, path: FilePath, title: str) -> None:
    timeline, found = audit.timeline, audit.findings
    finished = [row for row in audit.shifts if not row["unfinished"]]
    write_page(
        "audit.html",
        path,
        title=title,
        audit=audit,
        opening=[*advice.the_bill(timeline, found), advice.a_year(timeline, found)]
        if timeline.has_watts
        else audit.summary,
        levers=levers.lever_table(timeline, found, audit.levers),
        adding_rule=levers.ADDING_RULE,
        cautions=[text for warning in audit.warnings if (text := _without_options(warning))],
        load=timeline.has_watts and embedded(lambda: load(audit)),
        trade_off=embedded(lambda: trade_off(audit)),
        occupancy=embedded(lambda: occupancy(audit)),
        partitions=advice.partition_table(timeline, found),
        policies=advice.policy_table([*found.rows, *audit.levers.packed]),
        rule=advice.rule(timeline),
        steps=levers.steps(timeline, found, audit.levers),
        levels=levers.level_table(audit.levers.levels),
        shed=levers.shed_table(audit.levers.shed),
        shifts=levers.shift_table(audit.shifts),
        shift_rule=levers.SHIFT_RULE,
        saving=len({row["shift_s"] for row in finished}) > 1 and embedded(lambda: saving(finished)),
    )


def _without_options(warning: str) -> str:
    """The remedies are for whoever ran the command, and stand in the appendix."""
    return " ".join(sentence for sentence in re.split(r"(?<=\.) ", warning) if "--" not in sentence)


def load(audit: Audit) -> Figure:
    """The kW over the period: with every node on, with the recommended time-outs, and by the meter."""
    figure, axes = canvas(2.8)
    figure.set_figwidth(11)
    timeline, chosen = audit.timeline, audit.findings.chosen
    edges = np.linspace(0, timeline.period.seconds, BINS + 1)
    across = _time_axis(axes, timeline.period, edges)
    always_on, advised = (
        audit.pricing.pue * draw_under(timeline, policies).means(edges) / 1000
        for policies in ([ALWAYS_ON] * len(chosen), chosen)
    )
    axes.stairs(always_on, across, fill=True, color=LIGHT, label="with every node on")
    if any(policy != ALWAYS_ON for policy in chosen):
        axes.stairs(advised, across, fill=True, color=BLUE, label="with idle nodes switched off")
    if audit.meter:
        axes.stairs(audit.meter.watts / 1000, across, baseline=None, color=ORANGE, label="by the meter")
    axes.yaxis.set_major_formatter(_PLAIN_NUMBER)
    axes.set(ylabel="kW", ylim=(0, None))
    add_legend(figure, axes)
    return figure


def _time_axis(axes: Axes, period: Period, seconds: Floats) -> Floats:
    """Sets the axis up, and returns where these seconds of the period lie on it."""
    if period.epoch is None:
        across = (period.start + seconds) / DAY_S
        axes.set_xlabel("days on the log's clock")
    else:
        across = dates.date2num(pd.to_datetime(period.epoch + period.start + seconds, unit="s"))
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(period.zone, minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, period.zone, formats=_DATE_FORMATS))
    axes.set_xlim(across[0], across[-1])
    return across


def trade_off(audit: Audit) -> Figure:
    """Each time-out's saving on the whole cluster, against the share of jobs that it delays."""
    figure, axes = canvas(3.9)
    hours = audit.timeline.period.seconds / 3600

    def point(row: AuditRow) -> tuple[float, float]:
        off = row["off_node_hours"] / (row["nodes"] * hours)
        return row["jobs_delayed"] / max(row["jobs"], 1), off if row["saving"] is None else row["saving"]

    curves = {
        name: [
            row
            for row in audit.findings.rows
            if (row["partition"], row["placement"], row["policy"]) == (ALL, name, "timeout")
        ]
        for name in audit.timeline.placements
    }
    for index, (placement, rows) in enumerate(curves.items()):
        label, colour = _PLACEMENTS[placement]
        # The first curve is thicker, so that it shows where the second lies on it.
        size = {"markersize": 4, "linewidth": 1} if index else {"markersize": 6.5, "linewidth": 2.5}
        points = np.transpose([point(row) for row in rows])
        axes.plot(*points, "o-", color=colour, label=f"{placement}: {label}", **size)
        for row in audit.findings.whole(OPTIMUM)[index : index + 1]:
            axes.axhline(
                point(row)[1], color=colour, linestyle=":", linewidth=1, label=f"{placement}: perfect foresight"
            )
    advised = np.transpose([point(row) for row in audit.findings.advised()])
    chosen = audit.findings.chosen
    named = advice.time_outs(chosen) if any(policy != ALWAYS_ON for policy in chosen) else "always on"
    axes.plot(*advised, "*", color="black", markersize=13, markerfacecolor="none", label=f"recommended: {named}")
    axes.margins(x=0.15, y=0.12)
    right = max(axes.get_xlim()[1], _LEAST_DELAYED_SHARE)
    axes.set(xlim=(-0.03 * right, right), ylim=(min(0, axes.get_ylim()[0]), None))
    # The time-out that is nearest to the star goes first, so that its label is never the one left out.
    first_curve = sorted(next(iter(curves.values())), key=lambda row: math.dist(point(row), advised[:, 0]))
    _label_points(axes, {_time_out_name(row): point(row) for row in first_curve})
    axes.xaxis.set_major_formatter(PERCENT)
    axes.yaxis.set_major_formatter(PERCENT)
    gain = "node-time switched off" if audit.findings.rows[0]["kwh"] is None else "energy saved"
    axes.set(xlabel="jobs that wait for a boot", ylabel=gain)
    add_legend(figure, axes, 2)
    return figure


def _time_out_name(row: AuditRow) -> str:
    minutes = row["timeout_minutes"]
    return duration(60 * minutes) if minutes else "at once"


def _label_points(axes: Axes, points: dict[str, tuple[float, float]]) -> None:
    """A line joins each label to its point. A label that would print over an earlier one is left out."""
    room = _LABEL_SHARES * np.array([np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())])
    line = {"arrowstyle": "-", "color": "#6b7280", "linewidth": 0.6, "shrinkA": 0, "relpos": (0, 0.5)}
    labelled: list[tuple[float, float]] = []
    for text, point in points.items():
        if all((np.abs(np.subtract(point, other)) > room).any() for other in labelled):
            labelled.append(point)
            axes.annotate(text, point, (16, -15), textcoords="offset points", fontsize="small", arrowprops=line)


def occupancy(audit: Audit) -> Figure:
    """The nodes that were busy, down and idle, over the period."""
    figure, axes = canvas(3.9)
    size = audit.findings.rows[0]["nodes"]
    edges, busy, down = occupancy_over_time(audit.timeline, BINS)
    across = _time_axis(axes, audit.timeline.period, edges)
    axes.stairs(np.full(len(busy), size), across, fill=True, color=LIGHT, alpha=0.45, label="idle")
    axes.stairs(busy, across, fill=True, color=BLUE, label="busy")
    if down.any():
        axes.stairs(np.full(len(busy), size), across, baseline=size - down, fill=True, color="#6b7280", label="down")
    axes.yaxis.set_major_formatter(_PLAIN_NUMBER)
    axes.set(ylabel="nodes", ylim=(0, size))
    add_legend(figure, axes)
    return figure
