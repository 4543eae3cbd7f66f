"""An optimal dispatch, by trying every count of jobs per centre."""

import math
from collections.abc import Callable

import numpy as np

from wattbound.core.schema import Ints
from wattbound.formulations.dispatch.bounds import sorting, transport
from wattbound.problems import dispatch


def exact_dispatch(instance: dispatch.Fields, over: Callable[[], bool] = lambda: False) -> Ints | None:
    """An optimal centre for each job, or None if that would take too long."""
    if not instance.jobs or len(instance.centers) == 1:
        return np.zeros(len(instance.jobs), np.int64)
    if sorting.applies(instance):
        return sorting.optimum(instance)
    if not transport.affordable(instance):
        return None
    best, least = None, math.inf
    for counts in transport.all_counts(instance):
        if over():
            return None
        for delay, energy, center in transport.trade_offs(instance, counts):
            if instance.energy_weight * energy >= least:
                break
            if (cost := instance.delay_weight * delay + instance.energy_weight * energy) < least:
                best, least = center, cost
    return best
