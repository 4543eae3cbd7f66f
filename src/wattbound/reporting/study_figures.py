"""Figures of a study, with 95% confidence intervals over its instances or windows."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from wattbound.core.errors import InputError, unknown
from wattbound.reporting.canvas import PERCENT, add_legend, as_text, canvas, marker_of, time_unit
from wattbound.reporting.ranking import by_instance, labelled
from wattbound.reporting.summary import mean_and_interval
from wattbound.reporting.wording import header

_SWEEP = "sweep_"
_MOST_PANELS, _PANELS_ACROSS = 9, 3
_GAP_LABELS = {"gap_max": "gap, at most", "gap_min": "gap, at least", "certified_gap": "certified gap"}


def swept(table: pd.DataFrame) -> list[str]:
    """The options that take several values in a study's table."""
    names = (str(name) for name in table if str(name).startswith(_SWEEP) and table[name].nunique() > 1)
    return [name.removeprefix(_SWEEP) for name in names]


def sweep(table: pd.DataFrame, option: str | None = None, value: str = "gap_max") -> Figure:
    """Each method's mean of a column against an option that was swept. Other swept options are pooled.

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
    table = table.assign(method=labelled(table)).dropna(subset=_SWEEP + option)
    steps, (figure, axes) = list(dict.fromkeys(table[_SWEEP + option])), canvas()
    # Steps stand evenly apart, so that any values, even names, can be read.
    ordered = pd.api.types.is_numeric_dtype(table[_SWEEP + option])
    steps = sorted(steps) if ordered else steps
    for index, (method, own) in enumerate(methods := table.groupby("method", sort=False)):
        means, halves = np.array(
            [mean_and_interval(by_instance(own[own[_SWEEP + option] == step], [value])[value]) for step in steps], float
        ).T
        (marker, colour), aside = marker_of(index), 0.2 * (index + 0.5) / len(methods) - 0.1
        style = {"marker": marker, "color": colour, "markersize": 4, "linewidth": 1, "capsize": 2}
        style["linestyle"] = "-" if ordered else ""
        axes.errorbar(np.arange(len(steps)) + aside, means, halves, label=_name(method, own), **style)  # type: ignore[arg-type]
    axes.set_xticks(range(len(steps)), [as_text(f"{step:g}" if isinstance(step, float) else step) for step in steps])
    axes.yaxis.set_major_formatter(PERCENT if value in (*_GAP_LABELS, "excess") else EngFormatter(sep=" "))
    label = table.unit.iloc[0] if value == "objective" else _GAP_LABELS.get(value, header(value))
    axes.set(xlabel=as_text(header(option)), ylabel=as_text(label))
    add_legend(figure, axes)
    return figure


def trade_off(table: pd.DataFrame) -> Figure:
    """Each method's objective against its lateness or service, with a panel for each of the first nine settings.

    Instances differ in size, so the objective is taken over that of the cheapest method on the same instance.
    Intervals are cut at 0, below which no value can lie.

    Args:
        table: A study's `table`, or what `gap` returned for several instances.
    """
    table = table.assign(method=labelled(table), setting=table.get("setting", ""))
    across = "lateness_s" if "lateness_s" in table and table.lateness_s.notna().any() else "service"
    settings = list(table.groupby("setting", sort=False))[:_MOST_PANELS]
    columns, methods = min(len(settings), _PANELS_ACROSS), list(dict.fromkeys(table.method))
    rows = -(-len(settings) // columns)
    quantity = as_text(str(table.unit.iloc[0]).partition(" (")[0]) if "unit" in table else "objective"
    figure = Figure(figsize=(6.4, 3.6 if columns == 1 else 0.9 + 2.1 * rows), layout="constrained")
    for place, (setting, group) in enumerate(settings, start=1):
        axes, means = figure.add_subplot(rows, columns, place), by_instance(group, ["objective", across]).dropna()
        cheapest = means.objective.groupby(level=1).transform("min")
        above = means.objective / cheapest.where(cheapest > 0) - 1
        unit, seconds = time_unit(means[across].max()) if across == "lateness_s" else ("", 1)
        for method, own in means.groupby(level=0, sort=False):
            pairs = mean_and_interval(own[across] / seconds), mean_and_interval(above[own.index])
            (x, x_half), (y, y_half) = np.array(pairs, np.float64)
            marker, colour = marker_of(methods.index(method))
            name = _name(method, group[group.method == method])
            # Hollow markers let methods that nearly coincide all be seen.
            style = {"marker": marker, "color": colour, "markerfacecolor": "none", "markersize": 7, "linestyle": ""}
            axes.errorbar(x, y, y_half, x_half, elinewidth=0.7, label=name, **style)  # type: ignore[arg-type]
        # An interval may reach below 0, where no value can lie.
        for limits, limit in ((axes.get_xlim(), axes.set_xlim), (axes.get_ylim(), axes.set_ylim)):
            limit(max(limits[0], -0.04 * limits[1]), limits[1])
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter(EngFormatter(sep=" "))
        axes.yaxis.set_major_formatter(PERCENT)
        axes.set_title(as_text(setting), loc="left", fontsize="medium")
        axes.set_xlabel(f"total lateness ({unit})" if unit else "service")
        axes.set_ylabel(f"{quantity} above the least" if (place - 1) % columns == 0 else "")
    add_legend(figure, figure.axes[0])
    return figure


def _name(method: object, rows: pd.DataFrame) -> str:
    return as_text(method) + (" (offline)" if rows.online.eq(False).any() else "")
