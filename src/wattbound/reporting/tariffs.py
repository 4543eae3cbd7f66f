"""Figures of `batch`: power over time against the tariff, and the possible saving against the slack."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from wattbound.core.errors import InputError
from wattbound.core.schema import Answer, Document, Floats, Ints
from wattbound.core.steps import Steps
from wattbound.problems import batch
from wattbound.problems.batch.evaluator import power_curve
from wattbound.problems.batch.tables import cap_at
from wattbound.reporting.canvas import BLUE, LIGHT, ORANGE, PERCENT, add_legend, as_text, canvas, panels, time_unit
from wattbound.running.gaps import Comparison
from wattbound.running.slack import UNFINISHED_WIDTH

_BINS = 336
# The time axis ends once both schedules have used this share of their energy, so that one long job does not stretch it.
_SHOWN_SHARE = 0.98
_TARIFF_COLOURS = (ORANGE, "#2a8a57", "#7c3aed", "#b91c1c")
_OBJECTIVES = {"kwh": "energy", "money": "money", "kg_co2": "CO2"}


def power(comparison: Comparison[Document, Answer], method: str | None = None) -> Figure:
    """A `batch` method's power (by default the cheapest one's), above that of the best found that serves no worse."""
    instance = comparison.instance
    entry, best = comparison.beside_its_best(method)
    theirs = entry.outcome.solution
    if not (isinstance(instance, batch.Instance) and isinstance(theirs, batch.Solution)):
        raise InputError("A figure of power against the tariff needs a batch instance.")
    assert isinstance(best, batch.Solution)
    curves = [power_curve(instance, solution) for solution in (theirs, best)]
    last = max(instance.horizon, 1, *map(_nearly_done, curves))
    edges = np.unique(np.linspace(0, np.ceil(last), _BINS + 1).astype(np.int64))
    unit, seconds = time_unit(last * instance.tick_s)
    across = edges * instance.tick_s / seconds
    figure, stacked = panels(2, 4.8)
    watts = [curve.means(edges) for curve in curves]
    cap = _cap_watts(instance, edges[:-1])
    # A cap that is far above the power would flatten the curves.
    top = max(np.max(watts), np.max(cap, where=cap < 2 * np.max(watts), initial=0))
    for axes, title, drawn in zip(stacked, (entry.name, "best found that serves no worse"), watts, strict=True):
        handles = [axes.stairs(drawn, across, fill=True, color=LIGHT, label="power of all nodes")]
        axes.stairs(drawn, across, color=BLUE, linewidth=0.6)
        axes.axvline(instance.horizon * instance.tick_s / seconds, color="#6b7280", linewidth=0.8, linestyle=":")
        if instance.has_cap:
            style: dict[str, Any] = {"baseline": None, "color": "#111827", "linestyle": "--", "linewidth": 0.9}
            handles.append(axes.stairs(cap, across, label="cap on running jobs", **style))
        axes.set(xlim=(0, across[-1]), ylim=(0, 1.05 * top or 1), ylabel="power")
        axes.yaxis.set_major_formatter(EngFormatter("W"))
        axes.set_title(as_text(title), loc="left", fontsize="medium")
        if first := instance.tariffs[0]:
            right = axes.twinx()
            tariffs = _named_tariffs(instance)
            for (name, tariff), colour in zip(tariffs.items(), cycle(_TARIFF_COLOURS)):
                line = right.stairs(tariff.means(edges), across, baseline=None, color=colour, linewidth=1.2, label=name)
                handles.append(line)
            highest = max(tariff.means(edges).max() for tariff in tariffs.values())
            right.set(ylim=(0, 1.05 * highest or 1), ylabel=f"{as_text(first.unit)} per kWh")
            right.spines["top"].set_visible(False)
    is_cut = any(curve.edges[-1] > edges[-1] for curve in curves)
    unseen = f"; up to {1 - _SHOWN_SHARE:.0%} of the energy comes later" if is_cut else ""
    stacked[1].set_xlabel(f"{unit}\n(after the dotted horizon, only running jobs count{unseen})")
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


def _cap_watts(instance: batch.Instance, ticks: Ints) -> Floats:
    """It is NaN where there is no cap."""
    in_force = cap_at(instance, ticks)
    return np.where(in_force == batch.NEVER, np.nan, in_force / 1000)


def _nearly_done(power: Steps) -> float:
    """The tick by which `_SHOWN_SHARE` of the energy is used."""
    used = power.over(np.zeros_like(power.edges), power.edges)
    return float(np.interp(_SHOWN_SHARE * used[-1], used, power.edges))


def _named_tariffs(instance: batch.Instance) -> dict[str, Steps]:
    tariffs = batch.resource_table(instance).tariffs
    if len(set(tariffs)) == 1:
        return {"tariff": tariffs[0]}
    sites = {tariff: partition.name for partition, tariff in zip(instance.partitions, tariffs, strict=True)}
    return {f"tariff of {as_text(name)}": tariff for tariff, name in sites.items()}


def saving(rows: Iterable[Mapping[str, Any]]) -> Figure:
    """From `front` on a `batch` instance, or from an audit's `shifts`. The true saving lies within each band."""
    table = pd.DataFrame(list(rows))
    figure, axes = canvas()
    shifted = "shift_s" in table
    across = "shift_s" if shifted else "slack_s"
    unit, seconds = time_unit(table[across].max())
    groups = table.groupby("objective" if shifted else "unit", sort=False)
    for (name, points), colour in zip(groups, (BLUE, ORANGE, "#2a8a57"), strict=False):
        x = points[across] / seconds
        label = f"{_OBJECTIVES[str(name)]}: " if shifted else ""
        # A line through the points of an unfinished search would show a shape that may not be there.
        found = points.saving_min.where(points.saving_max - points.saving_min <= UNFINISHED_WIDTH)
        axes.fill_between(x, points.saving_min, points.saving_max, color=colour, alpha=0.2, linewidth=0)
        axes.plot(x, found, "o-", color=colour, markersize=4, label=f"{label}a schedule that was found")
        axes.plot(x, points.saving_max, "_--", color=colour, linewidth=0.8, label=f"{label}none saves more")
        if found.isna().any():
            unfinished = f"{label}unfinished; give the search more time"
            axes.plot(
                x, points.saving_min.where(found.isna()), "o", color=colour, markerfacecolor="none", label=unfinished
            )
    axes.yaxis.set_major_formatter(PERCENT)
    axes.set(
        xlabel=f"{unit} by which a job may be put off" if shifted else f"{unit} of slack for every job",
        ylabel="saving beyond switching off" if shifted else f"saving over {table.against[0]}",
        xlim=(0, None),
        ylim=(0, None),
    )
    add_legend(figure, axes, 2)
    return figure
