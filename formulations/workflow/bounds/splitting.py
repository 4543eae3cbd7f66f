"""Splitting time into pieces, in each of which the stretch bound may take the place of the price bound.

The price bound is a sum over intervals, so any run of them can be bounded in another way. A task whose window crosses
the end of a piece is credited its price for as long as it could run there. See docs/bounds/workflow.md.
"""

from bisect import bisect_left, insort
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.problems.workflow.graph import Graph
from wattbound.problems.workflow.windows import Windows

# A cut is made if both sides have so many times the work that crosses it, and this share of all the work.
_WORTH, _LEAST_SHARE = 10, 0.001


class Piece(NamedTuple):
    """The `tasks` whose windows lie within it. A bound on their host-ticks gains as much as it passes `priced`."""

    tasks: Ints
    priced: float


def find_ends(g: Graph, spans: Windows, cuts: Ints) -> list[int]:
    """The places in `cuts` at which pieces begin and end. Those that least work crosses are taken first."""
    work = g.ticks * g.instances * g.cores.astype(float)
    closes = spans.latest + g.ticks
    # By cut: the work whose window opens before it, and the work whose window has closed by then.
    opened, closed = (
        np.bincount(places, work, len(cuts) + 1).cumsum()[:-1]
        for places in (np.searchsorted(cuts, spans.earliest, "right"), np.searchsorted(cuts, closes))
    )
    ends = [0, len(cuts) - 1]
    least = _LEAST_SHARE * work.sum()
    for cut in (1 + np.argsort((opened - closed)[1:-1], kind="stable")).tolist():
        after = bisect_left(ends, cut)
        sides = closed[cut] - opened[ends[after - 1]], closed[ends[after]] - opened[cut]
        if min(sides) >= max(_WORTH * (opened[cut] - closed[cut]), least):
            insort(ends, cut)
    return ends


def pieces(g: Graph, spans: Windows, cuts: Ints, ends: list[int], prices: Floats, by_interval: Floats) -> list[Piece]:
    """Those that hold a task. `by_interval` has the price bound's terms at these prices."""
    found, closes = [], spans.latest + g.ticks
    for first, last in pairwise(ends):
        inside = (cuts[first] <= spans.earliest) & (closes <= cuts[last])
        longest_run = (np.minimum(closes, cuts[last]) - np.maximum(spans.earliest, cuts[first])).clip(0, g.ticks)
        earned = float(np.where(inside, prices, prices.clip(0)) @ longest_run)
        if inside.any():
            found.append(Piece(np.flatnonzero(inside), earned + float(by_interval[first:last].sum())))
    return found
