"""Finding duals for `relaxation.py`, from the best number of servers for each tick at a given price for drops.

Transitions cost energy here, but take no time. That is exact when a transition draws at least idle power: a gap too
short to switch in is then cheaper idle anyway. Server k is on in a best plan for it alone, and these plans nest, so
halving the range of k needs log(servers) passes (Hochbaum, 2001). Nothing here can make a bound wrong.
"""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner, kernel
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend
from wattbound.problems import provisioning

# The bisection ends well within what counts as optimal, or when the price is 0 for every purpose.
_PRICE_PRECISION, _LEAST_PRICE_STEP = 1e-7, 1e-40
# Seconds of work for each tick, in each halving of the servers.
_LEVEL_S = 6e-9


class Costs(NamedTuple):
    """Watt-ticks above staying off. `shutdown` is by tick, as the last ones are cut short. At `most` can be on."""

    load: Ints
    capacity: int
    most: Ints
    initially_on: int
    idle: float
    boot: float
    shutdown: Floats


def costs_of(instance: provisioning.Instance) -> Costs:
    ticks = np.arange(len(instance.load) + 1)
    off = min(instance.off_watts, instance.boot.watts, instance.shutdown.watts)
    return Costs(
        load=provisioning.loads(instance),
        capacity=instance.capacity,
        most=np.where(ticks[:-1] < instance.boot.ticks, instance.initially_on, instance.servers),
        initially_on=instance.initially_on,
        idle=instance.idle_watts - off,
        boot=(instance.boot.watts - off) * instance.boot.ticks,
        shutdown=(instance.shutdown.watts - off) * np.minimum(instance.shutdown.ticks, ticks[::-1]),
    )


def drops(costs: Costs, on: Ints) -> Ints:
    return (costs.load - on * costs.capacity).clip(0)


class Bracket(NamedTuple):
    """Two plans that are best at nearly this price of a drop. `full` is within the limit, and `lean` may not be."""

    price: float
    lean: Ints
    full: Ints


def bracket(costs: Costs, allowed: int, clock: Clock) -> Bracket:
    """Bisect, by ratio, for the price of a drop that uses up the limit."""
    # At this price, one request is worth a server's boot, tick and shutdown, so nothing is dropped that need not be.
    cheap = 0.0
    dear = 2 * (abs(costs.idle) + costs.boot + float(costs.shutdown[0])) + 1e-9
    lean, full = (best_levels(costs, price) if len(costs.load) else costs.load for price in (cheap, dear))
    if drops(costs, lean).sum() <= allowed:
        return Bracket(cheap, lean, lean)
    while allowed and dear - cheap > _PRICE_PRECISION * dear > _LEAST_PRICE_STEP and clock() < 1:
        price = math.sqrt(cheap * dear) or dear / 1000
        on = best_levels(costs, price)
        spend(_LEVEL_S * len(on) * int(costs.most[-1]).bit_length())
        if drops(costs, on).sum() > allowed:
            cheap, lean = price, on
        else:
            dear, full = price, on
    return Bracket(dear, lean, full)


@kernel
def best_levels(costs: Costs, drop_price: float) -> Ints:
    """The servers to have on in each tick, if a dropped request costs so many watt-ticks."""
    ticks = len(costs.load)
    on = np.zeros(ticks, np.int64)
    lead = np.empty(ticks)
    bit = 1
    while 2 * bit <= costs.most[-1]:
        bit *= 2
    while bit:
        # `lead` is how much more it costs to have server on[t] + bit on at tick t than off.
        for t in range(ticks):
            server = on[t] + bit
            if t and on[t - 1] == on[t]:
                before = min(max(lead[t - 1], -costs.shutdown[t]), costs.boot)
            else:
                before = -costs.shutdown[t] if (on[t - 1] if t else costs.initially_on) >= server else costs.boot
            lead[t] = before + _margin(costs, drop_price, t, server)
        for t in range(ticks - 1, -1, -1):
            limit = 0.0 if t == ticks - 1 else costs.boot if on[t + 1] >= on[t] + bit else -costs.shutdown[t + 1]
            if lead[t] < limit:
                on[t] += bit
        bit //= 2
    return on


@kernel
def tick_prices(costs: Costs, drop_price: float, on: Ints) -> Floats:
    """Prices by tick, in watt-ticks, at which these levels are each tick's and each server's best choice.

    A server's worth, between minus a shutdown and a boot, changes from tick to tick by the margin of the last server
    on or the first one off, or by anything between. A pass forward finds its range, and a pass back picks a value.
    """
    ticks = len(on)
    low, high = np.empty(ticks + 1), np.empty(ticks + 1)
    reach_low, reach_high = -np.inf, np.inf
    for t in range(ticks):
        change = on[t] - (on[t - 1] if t else costs.initially_on)
        least = costs.boot if change > 0 else -costs.shutdown[t]
        most = -costs.shutdown[t] if change < 0 else costs.boot
        low[t] = min(max(reach_low, least), most)
        high[t] = min(max(reach_high, least), most)
        reach_low = low[t] + _margin(costs, drop_price, t, on[t])
        reach_high = high[t] + _margin(costs, drop_price, t, on[t] + 1)
    prices = np.empty(ticks)
    worth = 0.0
    for t in range(ticks - 1, -1, -1):
        before = min(max(worth - min(_margin(costs, drop_price, t, on[t] + 1), costs.idle), low[t]), high[t])
        prices[t], worth = costs.idle - (worth - before), before
    return prices


@inner
def _margin(costs: Costs, drop_price: float, t: int, server: int) -> float:
    """What having this server on adds in a tick: its idle power, less the price of the drops that it prevents."""
    if server < 1 or server > costs.most[t]:
        return -np.inf if server < 1 else np.inf
    return costs.idle - drop_price * min(max(costs.load[t] - (server - 1) * costs.capacity, 0), costs.capacity)
