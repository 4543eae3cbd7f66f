"""A Lagrangian bound at any size: each job and each centre's VMs get a price, and each centre chooses alone.

The rows "each job has one place" and "the servers hold the VMs" are relaxed. With every delay at most D, the cost apart
from delay is at least the sum of the jobs' prices, plus each centre's cheapest choice of a count A and of A jobs, at
A × energy + VM price × VMs − job price each, plus its cheapest number of VMs at power − VM price × VMs.
`subgradient.py` finds the prices, for ranges of D. See docs/bounds/dispatch.md.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.rounding import margin
from wattbound.core.schema import Floats
from wattbound.problems.dispatch import Costs

# A weighted delay or energy takes this many roundings, from the instance to its product with a count.
_COST_ROUNDINGS = 8


class Relaxed(NamedTuple):
    """The bound on the cost apart from delay, and its subgradient in the prices."""

    value: float
    subgradient: Floats


def value(costs: Costs, prices: Floats, delay_cap: float) -> Relaxed:
    """`prices` lists the jobs' and then the centres' for a VM. Any are valid."""
    jobs, centers = costs.delay.shape
    job_prices, vm_prices = prices[:jobs], prices[jobs:]
    total = float(job_prices.sum())
    subgradient = np.append(np.ones(jobs), np.zeros(centers))
    # Rounding must never shut out a delay that is within the cap.
    cap = delay_cap + margin(2 * _COST_ROUNDINGS, delay_cap)
    for center, vm_price in enumerate(vm_prices):
        power = costs.power[center] - vm_price * np.arange(costs.power.shape[1])
        total += power.min()
        subgradient[jobs + center] = -power.argmin()
        gain = job_prices - vm_price * costs.vms
        energy = costs.energy[:, center]
        counts = np.arange(1, jobs + 1)
        # Past this count no job is worth taking.
        with np.errstate(divide="ignore", over="ignore"):
            counts = counts[counts <= np.max(gain[gain > 0] / energy[gain > 0], initial=0)]
        if not len(counts):
            continue
        count = counts[:, None]
        table = np.where(count * costs.delay[:, center] <= cap, count * energy - gain, np.inf)
        by_count = np.sort(table, axis=1)[:, : len(counts)].cumsum(axis=1).diagonal()
        if by_count.min() < 0:
            taken = np.argsort(table[by_count.argmin()])[: by_count.argmin() + 1]
            total += by_count.min()
            subgradient[taken] -= 1
            subgradient[jobs + center] += costs.vms[taken].sum()
    # A choice that is worth taking costs less than the prices that it earns, which so bound its magnitude.
    of_job_prices = (2 * centers + 1) * np.abs(job_prices).sum()
    of_vm_prices = 4 * np.abs(vm_prices).sum() * costs.vms.sum()
    magnitude = of_job_prices + of_vm_prices
    depth = jobs + 2 * centers + costs.servers + _COST_ROUNDINGS
    return Relaxed(float(total - margin(depth, float(magnitude))), subgradient)


def least_delay(costs: Costs) -> float:
    """A centre with A jobs has a delay of at least A times its A-th smallest, and the counts must reach the jobs."""
    jobs = len(costs.delay)
    by_count = np.sort(costs.delay, axis=0) * np.arange(1, jobs + 1)[:, None]
    delay = float(max(np.sort(by_count, axis=None)[jobs - 1], costs.delay.min(axis=1).max()))
    return delay - margin(_COST_ROUNDINGS, delay)


def find_tangents(costs: Costs) -> Floats:
    """These touch where the jobs are spread as they would be if all were typical."""
    typical = np.maximum(np.sqrt(costs.energy).mean(axis=0), 1e-150)
    return (len(costs.energy) / typical / np.sum(typical**-2)).clip(max=1e20)


def tangent_bound(costs: Costs, tangent: Floats) -> tuple[Floats, float]:
    """Prices, and a bound on the cost apart from delay that takes one pass over the jobs. No tangent may be negative.

    For A jobs of energies e, A Σ e ≥ (Σ √e)² by Cauchy-Schwarz, and that is at least its tangent 2 t Σ √e − t².
    """
    root = np.sqrt(costs.energy)
    per_vm = np.min(costs.power[:, 1:] / np.arange(1, costs.power.shape[1]), axis=1, initial=np.inf)
    per_vm = np.where(np.isfinite(per_vm), per_vm, 0)
    job_prices = np.min(2 * tangent * root + costs.vms[:, None] * per_vm, axis=1)
    earned = float(job_prices.sum())
    paid = float(tangent @ tangent)
    depth = sum(root.shape) + costs.servers + _COST_ROUNDINGS
    return np.concatenate([job_prices, per_vm]), earned - paid - margin(depth, earned + paid)
