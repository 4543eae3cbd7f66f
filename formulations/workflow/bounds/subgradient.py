"""Finding prices for `host_time.value`, by subgradient ascent."""

from collections.abc import Iterator

import numpy as np

from wattbound.core.schema import Floats
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, paced
from wattbound.formulations.subgradient import Adam
from wattbound.formulations.workflow.bounds import host_time
from wattbound.formulations.workflow.bounds.cases import Cases
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph

# The first and the last step, in hosts, for a task that fills one.
_STEP = Cooling(hot=0.03, cold=1e-5)
_STEPS_PER_REPORT = 100
# Seconds of work for a step: in any case, and for each entry of the cases.
_STEP_S, _ENTRY_S = 3e-5, 1.2e-8


def find_prices(instance: workflow.Instance, cases: Cases, steps: int, clock: Clock) -> Iterator[tuple[float, Floats]]:
    """The best value and prices so far, now and then. A task's first price is its share of a host."""
    g = graph(instance)
    share = g.instances * g.cores / instance.host.cores
    prices = share
    adam = Adam(share)
    best = host_time.value(instance, cases, prices).host_ticks, prices
    for step, done in enumerate(paced(steps if best[0] < np.inf else 0, 1, clock)):
        valued = host_time.value(instance, cases, prices)
        spend(_STEP_S + _ENTRY_S * len(cases.case))
        best = max(best, (valued.host_ticks, prices), key=lambda pair: pair[0])
        if step % _STEPS_PER_REPORT == 0:
            yield best
        prices = prices + _STEP.temperature(done) * np.sqrt(share) * adam.direction(g.ticks - valued.served)
    yield best
