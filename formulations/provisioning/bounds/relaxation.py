"""The Lagrangian bound of `provisioning`. `levels.py` finds the duals.

The rows "a tick's servers serve its load" and "few requests are dropped" are relaxed. Each tick buys servers at its
price, or drops requests at theirs, whichever is cheaper. Each server earns the ticks' prices while it is on, and picks
its cheapest life. Their sum, less the price of the permitted drops, is a bound. See docs/bounds/provisioning.md.
"""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats
from wattbound.problems import provisioning

# The roundings of any term, beyond the one for each tick of a server's life.
_TERM_ROUNDINGS = 8


class Duals(NamedTuple):
    """In watt-ticks: the price of a dropped request, and that of a server that is on in each tick."""

    drop_price: float
    prices: Floats

    @classmethod
    def plain(cls, instance: provisioning.Instance) -> "Duals":
        """Each server and each request is priced at the idle power that it takes."""
        return cls(
            instance.idle_watts / instance.capacity,
            np.full(len(instance.load), max(instance.idle_watts - instance.off_watts, 0.0)),
        )


def value(instance: provisioning.Instance, duals: Duals, drop_limit: float) -> float:
    """A lower bound in joules, valid for any prices. With no drops allowed, their price plays no part."""
    load = provisioning.loads(instance)
    drop_price = duals.drop_price
    prices = duals.prices.clip(0)
    allowed = int(min(drop_limit, int(load.sum())))
    bought = prices * provisioning.needed(instance)
    if allowed:
        # The cost is linear in the servers up to the last whole one, so the least is at none, there, or one more.
        full, rest = np.divmod(load, instance.capacity)
        bought = np.minimum(bought, np.minimum(drop_price * load, prices * full + drop_price * rest))
    transitions = [(t.ticks, t.watts) for t in (instance.boot, instance.shutdown)]
    warm, cold = _cheapest_life(instance.idle_watts - prices, instance.off_watts, *transitions[0], *transitions[1])
    lives = [instance.initially_on * warm, (instance.servers - instance.initially_on) * cold]
    terms = [
        math.fsum(bought),
        *lives,
        -drop_price * allowed,
        (int(load.sum()) - allowed) * instance.request_watts,
    ]
    # The magnitude of a server's life is at most its value plus twice all the prices.
    magnitude = sum(map(abs, lives)) + 2 * instance.servers * float(prices.sum())
    of_lives = margin(len(load), magnitude)
    of_terms = margin(_TERM_ROUNDINGS, magnitude + sum(map(abs, terms)))
    return instance.tick_s * (math.fsum(terms) - (of_lives + of_terms))


@kernel
def _cheapest_life(
    on_cost: Floats, off_watts: float, boot_ticks: int, boot_watts: float, shutdown_ticks: int, shutdown_watts: float
) -> tuple[float, float]:
    """The least watt-ticks of a server that starts on, and of one that starts off. `on_cost` is by tick."""
    end = len(on_cost)
    on = np.zeros(end + 1)
    off = np.zeros(end + 1)
    for t in range(end - 1, -1, -1):
        on[t] = on_cost[t] + on[t + 1]
        off[t] = off_watts + off[t + 1]
        ready = min(t + boot_ticks, end)
        stopped = min(t + shutdown_ticks, end)
        # Twice, since a transition of no ticks may lead to the other one within the tick.
        for _ in range(2):
            off[t] = min(off[t], boot_watts * (ready - t) + on[ready])
            on[t] = min(on[t], shutdown_watts * (stopped - t) + off[stopped])
    return on[0], off[0]
