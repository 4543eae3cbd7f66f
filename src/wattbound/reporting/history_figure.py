"""The course of a search: its bound and its best objective over time."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from wattbound.core.ledger import OPTIMAL_GAP, Improvement
from wattbound.core.schema import Answer, Document, SolutionT
from wattbound.reporting.canvas import BLUE, PERCENT, add_legend, as_text, marker_of, panels
from wattbound.running.bounding import Bounded
from wattbound.running.gaps import Comparison


def history(found: Bounded[SolutionT] | Comparison[Document, Answer]) -> Figure:
    """Above, the bound and the best objective at each improvement. Below, the gap between them.

    Args:
        found: What `bound` returned, or one of `comparisons`. That is drawn at its common service limit, and adds the
            gap of each row's search.
    """
    figure, [levels, gaps] = panels(2, 5.2)
    result = found.oracle if isinstance(found, Comparison) else found
    seconds, lower, best = np.array(result.history, float).reshape(-1, 3).T
    levels.step(seconds, best, ".-", where="post", color=BLUE, label="best found")
    levels.step(seconds, lower, ".-", where="post", color="black", label="lower bound")
    levels.yaxis.set_major_formatter(EngFormatter(sep=" "))
    levels.legend(frameon=False, fontsize="small")
    if isinstance(found, Comparison):
        levels.set(ylabel=found.problem.measures.unit(found.instance))
        _draw_gap(gaps, result.history, "the common limit", "black")
        for index, (entry, steps) in enumerate(zip(found.entries, found.histories, strict=True)):
            _draw_gap(gaps, steps, as_text(entry.name), marker_of(index)[1])
        add_legend(figure, gaps)
    else:
        levels.set(ylabel="objective")
        _draw_gap(gaps, result.history, "", "black")
    gaps.set_yscale("symlog", linthresh=1e-4)
    low, high = gaps.get_ylim()
    if low > high / 30:
        # Within so narrow a range, a logarithmic axis might have no label.
        gaps.set_yscale("linear")
    gaps.yaxis.set_major_formatter(PERCENT)
    gaps.set(xlabel="seconds of search" if result.effort is None else "effort", ylabel="best above the bound")
    return figure


def has_history(comparison: Comparison[Document, Answer]) -> bool:
    """A study's comparisons are read from stored results, which keep none."""
    return any(len(steps) > 1 for steps in [comparison.oracle.history, *comparison.histories])


def _draw_gap(axes: Axes, steps: Sequence[Improvement], label: str, colour: str | tuple[float, ...]) -> None:
    if known := [step for step in steps if step.gap < math.inf]:
        gaps = [step.gap if step.gap > OPTIMAL_GAP else 0.0 for step in known]
        axes.step([step.seconds for step in known], gaps, ".-", where="post", color=colour, label=label, markersize=3)
