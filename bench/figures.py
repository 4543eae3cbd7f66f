"""Figures. Each function returns a matplotlib figure, which `save` writes as SVG, PDF or PNG."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

from wattbound.bench.gap import Comparison
from wattbound.bench.wording import interval
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath, replacing

_BLUE, _LIGHT = "#1f5fa8", "#a9c8ec"
_STATES = {"idle": "#d9dde3", "boot": "#e69f00", "shutdown": "#8c4a12"}
_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:,g}%")
_MARKERS = "osD^vP*Xh<"


def save(figure: Figure, path: FilePath) -> None:
    if Path(path).suffix.lower() not in (".svg", ".pdf", ".png"):
        raise InputError(f"{path}: the name must end in .svg, .pdf or .png, to choose the format.")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)


def _text(label: object) -> str:
    """A label that matplotlib shows as it is: dollars start no formula, and a leading underscore hides nothing."""
    text = str(label) if len(str(label)) <= 40 else f"…{str(label)[-39:]}"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _canvas(height: float = 3.6, rows: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(6.4, height), layout="constrained")
    axes = figure.subplots(rows, sharex=True)
    for one in np.atleast_1d(axes):
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _legend(figure: Figure, axes: Axes, columns: int = 3) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize="small")


def _percent_axis(axes: Axes, which: str, values: Any) -> None:
    """Logarithmic past 10%, if one value would otherwise flatten all the others."""
    if np.nanmax(np.append(values, 0)) > max(2, 8 * np.nanmedian(np.append(values, 0))):
        getattr(axes, f"set_{which}scale")("symlog", linthresh=0.1)
    getattr(axes, f"{which}axis").set_major_formatter(_PERCENT)


def gaps(table: pd.DataFrame) -> Figure:
    """Each method's mean gap. The solid part is certain, and the light part is what the oracle leaves open."""
    means = (
        table.astype({"gap_min": float, "gap_max": float})
        .groupby("method", sort=False)[["gap_min", "gap_max"]]
        .mean()
        .dropna()
    )
    figure, axes = _canvas(1.2 + 0.3 * len(means))
    rows = np.arange(len(means))
    bars = axes.barh(rows, means.gap_max, 0.7, color=_LIGHT, label="at most")
    axes.barh(rows, means.gap_min, 0.7, color=_BLUE, label="at least")
    axes.bar_label(bars, [interval(low, high) for low, high in means.to_numpy()], padding=3, fontsize="small")
    axes.set_yticks(rows, map(_text, means.index))
    _percent_axis(axes, "x", means.gap_max)
    axes.margins(x=0.45)
    axes.set(xlabel="above the best possible at its own service", xlim=(0, None), ylim=(max(len(means), 1) - 0.4, -0.6))
    _legend(figure, axes)
    return figure


def profile(table: pd.DataFrame) -> Figure:
    """For each method, the share of runs whose gap is provably at most x."""
    figure, axes = _canvas(4)
    values = table.gap_max.astype(float)
    for index, (method, own) in enumerate(values.groupby(table.method, sort=False)):
        found = np.sort(own.dropna())
        x, y = [0, *found, np.nanmax([0, *values])], np.append(np.arange(len(found) + 1), len(found)) / len(own)
        axes.step(x, y, where="post", label=_text(method), linestyle=("-", "--", ":")[index % 3])
    _percent_axis(axes, "x", values)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.set(xlabel="gap, at most", ylabel="share of runs", xlim=(0, None), ylim=(0, 1.03))
    _legend(figure, axes)
    return figure


def frontier(comparison: Comparison) -> Figure:
    """The objective against service: the methods as points, above the steps of the best solutions and of the bound."""
    figure, axes = _canvas(4.2)
    points = [point for point in comparison.frontier if point[1] < np.inf and point[0] < np.inf]
    limit, lower, best = np.array(points, float).reshape(-1, 3).T
    axes.step(limit, lower, where="pre", color="black", marker="_", label="lower bound")
    axes.step(limit, best, where="post", color=_BLUE, linestyle="--", marker="_", label="best found")
    rows = [row for row in comparison.rows if not row["error"]]
    objectives, services = ([row[name] for row in rows] for name in ("objective", "service"))
    # One wasteful method would flatten the rest, so it stands only in the legend.
    top = 3 * np.median(objectives) if rows else 0
    for index, row in enumerate(rows):
        marker, colour, shown = _MARKERS[index % 10], colormaps["tab10"]((index + 1) % 10), row["objective"] <= top
        label = _text(row["method"]) + " (off the top)" * (not shown)
        axes.plot(row["service"], row["objective"] if shown else np.nan, marker, color=colour, label=label)
    if rows and max(services) > 1e4 and min(services) == 0:
        axes.set_xscale("symlog", linthresh=max(services) / 1000)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=" "))
    axes.set(xlabel=comparison.problem.service_name, ylabel=comparison.problem.unit(comparison.instance))
    _legend(figure, axes)
    return figure


