"""Figures of one instance: its methods, their bounds and their schedules."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from wattbound.core.problem import Bar
from wattbound.core.results import Score
from wattbound.core.schema import Answer, Document
from wattbound.reporting.canvas import (
    BLUE,
    add_legend,
    as_text,
    canvas,
    marker_of,
    panels,
)
from wattbound.running.gaps import Comparison

_STATES = {"idle": "#d9dde3", "boot": "#e69f00", "shutdown": "#8c4a12"}
# A timeline shows the stretch in which this many bars begin soonest after one another.
_TIMELINE_BARS = 150


def frontier(comparison: Comparison[Document, Answer]) -> Figure:
    """The objective against lateness or service. Below each method is the range in which its best possible lies."""
    figure, axes = canvas(4.2)
    rows = [row for row in comparison.rows if not row["error"]]
    by_lateness = any(row["match"] == "items" and "lateness_s" in row for row in rows)
    if not by_lateness and len(comparison.frontier) > 1:
        points = [point for point in comparison.frontier if max(point.lower_bound, point.service_limit) < np.inf]
        limit, lower, best = np.array(points, float).reshape(-1, 3).T
        axes.step(limit, lower, where="pre", color="black", linewidth=0.6)
        axes.step(limit, best, where="post", color=BLUE, linewidth=0.6, linestyle="--")
    across = np.array([row["lateness_s"] if by_lateness else row["service"] for row in rows], float)
    objective, best, lower = (
        np.array([(r["objective"], r["best"], r["lower_bound"]) for r in rows], float).reshape(-1, 3).T
    )
    # One wasteful method would flatten the rest, so it stands only in the legend.
    shown = objective <= (3 * np.median(objective) if rows else 0)
    axes.vlines(across[shown], best[shown], objective[shown], color="#c3c9d2", linewidth=0.8, zorder=1)
    for index, row in enumerate(rows):
        marker, colour = marker_of(index)
        label = as_text(row["method"]) + ("" if shown[index] else " (off the top)")
        axes.plot(across[index], objective[index] if shown[index] else np.nan, marker, color=colour, label=label)
    axes.plot(across, best, "_", color=BLUE, markersize=9, label="best found")
    axes.plot(across, lower, "_", color="black", markersize=9, label="lower bound")
    if rows and across.max() > 100 * max(np.median(across), 100):
        axes.set_xscale("symlog", linthresh=across.max() / 1000)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(EngFormatter(sep=" "))
    axes.yaxis.set_major_formatter(EngFormatter(sep=" "))
    measures = comparison.problem.measures
    axes.set(
        xlabel="total lateness (s)" if by_lateness else measures.service, ylabel=measures.unit(comparison.instance)
    )
    add_legend(figure, axes)
    return figure


def breakdown(comparison: Comparison[Document, Answer]) -> Figure:
    """Where each solution's objective goes, above the floor. The floor is taken out of the parts in their order."""
    problem = comparison.problem
    instance = comparison.instance
    scores: list[tuple[str, Score]] = [
        (as_text(entry.name), entry.outcome) for entry in comparison.entries if entry.outcome.feasible
    ]
    if scores:
        entry, best = comparison.beside_its_best()
        scores.append(
            (f"best found, serving\nno worse than {as_text(entry.name)}", problem.rules.evaluate(instance, best))
        )
    floor = min((problem.rules.floor(instance, score.service or 0) for _, score in scores), default=0)
    parts = pd.DataFrame([score.breakdown for _, score in scores], dtype=float)
    above = (parts.cumsum(axis=1) - floor).clip(lower=0)
    figure, axes = canvas(1.3 + 0.3 * len(scores))
    rows, left = np.arange(len(scores)), np.zeros(len(scores))
    for index, name in enumerate(above):
        if (above[name] > left).any():
            axes.barh(
                rows, above[name] - left, 0.7, left, label=str(name).replace("_", " "), color=colormaps["tab10"](index)
            )
        left = above[name].to_numpy()
    # One wasteful method would flatten the rest, so its bar is cut short and labelled.
    edge = 1.15 * max(left[left <= 6 * np.median(left)], default=0) if len(left) else 0
    for row in np.flatnonzero(left > edge).tolist() if edge else ():
        axes.text(
            edge, row, f"{EngFormatter(places=1)(left[row])} → ", ha="right", va="center", color="white", size="small"
        )
    axes.set_yticks(rows, [name for name, _ in scores])
    axes.xaxis.set_major_formatter(EngFormatter(sep=" "))
    axes.set(
        xlabel=f"{problem.measures.unit(instance)} above the floor"
        + (", at the worst service here" if problem.measures.service else ""),
        xlim=(0, edge or None),
        ylim=(max(len(rows), 1) - 0.4, -0.6),
    )
    add_legend(figure, axes, 5)
    return figure


