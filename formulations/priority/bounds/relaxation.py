"""The Lagrangian bound of `priority`, under which each task chooses its processor and start alone.

Three families of rows are relaxed: the last end follows the work, service is within its limit, and no more tasks run
than there are cores. `multipliers.py` finds the duals, and any are valid. See docs/bounds/priority.md.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner, leaf
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, Ints, column, derived
from wattbound.formulations.cells import cell_of
from wattbound.problems import priority

# The roundings of one task's cost, beyond those of the long sums.
_TASK_ROUNDINGS = 16


class Kinds(NamedTuple):
    """The tasks against the kinds of processor, in order of first appearance. `cores` counts those of each kind."""

    arrival: Ints
    weight: Ints
    ticks: Ints
    cost: Floats
    cores: Floats


class EndDuals(NamedTuple):
    """Shares of the cost of the last end, for the rows that bound it. Where they add up to over 1, they are scaled
    down.

    `by_cut[i, k]` is for "the last end ≥ `cuts[i]` + the work per core of kind k that arrives from then on", and
    `by_task[j]` for "the last end ≥ the arrival of task j + its run time".
    """

    cuts: Ints
    by_cut: Floats
    by_task: Floats

    @classmethod
    def none(cls, kinds: Kinds) -> "EndDuals":
        return cls(np.zeros(0, np.int64), np.zeros((0, len(kinds.cores))), np.zeros(len(kinds.arrival)))


class ServiceDuals(NamedTuple):
    """The price of a unit of service; and, in units of service, that of a core of each kind between two `ticks`."""

    price: float
    ticks: Ints
    core_prices: Floats

    @classmethod
    def none(cls, kinds: Kinds) -> "ServiceDuals":
        return cls(0.0, np.zeros(1, np.int64), np.zeros((len(kinds.cores), 0)))


class Relaxed(NamedTuple):
    """The bound; the ticks used by kind and cell; and the tasks' service plus the prices of their cores."""

    value: float
    used: Floats
    charged: float


@derived
def kinds_of(instance: priority.Instance) -> Kinds:
    numbers: dict[tuple[int, float, float, float], int] = {}
    shapes = ((p.speed, p.busy_watts, p.idle_watts, p.price_per_s) for p in instance.processors)
    kind = [numbers.setdefault(shape, len(numbers)) for shape in shapes]
    first = np.unique(kind, return_index=True)[1]
    tasks = priority.task_arrays(instance)
    cores = np.bincount(kind, column(instance.processors, "cores")).astype(float)
    ticks = np.ascontiguousarray(tasks.ticks[:, first])
    cost = np.ascontiguousarray(tasks.cost[:, first])
    return Kinds(tasks.arrival, tasks.weight, ticks, cost, cores)


class Relaxation:
    """The relaxation at one service limit, once the last end has been priced. There must be a task."""

    def __init__(self, instance: priority.Instance, end: EndDuals, service_limit: float) -> None:
        kinds = kinds_of(instance)
        waiting = priority.task_arrays(instance).waiting
        least_end = float(np.max(kinds.arrival + kinds.ticks.min(axis=1)))
        total = float(end.by_cut.sum() + end.by_task.sum())
        by_cut, by_task = (waiting * shares / max(total, 1) for shares in (end.by_cut, end.by_task))
        # A cut after the last end that must come would say that the last end is later still, which may be false.
        cut_ticks = np.minimum(end.cuts, least_end)
        so_far = np.concatenate([np.zeros((1, len(kinds.cores))), by_cut.cumsum(axis=0)])
        per_tick = so_far[np.searchsorted(end.cuts, kinds.arrival, side="right")] / kinds.cores + by_task[:, None]
        self.kinds = kinds._replace(cost=kinds.cost + kinds.ticks * per_tick)
        unshared = waiting * max(1 - total, 0) * least_end
        self._fixed = float(by_cut.sum(axis=1) @ cut_ticks + by_task @ kinds.arrival + unshared)
        self._limit = float(service_limit)
        # Where busy watts are below idle, costs are negative and cancel that of the last end.
        self._cancelled = 2 * waiting * least_end - 2 * float(kinds.cost.min(axis=1).clip(max=0).sum())
        self._depth = 2 * (end.by_cut.size + len(kinds.arrival)) + len(instance.processors) + _TASK_ROUNDINGS

    def value(self, duals: ServiceDuals) -> Relaxed:
        """The duals must not be negative, and their first tick must be 0."""
        kinds = self.kinds
        lengths = np.diff(duals.ticks)
        paid = np.concatenate([np.zeros((len(kinds.cores), 1)), np.cumsum(duals.core_prices * lengths, axis=1)], axis=1)
        used = np.zeros_like(duals.core_prices)
        cost, charge = np.zeros((2, len(kinds.arrival)))
        _choose(kinds, duals, paid, used, cost, charge)
        refund = duals.price * (self._limit + float(kinds.cores @ paid[:, -1])) if duals.price else 0.0
        # Each task's price of cores is a difference of two running sums.
        running_sums = 4 * len(cost) * duals.price * float(paid[:, -1].max())
        magnitude = float(np.abs(cost).sum()) + refund + running_sums + self._cancelled
        value = self._fixed + float(cost.sum()) - refund - margin(self._depth + duals.core_prices.size, magnitude)
        return Relaxed(value, used, float(charge.sum()))


@leaf
def _choose(kinds: Kinds, duals: ServiceDuals, paid: Floats, used: Floats, cost: Floats, charge: Floats) -> None:
    """Each task's cheapest kind and start. Its cost is linear until its start or its end meets a node.

    `paid` has the running sum of a core's price, by kind and node. This adds to the ticks `used` by kind and cell, and
    writes each task's `cost`, in the objective's unit, and its `charge`, in units of service.
    """
    nodes = duals.ticks
    last = len(duals.ticks) - 1
    for task in range(len(kinds.arrival)):
        arrival, weight = kinds.arrival[task], kinds.weight[task]
        first = cell_of(nodes, arrival)
        cost[task] = np.inf
        best_kind = 0
        best_start = 0
        for kind in range(len(kinds.cores)):
            ticks = kinds.ticks[task, kind]
            start = arrival
            a = first
            b = cell_of(nodes, start + ticks)
            # Cores never have a negative price, so once waiting alone is too dear, no later start can win.
            while kinds.cost[task, kind] + duals.price * weight * (start + ticks - arrival) < cost[task]:
                for_cores = _paid_until(duals, paid, kind, b, start + ticks) - _paid_until(duals, paid, kind, a, start)
                service = weight * (start + ticks - arrival) + for_cores
                total = kinds.cost[task, kind] + duals.price * service
                if total < cost[task]:
                    cost[task] = total
                    charge[task] = service
                    best_kind = kind
                    best_start = start
                if a == last:
                    break
                start = min(nodes[a + 1], nodes[b + 1] - ticks) if b < last else nodes[a + 1]
                if start == nodes[a + 1]:
                    a += 1
                if b < last and start + ticks == nodes[b + 1]:
                    b += 1
        cell = cell_of(nodes, best_start)
        end = best_start + kinds.ticks[task, best_kind]
        while cell < last and nodes[cell] < end:
            used[best_kind, cell] += min(nodes[cell + 1], end) - max(nodes[cell], best_start)
            cell += 1


@inner
def _paid_until(duals: ServiceDuals, paid: Floats, kind: int, cell: int, tick: int) -> float:
    if cell == len(duals.ticks) - 1:
        return paid[kind, cell]
    return paid[kind, cell] + duals.core_prices[kind, cell] * (tick - duals.ticks[cell])
