"""A Lagrangian bound on the ticks for which hosts are awake. `subgradient.py` finds the duals.

The rows "each task runs for its ticks" are relaxed, with a price per tick for each task. Every solution then has at
least Σ price × ticks, plus for each tick the least of [hosts awake − the prices of the tasks that run], over all that
could run then. That is a fractional knapsack for each count of hosts. See docs/bounds/workflow.md.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.workflow.bounds.cases import Cases
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph

# The roundings of one case's balance and of its interval's total, beyond those of the sums over tasks and intervals.
_KNAPSACK_ROUNDINGS = 8


class Valued(NamedTuple):
    """A bound in host-ticks, which is Σ price × ticks and the terms `by_interval`, less the `margin` for rounding.

    `served` has the ticks for which each task runs in the relaxation.
    """

    host_ticks: float
    by_interval: Floats
    margin: float
    served: Floats


def value(instance: workflow.Instance, cases: Cases, prices: Floats) -> Valued:
    """It is valid for any prices."""
    g = graph(instance)
    hosts = instance.network.hosts
    width = g.instances * g.cores
    terms, served = _cheapest(cases, np.argsort(-prices / width), prices, width, instance.host.cores, hosts)
    # In any one tick, the hosts and every price together bound the magnitude.
    of_intervals = cases.length.sum() * (hosts + np.abs(prices).sum())
    of_tasks = np.abs(prices) @ g.ticks
    magnitude = float(of_tasks + of_intervals)
    rounding = margin(len(prices) + len(cases.length) + _KNAPSACK_ROUNDINGS, magnitude)
    return Valued(float(terms.sum() + prices @ g.ticks) - rounding, terms, rounding, served)


@kernel
def _cheapest(cases: Cases, order: Ints, price: Floats, width: Ints, cores: int, hosts: int) -> tuple[Floats, Floats]:
    """Each interval's total in host-ticks, and the ticks for which each task runs.

    `price` is in hosts and `width` in cores, both by task. `order` lists the tasks by falling price per core.
    """
    count = len(cases.least_hosts)
    used = np.zeros(count, np.int64)
    earned = np.zeros(count)
    for task in range(len(price)):
        for entry in range(cases.first_entry[task], cases.first_entry[task + 1]):
            used[cases.case[entry]] += cases.forced[entry] * width[task]
            earned[cases.case[entry]] += cases.forced[entry] * price[task]
    awake = np.zeros(count, np.int64)
    for k in range(count):
        awake[k] = max(cases.least_hosts[k], (used[k] + cores - 1) // cores)
    best = np.full(count, np.inf)
    best_awake = np.zeros(count, np.int64)
    taken = np.zeros(len(cases.slot), np.bool_)
    offset = np.full(len(cases.slot), -1)
    # Take tasks by falling price per core, and note the balance whenever a host is full.
    for task in order:
        for entry in range(cases.first_entry[task], cases.first_entry[task + 1]):
            k = cases.case[entry]
            if price[task] <= 0 or cases.forced[entry] or awake[k] > hosts or taken[cases.slot[entry]]:
                continue
            taken[cases.slot[entry]], offset[entry] = True, used[k]
            while awake[k] <= hosts and used[k] + width[task] >= awake[k] * cores:
                balance = awake[k] - earned[k] - price[task] * (awake[k] * cores - used[k]) / width[task]
                if balance < best[k]:
                    best[k], best_awake[k] = balance, awake[k]
                awake[k] += 1
            used[k] += width[task]
            earned[k] += price[task]

    totals = np.zeros(len(cases.length))
    length = np.zeros(count)
    for interval in range(len(cases.length)):
        least, choice = np.inf, -1
        for k in range(cases.first_case[interval], cases.first_case[interval + 1]):
            if awake[k] <= hosts and awake[k] - earned[k] < best[k]:
                best[k], best_awake[k] = awake[k] - earned[k], awake[k]
            if best[k] < least:
                least, choice = best[k], k
        totals[interval] = least * cases.length[interval]
        if choice >= 0:
            length[choice] = cases.length[interval]
    served = np.zeros(len(price))
    for task in range(len(price)):
        for entry in range(cases.first_entry[task], cases.first_entry[task + 1]):
            k = cases.case[entry]
            if cases.forced[entry]:
                served[task] += length[k]
            elif offset[entry] >= 0 and length[k] > 0:
                served[task] += length[k] * min(max((best_awake[k] * cores - offset[entry]) / width[task], 0), 1)
    return totals, served
