"""Finding prices for `relaxation.value`: best-first branching on the largest delay, and subgradient steps.

The steps are Polyak's, along a running mean of the subgradients, as in the volume algorithm (Barahona and Anbil, 2000).
"""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from wattbound.core.schema import Floats
from wattbound.core.timing import spend
from wattbound.formulations.dispatch.bounds import relaxation
from wattbound.problems.dispatch import Costs

_STEPS = 150
# A range is halved while its width is over this share of what separates its bound from the best solution.
_WIDE = 0.2
# The share of Polyak's step that is taken at first, its factors after a gain and after a loss, and its most.
_FIRST_PACE = 0.1
_FASTER = 1.3
_SLOWER = 0.93
_FASTEST = 2
# Steps aim this far beyond the target, so that they do not shrink to nothing near it.
_OVERSHOOT = 1.05
_NEW_DIRECTION_SHARE = 0.1
# The search ends once it has gone as long without closing this share of the gap as it took to get there.
_NOTICEABLE = 0.02
_PATIENCE = 30
MAX_RANGES = 1000
# Seconds of work to value prices: for each centre, and for each pair of jobs.
_CENTER_S, _PAIR_S = 3e-5, 2.5e-8


@dataclass(order=True)
class DelayRange:
    """Every solution whose weighted delay is in [low, high] costs at least `low` + `rest`, as `prices` prove."""

    bound: float = field(init=False)
    low: float
    high: float
    prices: Floats = field(compare=False)
    rest: float = field(compare=False)

    def __post_init__(self) -> None:
        self.bound = self.low + self.rest


def affordable(costs: Costs, most_cells: int) -> bool:
    jobs, centers = costs.delay.shape
    return jobs * jobs / centers <= most_cells


def tangent_range(costs: Costs) -> DelayRange:
    """All delays in one range, under the tangent bound."""
    prices, rest = relaxation.tangent_bound(costs, relaxation.find_tangents(costs))
    return DelayRange(relaxation.least_delay(costs), math.inf, prices, rest)


def find_ranges(costs: Costs, target: Callable[[], float], over: Callable[[], bool]) -> Iterator[list[DelayRange]]:
    """Ever better covers of all delays, the weakest range first. `target`, the best cost known, only steers."""
    ranges = [tangent_range(costs)]
    step = 0
    gained_at = 0
    record = ranges[0].bound
    while not over() and step <= max(_PATIENCE, 2 * gained_at) and len(ranges) < MAX_RANGES:
        weakest = heapq.heappop(ranges)
        goal = target()
        step += 1
        if weakest.bound - record > _NOTICEABLE * (goal - record):
            gained_at, record = step, weakest.bound
        # Above this delay nothing beats the best solution, so that part of the range is done with.
        useful = min(weakest.high, max(goal - weakest.rest, weakest.low))
        wide = useful - weakest.low > _WIDE * (goal - weakest.bound)
        cuts = [weakest.low, (weakest.low + useful) / 2, useful] if wide else [weakest.low, useful]
        for low, high in pairwise(cuts):
            prices, rest = _ascend(costs, weakest.prices, high, goal - low, over)
            heapq.heappush(ranges, DelayRange(low, high, prices, max(rest, weakest.rest)))
        if useful < weakest.high:
            heapq.heappush(ranges, DelayRange(useful, weakest.high, weakest.prices, weakest.rest))
        yield ranges


def _ascend(costs: Costs, prices: Floats, cap: float, target: float, over: Callable[[], bool]) -> tuple[Floats, float]:
    best, direction = _value(costs, prices, cap)
    jobs = len(costs.vms)
    pace = _FIRST_PACE
    # A VM price touches every VM in its centre, so it takes smaller steps.
    weight = np.where(np.arange(len(prices)) < jobs, 1, 1 / max(float(costs.vms @ costs.vms), 1))
    for _ in range(_STEPS):
        norm = direction @ (weight * direction)
        if best >= target or norm == 0 or over():
            break
        trial = prices + pace * _OVERSHOOT * (target - best) / norm * weight * direction
        value, subgradient = _value(costs, trial, cap)
        direction += _NEW_DIRECTION_SHARE * (subgradient - direction)
        if value > best:
            best = value
            prices = trial
            pace = min(pace * _FASTER, _FASTEST)
        else:
            pace *= _SLOWER
    return prices, best


def _value(costs: Costs, prices: Floats, cap: float) -> relaxation.Relaxed:
    relaxed = relaxation.value(costs, prices, cap)
    jobs, centers = costs.delay.shape
    spend(_CENTER_S * centers + _PAIR_S * jobs**2)
    return relaxed
