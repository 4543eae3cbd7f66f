"""Figures of a study, with 95% confidence intervals over its instances or windows."""

import re
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from wattbound.core.errors import InputError, unknown
from wattbound.reporting.canvas import PERCENT, add_legend, as_text, marker_of, time_unit
from wattbound.reporting.ranking import by_instance, labelled
from wattbound.reporting.summary import mean_and_interval
from wattbound.reporting.wording import header, setting_in_words

_SWEEP = "sweep_"
_MOST_PANELS, _PANELS_ACROSS = 9, 3
# So many letters of titles fit across the figure.
_TITLE_LETTERS = 72
_MEANS = "Means, with 95% confidence intervals"
_TIME_LABELS = {"lateness_s": "total lateness", "mean_wait_s": "mean wait"}
_GAP_LABELS = {"gap_max": "gap, at most", "gap_min": "gap, at least", "certified_gap": "certified gap"}


def swept(table: pd.DataFrame) -> list[str]:
    """The options that take several values in a study's table."""
    names = (str(name) for name in table if str(name).startswith(_SWEEP) and table[name].nunique() > 1)
    return [name.removeprefix(_SWEEP) for name in names]


def sweep(table: pd.DataFrame, option: str | None = None, value: str = "gap_max") -> Figure:
    """Each method's mean of a column against an option that was swept. Unlike settings get a panel each, up to nine.

    Args:
        table: A study's `table`.
        option: The option along the x axis. By default, the first that was swept.
        value: The column along the y axis, such as "objective" or "lateness_s".
    """
    if not (options := swept(table)):
        raise InputError("A figure of a sweep needs a study with a `sweep`.")
    if (option := option or options[0]) not in options:
        raise unknown("swept option", option, options)
    if value not in table:
        raise unknown("column", value, map(str, table))
    swept_column = _SWEEP + option
    table = table.assign(method=labelled(table)).dropna(subset=swept_column)
    is_ordered = pd.api.types.is_numeric_dtype(table[swept_column])
    steps = list(dict.fromkeys(table[swept_column]))
    steps = sorted(steps) if is_ordered else steps
    names = [_step_name(table[table[swept_column] == step].iloc[0], option) for step in steps]
    methods = list(dict.fromkeys(table.method))
    y_label = table.unit.iloc[0] if value == "objective" else _GAP_LABELS.get(value, header(value))
    figure, parts = _panels(table, [_other_options(row, option) for _, row in table.iterrows()])
    for axes, group, is_leftmost in parts:
        for method, rows in group.groupby("method", sort=False):
            at_steps = [by_instance(rows[rows[swept_column] == step], [value])[value] for step in steps]
            means, halves = np.array([mean_and_interval(values) for values in at_steps], float).T
            below = halves if value == "saving" else np.minimum(halves, np.abs(means))
            place = methods.index(method)
            marker, colour = marker_of(place)
            # Steps stand evenly apart, so that any values, even names, can be read.
            across = np.arange(len(steps)) + 0.2 * (place + 0.5) / len(methods) - 0.1
            style: dict[str, Any] = {"marker": marker, "color": colour, "markersize": 4, "linewidth": 1, "capsize": 2}
            style["linestyle"] = "-" if is_ordered else ""
            axes.errorbar(across, means, [below, halves], label=_name(method, rows), **style)
        axes.set_xticks(range(len(steps)), names)
        axes.set_xlim(-0.5, len(steps) - 0.5)
        is_share = value in (*_GAP_LABELS, "excess", "saving", "width")
        axes.yaxis.set_major_formatter(PERCENT if is_share else EngFormatter(sep=" "))
        axes.set_xlabel(as_text(header(option.removesuffix("_column"))))
        axes.set_ylabel(as_text(y_label) if is_leftmost else "")
    add_legend(figure, figure.axes[0], title=_MEANS)
    return figure


