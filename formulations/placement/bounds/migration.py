"""The bound for VMs that come and go: each segment of time is solved alone, as if VMs could migrate.

The row "few VMs are rejected" is relaxed with one price, which is spread evenly over a VM's lifetime, so that each
segment may reject its own VMs. See docs/bounds/placement.md.
"""

from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar

from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, derived
from wattbound.core.timing import spend
from wattbound.problems import placement
from wattbound.problems.placement import segments
from wattbound.problems.spread import least_watts

# A price takes a table of segments by rejections, and a pass over the VMs for each segment, in which so many take as
# long as one cell.
_VMS_PER_CELL = 50
# A server's watts take this many roundings, and so do the products that follow.
_WATTS_ROUNDINGS = 16
# Seconds of work for each cell of that table, at each price that is tried.
_CELL_S = 1e-8


class Migration:
    """The relaxation at one rejection limit. `least_watts` is by VM count."""

    def __init__(self, instance: placement.Instance, least_watts: Floats, rejection_limit: float) -> None:
        self._instance = instance
        self._least_watts = least_watts
        self._cuts = segments(instance)
        self._limit = int(min(rejection_limit, len(instance.vms)))
        self._most = min(self._limit, int(self._cuts.live.max(initial=0)))

    def value(self, price: float) -> float:
        """A lower bound in joules, valid for any price in watt-ticks that is not negative."""
        cuts = self._cuts
        watts = np.append(self._least_watts, np.inf)
        if price == 0:
            # Power never falls as VMs are added, so each segment rejects all that it may.
            by_segment = watts[(cuts.live - self._most).clip(0, len(watts) - 1)]
        else:
            kept = cuts.live[:, None] - np.arange(self._most + 1)
            power = np.where(kept >= 0, watts[kept.clip(0, len(watts) - 1)], np.inf)
            by_segment = (power + price * self._rejected_shares).min(axis=1)
        paid = float(cuts.ticks @ by_segment)
        refunded = price * self._limit
        depth = len(cuts.ticks) + self._most + len(self._instance.servers) + _WATTS_ROUNDINGS
        return self._instance.tick_s * (paid * (1 - margin(depth, 1.0)) - refunded - margin(depth, refunded))

    def find_price(self, most_cells: int) -> float:
        """The value is concave in the price, so Brent's method finds its top."""
        cells = len(self._cuts.ticks) * max(self._most, len(self._instance.vms) / _VMS_PER_CELL)
        if self._most == 0 or len(self._cuts.ticks) == 1 or cells > most_cells or self.value(0) == np.inf:
            return 0.0
        start, end = placement.lives(self._instance)
        # At this price, no VM is worth rejecting.
        dearest = float(np.diff(self._least_watts).max(initial=0) * (end - start).max()) or 1.0
        best = minimize_scalar(lambda price: -self.value(price), bounds=(0, dearest), options={"xatol": 1e-9 * dearest})
        spend(_CELL_S * cells * best.nfev)
        return max(0.0, float(best.x), key=self.value)

    @cached_property
    def _rejected_shares(self) -> Floats:
        """By segment and count: the least sum of 1 / lifetime over so many of its live VMs."""
        start, end = placement.lives(self._instance)
        order = np.argsort(start - end)
        first = self._cuts.first[order]
        stop = self._cuts.stop[order]
        share = 1 / (end - start)[order]
        shares = np.zeros((len(self._cuts.ticks), self._most + 1))
        for segment, row in enumerate(shares):
            longest = share[(first <= segment) & (segment < stop)][: self._most]
            row[1 : len(longest) + 1] = np.cumsum(longest)
        return shares


@derived
def power_table(instance: placement.Instance) -> Floats:
    return least_watts(instance.servers, int(segments(instance).live.max(initial=0)))
