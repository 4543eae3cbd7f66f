"""Figures of a gap table, and of what `train` returns."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wattbound.reporting.canvas import (
    BLUE,
    LIGHT,
    PERCENT,
    add_legend,
    as_text,
    canvas,
    percent_axis,
)
from wattbound.reporting.ranking import by_instance, labelled
from wattbound.reporting.wording import interval


def gaps(table: pd.DataFrame) -> Figure:
    """Each method's mean gap. The solid part is certain, and the light part is what the oracle leaves open."""
    means = by_instance(table.assign(method=labelled(table)), ["gap_min", "gap_max"])
    means = means.groupby(level=0, sort=False).mean().dropna()
    figure, axes = canvas(1.2 + 0.3 * len(means))
    rows = np.arange(len(means))
    bars = axes.barh(rows, means.gap_max, 0.7, color=LIGHT, label="at most")
    axes.barh(rows, means.gap_min, 0.7, color=BLUE, label="at least")
    axes.bar_label(bars, [interval(low, high) for low, high in means.to_numpy()], padding=3, fontsize="small")
    axes.set_yticks(rows, map(as_text, means.index))
    percent_axis(axes, "x", means.gap_max)
    axes.margins(x=0.45)
    axes.set(
        xlabel="above the best possible that serves no worse", xlim=(0, None), ylim=(max(len(means), 1) - 0.4, -0.6)
    )
    add_legend(figure, axes)
    return figure


def profile(table: pd.DataFrame) -> Figure:
    """For each method, the share of runs whose gap is provably at most x."""
    figure, axes = canvas(4)
    values = table.gap_max.astype(float)
    for index, (method, rows) in enumerate(values.groupby(labelled(table), sort=False)):
        found = np.sort(rows.dropna())
        x = [0, *found, np.nanmax([0, *values])]
        y = np.append(np.arange(len(found) + 1), len(found)) / len(rows)
        axes.step(x, y, where="post", label=as_text(method), linestyle=("-", "--", ":")[index % 3])
    percent_axis(axes, "x", values)
    axes.yaxis.set_major_formatter(PERCENT)
    axes.set(xlabel="gap, at most", ylabel="share of runs", xlim=(0, None), ylim=(0, 1.03))
    add_legend(figure, axes)
    return figure


def learning_curves(points: Iterable[Mapping[str, object]]) -> Figure:
    """From the rows that `train` returns."""
    figure, axes = canvas()
    table = pd.DataFrame([point for point in points if "episode" in point])
    for (learner, part), curve in table.groupby(["learner", "part"], sort=False):
        label = f"{learner} (part {part})" if table[table.learner == learner].part.nunique() > 1 else learner
        axes.plot(curve.episode, curve.gap, marker=".", label=as_text(label))
    percent_axis(axes, "y", table.gap)
    axes.set(xlabel="episode", ylabel="gap on validation instances", ylim=(0, None))
    add_legend(figure, axes)
    return figure
