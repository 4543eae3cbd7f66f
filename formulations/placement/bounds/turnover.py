"""The turnover bound: a server gains VMs only when some start, and loses them only when some end.

The rows "each start, and each end, belongs to one server" are relaxed, with a price for each at every cut. Each server
then chooses its count of VMs over time alone, by dynamic programming. See docs/bounds/placement.md.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, paced
from wattbound.formulations.subgradient import Adam
from wattbound.problems import placement
from wattbound.problems.placement import segments

# Rows of the prices and of the counts, which have a column for each cut.
STARTS, ENDS = range(2)
# Past so many steps of dynamic programming, a value would take a verifier too long.
MAX_STEPS = 20_000_000
# A cut takes a path through so many roundings. A server's watts take this many, and so do the sums that follow.
_CUT_ROUNDINGS, _OTHER_ROUNDINGS = 6, 24
# The first and the last step, as shares of a VM's watts; and the ticks of them by which a cut's own prices move.
_STEP = Cooling(hot=0.03, cold=1e-4)
_CUT_TICKS = 10
# The most that a certificate can hold.
_DEAREST = 1e20
_STEPS, _STEPS_PER_REPORT = 3000, 100
# Seconds of work for a subgradient step: in any case, and for each step of dynamic programming.
_STEP_S, _TRANSITION_S = 2e-4, 1e-9


class Valued(NamedTuple):
    """A bound in joules, and by how many the starts and ends of accepted VMs exceed those that the servers take."""

    joules: float
    untaken: Floats


def steps(instance: placement.Instance) -> int:
    """About what one value takes."""
    cuts = segments(instance)
    counts = sum(min(server.slots, int(cuts.live.max(initial=0))) + 1 for server in set(instance.servers))
    return 2 * counts * (len(cuts.ticks) + 1 + len(instance.vms))


class Turnover:
    """The relaxation at one rejection limit."""

    def __init__(self, instance: placement.Instance, rejection_limit: float) -> None:
        self._instance = instance
        self._cuts = cuts = segments(instance)
        self._limit = int(min(rejection_limit, len(instance.vms)))
        self._events = self._by_cut(np.arange(len(instance.vms)))
        self._ticks = np.append(cuts.ticks, 0.0)
        self._live = np.append(cuts.live, 0)
        self._kinds = [(placement.curve(s, int(self._live.max())), n) for s, n in Counter(instance.servers).items()]

    def value(self, prices: Floats) -> Valued:
        """It is valid for any prices, which are in watt-ticks."""
        worth = prices[STARTS, self._cuts.first] + prices[ENDS, self._cuts.stop]
        dearest = np.argsort(-worth)[: self._limit]
        accepted = np.setdiff1d(np.arange(len(worth)), dearest[worth[dearest] > 0], assume_unique=True)
        untaken = self._by_cut(accepted).astype(float)
        terms = [float(worth[accepted].sum())]
        for watts, count in self._kinds:
            cost, taken = _cheapest_life(watts, self._ticks, self._live, self._events, prices)
            untaken -= count * taken
            terms.append(count * cost)
        # The cheapest life costs at most 0, so its energy is no more than all the prices.
        magnitude = (2 * len(self._instance.servers) + 1) * float((np.abs(prices) * self._events).sum())
        rounding = margin(_CUT_ROUNDINGS * len(self._ticks) + len(worth) + _OTHER_ROUNDINGS, magnitude)
        return Valued(self._instance.tick_s * (math.fsum(terms) - rounding), untaken)

    def find_prices(self, least_watts: Floats, clock: Clock) -> Iterator[tuple[float, Floats]]:
        """The best value and prices so far, now and then.

        A VM's price is a rate for each tick that it lives, plus what its two cuts add. A rate starts as the mean watts
        of a VM in that segment, by `least_watts`.
        """
        live = self._live.clip(1, len(least_watts) - 1)
        rate = least_watts[live] / live
        duals = np.array([rate, 0 * rate, 0 * rate])
        scale = np.array([rate, *[0 * rate + _CUT_TICKS * rate.mean()] * 2])
        adam = Adam(duals)
        best = (-math.inf, 0 * duals[1:])
        step_s = _STEP_S + _TRANSITION_S * steps(self._instance)
        for step, done in enumerate(paced(_STEPS, 1, clock), 1):
            spend(step_s)
            before = np.cumsum(duals[0] * self._ticks) - duals[0] * self._ticks
            value, untaken = self.value(prices := (duals[1:] + np.array([-before, before])).clip(-_DEAREST, _DEAREST))
            best = max(best, (value, prices), key=lambda pair: pair[0])
            if step % _STEPS_PER_REPORT == 0:
                yield best
            unserved = np.cumsum(untaken[STARTS] - untaken[ENDS])
            duals = duals + _STEP.temperature(done) * scale * adam.direction(np.vstack([unserved, untaken]))
        yield best

    def _by_cut(self, vms: Ints) -> Ints:
        cuts = self._cuts
        return np.array([np.bincount(places[vms], minlength=len(cuts.ticks) + 1) for places in (cuts.first, cuts.stop)])


@kernel
def _cheapest_life(watts: Floats, ticks: Floats, live: Ints, events: Ints, prices: Floats) -> tuple[float, Ints]:
    """One server's least watt-ticks net of the prices that it earns; and the starts and ends that it takes.

    `watts` is by the count of VMs. `ticks` and `live` are by cut, for the segment that follows it. `events`, `prices`
    and the result have the rows `STARTS` and `ENDS`, and a column for each cut.
    """
    cuts = len(ticks)
    counts = len(watts)
    cost = np.full(counts, np.inf)
    emptied = np.empty(counts)
    choices = np.zeros((cuts, 2, counts), np.int32)
    cost[0] = 0
    for cut in range(cuts):
        for count in range(counts):
            emptied[count] = cost[count]
            for ended in range(1, min(events[ENDS, cut], counts - 1 - count) + 1):
                total = cost[count + ended] - ended * prices[ENDS, cut]
                if total < emptied[count]:
                    emptied[count], choices[cut, ENDS, count] = total, ended
        for count in range(counts):
            cost[count] = emptied[count]
            for started in range(1, min(events[STARTS, cut], count) + 1):
                total = emptied[count - started] - started * prices[STARTS, cut]
                if total < cost[count]:
                    cost[count], choices[cut, STARTS, count] = total, started
            cost[count] = cost[count] + ticks[cut] * watts[count] if count <= live[cut] else np.inf
    taken = np.zeros((2, cuts), np.int64)
    count = 0
    for cut in range(cuts - 1, -1, -1):
        taken[STARTS, cut] = choices[cut, STARTS, count]
        count -= taken[STARTS, cut]
        taken[ENDS, cut] = choices[cut, ENDS, count]
        count += taken[ENDS, cut]
    return cost[0], taken