def breakdown(comparison: Comparison) -> Figure:
    """Where each solution's objective goes, above the floor. The floor is taken out of the parts in their order."""
    problem, instance = comparison.problem, comparison.instance
    scores = [(entry.name, entry.outcome) for entry in comparison.entries if entry.outcome.feasible]
    if comparison.oracle.solution is not None:
        scores.append(("best found", problem.evaluate(instance, comparison.oracle.solution)))  # type: ignore[arg-type]
    floor = min((problem.floor(instance, score.service or 0) for _, score in scores), default=0)
    parts = pd.DataFrame([score.breakdown for _, score in scores], dtype=float)
    above = (parts.cumsum(axis=1) - floor).clip(lower=0)
    figure, axes = _canvas(1.3 + 0.3 * len(scores))
    rows, left = np.arange(len(scores)), np.zeros(len(scores))
    for index, name in enumerate(above):
        if (above[name] > left).any():
            axes.barh(
                rows, above[name] - left, 0.7, left, label=str(name).replace("_", " "), color=colormaps["tab10"](index)
            )
        left = above[name].to_numpy()
    # One wasteful method would flatten the rest, so its bar is cut short and labelled.
    edge = 1.15 * max(left[left <= 6 * np.median(left)], default=0) if len(left) else 0
    for row in np.flatnonzero(left > edge) if edge else ():
        axes.text(
            edge, row, f"{EngFormatter(places=1)(left[row])} → ", ha="right", va="center", color="white", size="small"
        )
    axes.set_yticks(rows, [_text(name) for name, _ in scores])
    axes.xaxis.set_major_formatter(EngFormatter(sep=" "))
    axes.set(
        xlabel=f"{problem.unit(instance)} above the floor", xlim=(0, edge or None), ylim=(max(len(rows), 1) - 0.4, -0.6)
    )
    _legend(figure, axes, 5)
    return figure


def timeline(comparison: Comparison, method: str | None = None) -> Figure:
    """A method's schedule (by default the cheapest) with power states, above the oracle's, in the busiest stretch."""
    problem, instance = comparison.problem, comparison.instance
    entries = [e for e in comparison.entries if e.outcome.feasible and method in (None, e.name)]
    if problem.timeline is None or not entries or comparison.oracle.solution is None:
        raise InputError("A timeline needs a problem with time in it, a valid solution, and one from the oracle.")
    entry = min(entries, key=lambda e: e.outcome.objective or 0)
    schedules = [list(problem.timeline(instance, s)) for s in (entry.outcome.solution, comparison.oracle.solution)]
    begins = np.sort([begin for _, begin, _, _ in schedules[1]] or [0])
    reach = min(len(begins) - 1, 150)
    first = int(np.argmin(begins[reach:] - begins[: len(begins) - reach]))
    low = begins[first]
    high = (
        begins[first + reach] if reach < len(begins) - 1 else max([low + 1, *(bar[2] for s in schedules for bar in s)])
    )
    figure, panels = _canvas(4.6, 2)
    states = sorted({bar[3] for schedule in schedules for bar in schedule} - _STATES.keys(), key=lambda s: (len(s), s))
    colours = _STATES | dict(zip(states, colormaps["viridis"](np.linspace(0.25, 0.8, len(states))), strict=True))
    handles = {}
    for axes, title, schedule in zip(panels, (entry.name, "best found"), schedules, strict=True):
        shapes = defaultdict(list)
        for lane, begin, end, state in schedule:
            if end > low and begin < high:
                shapes[state].append([(begin, lane - 0.4), (end, lane - 0.4), (end, lane + 0.4), (begin, lane + 0.4)])
        for state in (state for state in colours if state in shapes):
            handles[state] = axes.add_collection(
                PolyCollection(shapes[state], facecolors=[colours[state]], edgecolors="white", linewidths=0.2)
            )
        axes.autoscale(axis="y")
        axes.set(xlim=(low, max(high, low + 1)), ylabel="machine")
        axes.set_title(_text(title), loc="left", fontsize="medium")
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    panels[1].set_xlabel("tick")
    figure.legend(
        handles.values(), handles.keys(), loc="outside lower center", ncols=4, frameon=False, fontsize="small"
    )
    return figure


def learning_curves(points: Iterable[Mapping[str, Any]]) -> Figure:
    """From the rows that `train` returns."""
    figure, axes = _canvas()
    table = pd.DataFrame([point for point in points if "episode" in point])
    for (learner, part), curve in table.groupby(["learner", "part"], sort=False):
        label = f"{learner} (part {part})" if table[table.learner == learner].part.nunique() > 1 else learner
        axes.plot(curve.episode, curve.gap, marker=".", label=_text(label))
    _percent_axis(axes, "y", table.gap)
    axes.set(xlabel="episode", ylabel="gap on validation instances", ylim=(0, None))
    _legend(figure, axes)
    return figure