def timeline(comparison: Comparison[Document, Answer], method: str | None = None) -> Figure:
    """A method's schedule (by default the cheapest), above the best found that serves no worse, in a busy stretch."""
    bars_of = comparison.problem.displays.timeline
    across, down = comparison.problem.displays.axes
    entry, best = comparison.beside_its_best(method)
    schedules = [
        list(bars_of(comparison.instance, solution)) for solution in (entry.outcome.solution, best) if solution
    ]
    low, high = _busy_stretch(*schedules)
    figure, stacked = panels(2, 4.6)
    states = sorted({bar.state for bars in schedules for bar in bars} - _STATES.keys(), key=lambda s: (len(s), s))
    colours = _STATES | dict(zip(states, colormaps["viridis"](np.linspace(0.25, 0.8, len(states))), strict=True))
    handles = {}
    for axes, title, bars in zip(stacked, (entry.name, "best found that serves no worse"), schedules, strict=True):
        shapes = defaultdict(list)
        for machine, begin, end, state, machines in bars:
            if end > low and begin < high:
                bottom = machine - 0.4
                top = machine + machines - 0.6
                shapes[state].append([(begin, bottom), (end, bottom), (end, top), (begin, top)])
        for state in (state for state in colours if state in shapes):
            # An edge in the bar's own colour keeps a bar that is thinner than a pixel in sight.
            edge = "white" if np.median([b[1][0] - b[0][0] for b in shapes[state]]) > (high - low) / 400 else "face"
            handles[state] = axes.add_collection(
                PolyCollection(shapes[state], facecolors=[colours[state]], edgecolors=edge, linewidths=0.2)
            )
        axes.autoscale(axis="y")
        axes.set(xlim=(low, high), ylabel=down)
        axes.set_title(as_text(title), loc="left", fontsize="medium")
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    end = max((bar.end for bars in schedules for bar in bars), default=0)
    shows_all = all(low <= bar.begin and bar.end <= high for bars in schedules for bar in bars)
    stacked[1].set_xlabel(across if shows_all else f"{across} (a busy stretch: {high - low:,.0f} of {end:,.0f})")
    figure.legend(
        handles.values(), handles.keys(), loc="outside lower center", ncols=4, frameon=False, fontsize="small"
    )
    return figure


def _busy_stretch(first: list[Bar], second: list[Bar]) -> tuple[float, float]:
    """The shortest stretch in which many bars of each schedule begin, so that neither panel is blank."""
    together = len({bar.begin for bar in (*first, *second)}) == 1
    if max(len(first), len(second)) <= _TIMELINE_BARS or not first or not second or together:
        bars = [*first, *second] or [Bar(0, 0, 1, "")]
        return min(bar.begin for bar in bars), max(max(bar.end, bar.begin + 1) for bar in bars)
    both = [np.sort([bar.begin for bar in bars]) for bars in (first, second)]
    lows = np.union1d(*both)
    highs = []
    for begins in both:
        last = np.searchsorted(begins, lows) + min(_TIMELINE_BARS, len(begins)) // 2
        highs.append(np.append(begins, np.inf)[last.clip(max=len(begins))])
    lengths = np.maximum(*highs) - lows
    return int(lows[lengths.argmin()]), int(lows[lengths.argmin()] + lengths.min()) + 1
