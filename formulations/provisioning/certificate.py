"""The bound of `provisioning`, by arithmetic alone.

Each tick buys servers at its price, or drops requests at theirs, whichever is cheaper. Each server earns the ticks'
prices while it is on, and picks its cheapest life. Their sum, less the price of the permitted drops, is a bound.
"""

import math

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.kernel import kernel
from wattbound.core.schema import Floats
from wattbound.problems import provisioning


def verify(instance: provisioning.Instance, certificate: provisioning.Certificate) -> float:
    if len(certificate.prices) != len(instance.load):
        raise InvalidAnswer(f"there are {len(certificate.prices):,} prices for {len(instance.load):,} ticks")
    return price_bound(instance, np.array(certificate.prices), certificate.drop_price, certificate.service_limit)


def price_bound(instance: provisioning.Instance, prices: Floats, drop_price: float, drop_limit: float) -> float:
    """A lower bound in joules, valid for any prices. With no drops allowed, their price plays no part."""
    load, prices = provisioning.loads(instance), prices.clip(0)
    allowed = int(min(drop_limit, int(load.sum())))
    bought = prices * provisioning.needed(instance)
    if allowed:
        # The cost is linear in the servers up to the last whole one, so the least is at none, there, or one more.
        full, rest = np.divmod(load, instance.capacity)
        bought = np.minimum(bought, np.minimum(drop_price * load, prices * full + drop_price * rest))
    transitions = [(t.ticks, t.watts) for t in (instance.boot, instance.shutdown)]
    warm, cold = _cheapest_life(instance.idle_watts - prices, instance.off_watts, *transitions[0], *transitions[1])
    terms = [
        math.fsum(bought),
        instance.initially_on * warm,
        (instance.servers - instance.initially_on) * cold,
        -drop_price * allowed,
        (int(load.sum()) - allowed) * instance.request_watts,
    ]
    # Large prices cancel, so allow for the rounding of the sums that they enter.
    size = sum(map(abs, terms)) + instance.servers * prices.sum()
    return instance.tick_s * (math.fsum(terms) - 2e-16 * (len(load) + 10) * size)


@kernel
def _cheapest_life(
    on_cost: Floats, off_watts: float, boot_ticks: int, boot_watts: float, shutdown_ticks: int, shutdown_watts: float
) -> tuple[float, float]:
    """The least cost of a server that starts on, and of one that starts off."""
    end = len(on_cost)
    on, off = np.zeros(end + 1), np.zeros(end + 1)
    for t in range(end - 1, -1, -1):
        on[t], off[t] = on_cost[t] + on[t + 1], off_watts + off[t + 1]
        ready, stopped = min(t + boot_ticks, end), min(t + shutdown_ticks, end)
        # Twice, since a transition of no ticks may lead to the other one within the tick.
        for _ in range(2):
            off[t] = min(off[t], boot_watts * (ready - t) + on[ready])
            on[t] = min(on[t], shutdown_watts * (stopped - t) + off[stopped])
    return on[0], off[0]
