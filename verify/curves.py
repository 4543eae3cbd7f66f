"""Piecewise linear functions of time, and the cheapest start of a run under one.

The bounds of docs/bounds/dvfs.md, batch.md and priority.md all charge a run the rise of such a function.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from .documents import require_rising
from .exact import scaled
from .guards import require, require_length

# What a search for the cheapest start costs, however few nodes it meets.
STEPS_PER_SEARCH = 20


class Window(NamedTuple):
    """A run of some ticks, which may start at any tick from `first` to `last`."""

    ticks: int
    first: int
    last: int


class Curve:
    """The running sum of a rate that changes only at some rising ticks, its nodes. The last rate holds for ever.

    It is defined from its first node on, and all its numbers are whole.
    """

    def __init__(self, nodes: Sequence[int], rates: Sequence[int], initial: int = 0) -> None:
        self.nodes = nodes
        self.rates = rates
        rises = [rate * (end - begin) for rate, begin, end in zip(rates, nodes, nodes[1:])]
        self.values = list(accumulate(rises, initial=initial))

    def cell(self, tick: int) -> int:
        """The index of the last node at or before the tick."""
        return bisect_right(self.nodes, tick) - 1

    def rate(self, tick: int) -> int:
        """The rise from this tick to the next."""
        return self.rates[self.cell(tick)]

    def at(self, tick: int) -> int:
        """The value at the tick."""
        cell = bisect_right(self.nodes, tick) - 1
        return self.values[cell] + self.rates[cell] * (tick - self.nodes[cell])

    def rise(self, begin: int, end: int) -> int:
        """The sum of the rate over [begin, end)."""
        return self.at(end) - self.at(begin)

    def cheapest(self, window: Window, delay_price: int = 0) -> int:
        """The least, over the window's starts, of the rise during the run plus `delay_price` × the start.

        That cost is piecewise linear in the start, so it is least at an end of the window or where its slope grows.
        Its slope grows only where the start meets a fall of the rate, or the run's end meets a rise.
        """
        ticks, first, last = window
        nodes = self.nodes
        rates = self.rates
        at = self.at
        starts = [first, last]
        starts += [nodes[i] for i in self._between(first, last) if rates[i] < rates[i - 1]]
        starts += [nodes[i] - ticks for i in self._between(first + ticks, last + ticks) if rates[i] > rates[i - 1]]
        return min([at(start + ticks) - at(start) + delay_price * start for start in starts])

    def steps(self, window: Window) -> int:
        """The work that `cheapest` takes."""
        ticks, first, last = window
        return STEPS_PER_SEARCH + len(self._between(first, last)) + len(self._between(first + ticks, last + ticks))

    def _between(self, begin: int, end: int) -> range:
        return range(bisect_right(self.nodes, begin), bisect_left(self.nodes, end))


def require_cells(ticks: Sequence[int], rows: Sequence[Sequence[Fraction]], name: str) -> None:
    """Reject a certificate's prices unless each row has one for every cell between ticks that rise from 0."""
    require(ticks[0] == 0, "ticks must start at 0")
    require_rising(ticks, "ticks")
    for row in rows:
        require_length(row, len(ticks) - 1, f"a list of {name}")


def price_curve(ticks: Sequence[int], prices: Sequence[Fraction], scale: int) -> Curve:
    """The running sum of the cells' prices. A negative price counts as 0, and so does time after the last tick."""
    return Curve(ticks, [max(scaled(price, scale), 0) for price in prices] + [0])