def _step_name(row: pd.Series, option: str) -> str:
    """The setting names each swept value by its label."""
    step = row[_SWEEP + option]
    found = re.search(rf"\b{option}=([^,]*)", str(row.get("setting", "")))
    return as_text(found[1] if found else f"{step:g}" if isinstance(step, float) else step)


def _other_options(row: pd.Series, option: str) -> str:
    """The row's setting, less this option."""
    parts = str(row.get("setting", "")).split(", ")
    return ", ".join(part for part in parts if not part.startswith(f"{option}=") and part != row[_SWEEP + option])


def _panels(table: pd.DataFrame, settings: list[str]) -> tuple[Figure, list[tuple[Axes, pd.DataFrame, bool]]]:
    """A titled panel for each setting, with its rows, and whether it is the first in its line."""
    groups = list(table.groupby(np.array(settings), sort=False))[:_MOST_PANELS]
    across = min(len(groups), _PANELS_ACROSS)
    down = -(-len(groups) // across)
    figure = Figure(figsize=(6.4, 3.6 if across == 1 else 0.9 + 2.1 * down), layout="constrained")
    parts = []
    for place, (setting, rows) in enumerate(groups):
        axes = figure.add_subplot(down, across, place + 1)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(as_text(fill(setting_in_words(setting), _TITLE_LETTERS // across)), loc="left", fontsize="small")
        parts.append((axes, rows, place % across == 0))
    return figure, parts


def trade_off(table: pd.DataFrame) -> Figure:
    """Each method's objective against its lateness, wait or service, with a panel for each of the first nine settings.

    Instances differ in size, so the objective is taken over that of the cheapest method on the same instance.
    Intervals are cut at 0, below which no value can lie.

    Args:
        table: A study's `table`, or what `gap` returned for several instances.
    """
    table = table.assign(method=labelled(table), setting=table.get("setting", ""))
    across = "lateness_s" if "lateness_s" in table and table.lateness_s.notna().any() else "service"
    if "mean_wait_s" in table and not table[across].any():
        across = "mean_wait_s"
    methods = list(dict.fromkeys(table.method))
    quantity = as_text(str(table.unit.iloc[0]).partition(" (")[0]) if "unit" in table else "objective"
    unit, seconds = time_unit(table[across].max()) if across.endswith("_s") else ("", 1)
    figure, parts = _panels(table, table.setting.tolist())
    for axes, group, is_leftmost in parts:
        means = by_instance(group, ["objective", across]).dropna()
        cheapest = means.objective.groupby(level=1).transform("min")
        above = means.objective / cheapest.where(cheapest > 0) - 1
        for method, rows in means.groupby(level=0, sort=False):
            x, x_half = np.array(mean_and_interval(rows[across] / seconds), np.float64)
            y, y_half = np.array(mean_and_interval(above[rows.index]), np.float64)
            marker, colour = marker_of(methods.index(method))
            name = _name(method, group[group.method == method])
            # Hollow markers let methods that nearly coincide all be seen.
            style = {"marker": marker, "color": colour, "markerfacecolor": "none", "markersize": 7, "linestyle": ""}
            axes.errorbar(x, y, y_half, x_half, elinewidth=0.7, label=name, **style)  # type: ignore[arg-type]
        # An interval may reach below 0, where no value can lie.
        for limits, limit in ((axes.get_xlim(), axes.set_xlim), (axes.get_ylim(), axes.set_ylim)):
            limit(max(limits[0], -0.04 * limits[1]), limits[1])
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter("{x:,g}" if unit else EngFormatter(sep=" "))
        axes.yaxis.set_major_formatter(PERCENT)
        axes.set_xlabel(f"{_TIME_LABELS[across]} ({unit})" if unit else "service")
        axes.set_ylabel(f"{quantity} above\nthe cheapest method" if is_leftmost else "")
    add_legend(figure, figure.axes[0], title=_MEANS)
    return figure


def _name(method: object, rows: pd.DataFrame) -> str:
    return as_text(method) + (" (offline)" if rows.online.eq(False).any() else "")
