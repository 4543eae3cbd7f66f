"""A bound on the energy plus a price for every second of lateness, from the bounds at several lateness limits.

A solution whose latest workflow is more than one limit late, and at most the next, costs at least the bound at the
second, plus the price of the first.
"""

import math
from itertools import pairwise

from wattbound.core.timing import Clock, within
from wattbound.formulations.workflow.bounds.cases import cases_of, decompose
from wattbound.formulations.workflow.bounds.certificate import joules
from wattbound.formulations.workflow.bounds.network import least_network, wave_bound
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph
from wattbound.problems.workflow.windows import windows

# The limits, as shares of the lateness whose price would make up the whole difference between the floor and no
# lateness.
_SHARES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_STEPS = 1500


def total_bound(instance: workflow.Instance, lateness_price: float, seconds: float) -> float:
    if not len(graph(instance).ticks) or not lateness_price:
        return 0.0
    each = seconds / (len(_SHARES) + 1)
    per_tick = lateness_price * instance.tick_s
    on_time = _bound(instance, 0, within(each))
    floor = workflow.floor(instance, math.inf)
    # Where no solution is on time, the limits span all that is ever needed.
    span = min((on_time - floor) / per_tick, float(graph(instance).ticks.sum()))
    limits = sorted({0, *(math.ceil(max(share * span, 0)) for share in _SHARES)})
    between = (_bound(instance, high, within(each)) + per_tick * (low + 1) for low, high in pairwise(limits))
    return min([on_time, *between, floor + per_tick * (limits[-1] + 1)])


def _bound(instance: workflow.Instance, limit: int, clock: Clock) -> float:
    if not (spans := windows(instance, limit)).possible:
        return math.inf
    awake = max(
        value
        for value, _ in find_prices(instance, cases_of(instance, spans, decompose(instance, spans)), _STEPS, clock)
    )
    return joules(instance, awake, max(least_network(instance, spans), wave_bound(instance, spans)))
