"""The prices of a `batch` bound over time."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from wattbound.core.errors import InputError
from wattbound.core.schema import SolutionT
from wattbound.core.steps import Steps
from wattbound.reporting.canvas import BLUE, as_text, panels, time_unit
from wattbound.running.bounding import Bounded

_MOST_PANELS, _BINS = 6, 336
# The time axis ends once every resource has had this share of its price, as the last stretches can be very long.
_SHOWN_SHARE = 0.98


def prices(result: Bounded[SolutionT]) -> Figure:
    """What the bound charges for each resource over time, for the first six that have a price.

    Args:
        result: What `bound` returned for a `batch` instance.
    """
    table = pd.DataFrame(result.prices)
    if table.empty or not table.price.any():
        raise InputError("A figure of prices needs a batch result whose certificate has some.")
    priced = [rows for _, rows in table.groupby("resource", sort=False) if rows.price.any()][:_MOST_PANELS]
    last = max(map(_nearly_paid, priced))
    edges = np.linspace(0, last, _BINS + 1)
    unit, seconds = time_unit(last)
    figure, stacked = panels(len(priced), 1.4 + 1.5 * len(priced))
    for axes, rows in zip(stacked, priced, strict=True):
        steps = Steps(np.append(rows.from_s, rows.to_s.iloc[-1]), np.append(rows.price, 0))
        axes.stairs(steps.means(edges), edges / seconds, color=BLUE, baseline=None)
        axes.set_title(as_text(f"{rows.resource.iloc[0]} ({rows.unit.iloc[0]})"), loc="left", fontsize="medium")
        axes.yaxis.set_major_formatter(EngFormatter(sep=" "))
        axes.set(xlim=(0, last / seconds), ylim=(0, None))
    stacked[-1].set_xlabel(unit)
    return figure


def _nearly_paid(rows: pd.DataFrame) -> float:
    paid = np.cumsum((rows.price * (rows.to_s - rows.from_s)).to_numpy())
    return float(rows.to_s.iloc[int(np.searchsorted(paid, _SHOWN_SHARE * paid[-1]))])
