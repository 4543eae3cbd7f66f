"""What all figures share: their size, colours and labels, and how they are saved."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from wattbound.core.errors import InputError
from wattbound.core.files import FilePath
from wattbound.core.outputs import replacing
from wattbound.core.schema import Floats

BLUE = "#1f5fa8"
LIGHT = "#a9c8ec"
ORANGE = "#c46a00"
PERCENT = FuncFormatter(lambda value, _: f"{100 * value:,g}%")
_MARKERS = "osD^vP*Xh<"


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure.

    Args:
        figure: What one of this module's functions returned.
        path: Where to write it. The name must end in .svg, .pdf or .png.
    """
    require_figure_name(path)
    # Publishers refuse the Type 3 fonts that matplotlib would otherwise embed.
    with replacing(path) as scratch, rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, dpi=150, format=Path(path).suffix[1:].lower())


def require_figure_name(path: FilePath) -> None:
    if Path(path).suffix.lower() not in (".svg", ".pdf", ".png"):
        raise InputError(f"{path}: the name must end in .svg, .pdf or .png, to choose the format.")


def marker_of(index: int) -> tuple[str, tuple[float, float, float, float]]:
    """A shape and a colour for the method with this place in a table."""
    return _MARKERS[index % len(_MARKERS)], colormaps["tab10"](index % 10)


def as_text(label: object) -> str:
    """A label that matplotlib shows as it is: dollars start no formula, and a leading underscore hides nothing."""
    text = str(label) if len(str(label)) <= 40 else f"…{str(label)[-39:]}"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit for an axis of this length, and its seconds."""
    units = (("days", 86_400), ("hours", 3600), ("minutes", 60))
    return next((unit for unit in units if seconds >= 3 * unit[1]), ("seconds", 1))


def panels(rows: int, height: float) -> tuple[Figure, list[Axes]]:
    """Axes one above the other, which share their x axis."""
    figure = Figure(figsize=(6.4, height), layout="constrained")
    stacked = list(figure.subplots(rows, sharex=True, squeeze=False).flat)
    for axes in stacked:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, stacked


def canvas(height: float = 3.6) -> tuple[Figure, Axes]:
    figure, [axes] = panels(1, height)
    return figure, axes


def add_legend(figure: Figure, axes: Axes, columns: int = 3, title: str | None = None) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        style: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, title=title, **style)


def percent_axis(axes: Axes, which: str, values: pd.Series | Floats) -> None:
    """Logarithmic past 10%, if one value would otherwise flatten all the others."""
    if np.nanmax(np.append(values, 0)) > max(2, 8 * np.nanmedian(np.append(values, 0))):
        getattr(axes, f"set_{which}scale")("symlog", linthresh=0.1)
    getattr(axes, f"{which}axis").set_major_formatter(PERCENT)
