"""A bound at any size: put a price on each job and on each centre's VMs, and let each centre choose alone.

With every delay at most D, the cost apart from delay is at least the sum of the jobs' prices, plus each centre's
cheapest choice of a count A and of A jobs, at A × energy + VM price × VMs − job price each, plus its cheapest number of
VMs at power − VM price × VMs. Ranges of D are bounded one by one, and the weakest is split.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from wattbound.core.schema import Floats
from wattbound.formulations.dispatch.search import Costs

_MAX_TABLE = 4_000_000
_STEPS = 150


@dataclass(order=True)
class _Range:
    bound: float
    low: float
    high: float
    prices: Floats = field(compare=False)
    rest: float = field(compare=False)


def bounds(costs: Costs, target: Callable[[], float], over: Callable[[], bool]) -> Iterator[float]:
    """Ever better bounds. `target` gives the cost of the best solution known, which only steers the steps."""
    prices, rest = _square_root_bound(costs)
    low = _least_delay(costs)
    yield low + rest
    jobs, centers = costs.delay.shape
    if jobs * jobs / centers > _MAX_TABLE:
        return
    ranges = [_Range(low + rest, low, jobs * float(costs.delay.max()), prices, rest)]
    while not over():
        weakest = heapq.heappop(ranges)
        # Above this delay nothing beats the best solution, so that part of the range is done with.
        useful = min(weakest.high, max(target() - weakest.rest, weakest.low))
        middle = (weakest.low + useful) / 2
        wide = useful - weakest.low > 0.2 * (target() - weakest.bound)
        cuts = [weakest.low, middle, useful] if wide else [weakest.low, useful]
        for low, high in pairwise(cuts):
            prices, rest = _ascend(costs, weakest.prices, high, target() - low, over)
            heapq.heappush(ranges, _Range(low + max(rest, weakest.rest), low, high, prices, max(rest, weakest.rest)))
        if useful < weakest.high:
            heapq.heappush(ranges, _Range(useful + weakest.rest, useful, weakest.high, weakest.prices, weakest.rest))
        yield ranges[0].bound


def _least_delay(costs: Costs) -> float:
    """A centre with A jobs has a delay of at least A times its A-th smallest, and the counts must reach the jobs."""
    jobs = len(costs.delay)
    by_count = np.sort(costs.delay, axis=0) * np.arange(1, jobs + 1)[:, None]
    return float(max(np.sort(by_count, axis=None)[jobs - 1], costs.delay.min(axis=1).max()))


def _square_root_bound(costs: Costs) -> tuple[Floats, float]:
    """A Σ e ≥ (Σ √e)² ≥ 2 t Σ √e − t² for any t: a bound in one pass, and good first prices."""
    root = np.sqrt(costs.energy)
    typical = np.maximum(root.mean(axis=0), 1e-150)
    t = len(root) / typical / np.sum(typical**-2)
    per_vm = np.min(costs.power[:, 1:] / np.arange(1, costs.power.shape[1]), axis=1, initial=np.inf)
    per_vm = np.where(np.isfinite(per_vm), per_vm, 0)
    job_prices = np.min(2 * t * root + costs.vms[:, None] * per_vm, axis=1)
    return np.concatenate([job_prices, per_vm]), float(job_prices.sum() - t @ t)


def _ascend(costs: Costs, prices: Floats, cap: float, target: float, over: Callable[[], bool]) -> tuple[Floats, float]:
    """Subgradient steps along a running mean of the directions, from the best prices so far."""
    best, direction = _relaxed(costs, prices, cap)
    jobs, pace = len(costs.vms), 0.1
    # A VM price touches every VM in its centre, so it takes smaller steps.
    weight = np.where(np.arange(len(prices)) < jobs, 1, 1 / max(float(costs.vms @ costs.vms), 1))
    for _ in range(_STEPS):
        norm = direction @ (weight * direction)
        if best >= target or norm == 0 or over():
            break
        trial = prices + pace * 1.05 * (target - best) / norm * weight * direction
        value, slope = _relaxed(costs, trial, cap)
        direction = 0.9 * direction + 0.1 * slope
        if value > best:
            best, prices, pace = value, trial, min(pace * 1.3, 2)
        else:
            pace *= 0.93
    return prices, best


def _relaxed(costs: Costs, prices: Floats, cap: float) -> tuple[float, Floats]:
    """The bound at these prices, and its slope."""
    jobs = len(costs.vms)
    value, slope = prices[:jobs].sum(), np.concatenate([np.ones(jobs), np.zeros(len(prices) - jobs)])
    for center, vm_price in enumerate(prices[jobs:]):
        power = costs.power[center] - vm_price * np.arange(costs.power.shape[1])
        value, slope[jobs + center] = value + power.min(), -power.argmin()
        gain, energy = prices[:jobs] - vm_price * costs.vms, costs.energy[:, center]
        # Past this count no job is worth taking.
        most = int(min(np.max(gain / np.maximum(energy, 1e-100)), jobs))
        if most < 1:
            continue
        count = np.arange(1, most + 1)[:, None]
        table = np.where(count * costs.delay[:, center] <= cap * (1 + 1e-12), count * energy - gain, np.inf)
        totals = np.sort(table, axis=1)[:, :most].cumsum(axis=1).diagonal()
        if totals.min() < 0:
            taken = np.argsort(table[totals.argmin()])[: totals.argmin() + 1]
            value += totals.min()
            slope[taken] -= 1
            slope[jobs + center] += costs.vms[taken].sum()
    return float(value - 1e-13 * np.abs(prices).sum() * (1 + costs.vms.sum())), slope
