"""Figures. Each function returns a matplotlib figure, which `save` writes as SVG, PDF or PNG."""

from wattbound.reporting.canvas import save
from wattbound.reporting.history_figure import history
from wattbound.reporting.price_figure import prices
from wattbound.reporting.solution_figures import breakdown, frontier, timeline
from wattbound.reporting.study_figures import sweep, trade_off
from wattbound.reporting.table_figures import gaps, learning_curves, profile
from wattbound.reporting.tariffs import power, saving

__all__ = [
    "breakdown",
    "frontier",
    "gaps",
    "history",
    "learning_curves",
    "power",
    "prices",
    "profile",
    "save",
    "saving",
    "sweep",
    "timeline",
    "trade_off",
]
