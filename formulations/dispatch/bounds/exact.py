"""An optimal dispatch, by trying every count of jobs per centre."""

import math
from collections.abc import Callable

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.timing import spend
from wattbound.formulations.dispatch.bounds import sorting, transport
from wattbound.formulations.dispatch.parameters import DEFAULTS, Parameters
from wattbound.problems import dispatch

# Seconds of work for each centre of each count that sorting tries, and for each of `transport.steps`.
_SORTING_S, _TRANSPORT_S = 3e-8, 1e-8


def is_sortable(instance: dispatch.Fields, parameters: Parameters = DEFAULTS) -> bool:
    return sorting.count_vectors(instance) <= parameters.sorting_counts and sorting.is_proportional(instance)


def exact_dispatch(
    instance: dispatch.Fields, over: Callable[[], bool] = lambda: False, parameters: Parameters = DEFAULTS
) -> Ints | None:
    """An optimal centre for each job, or None if that would take too long."""
    if not instance.jobs or len(instance.centers) == 1:
        return np.zeros(len(instance.jobs), np.int64)
    vectors = sorting.count_vectors(instance)
    if is_sortable(instance, parameters):
        spend(_SORTING_S * vectors * len(instance.centers))
        return sorting.optimum(instance)
    if (steps := transport.steps(instance)) > parameters.transport_steps:
        return None
    best, least = None, math.inf
    for counts in transport.all_counts(instance):
        if over():
            return None
        spend(_TRANSPORT_S * steps / vectors)
        for delay, energy, center in transport.trade_offs(instance, counts):
            if instance.energy_weight * energy >= least:
                break
            if (cost := instance.delay_weight * delay + instance.energy_weight * energy) < least:
                best, least = center, cost
    return best
