"""The scalable bound. Prices let each task choose its processor and start alone, and any prices are valid.

An assignment LP prices the last end: it is no earlier than any arrival plus the work per core that arrives from then
on. Under a service limit, an ascent then prices service, and each kind of core in each stretch of time.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from wattbound.core.kernel import leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.priority.limits import binds
from wattbound.problems import priority

_MAX_ROWS = 2000
_MAX_LP = 200_000


class _Kinds(NamedTuple):
    """The tasks by arrival, against the kinds of processor. The objective is at least `fixed` + the chosen `cost`."""

    arrival: Ints
    weight: Ints
    ticks: Ints
    cost: Floats
    cores: Floats
    fixed: float


def bounds(instance: priority.Instance, limit: float, steps: int, clock: Callable[[], float]) -> Iterator[float]:
    tasks = priority.task_arrays(instance)
    shapes = [(p.speed, p.busy_watts, p.idle_watts, p.price_per_s) for p in instance.processors]
    _, first, kind = np.unique(shapes, axis=0, return_index=True, return_inverse=True)
    order, cores = np.argsort(tasks.arrival, kind="stable"), np.bincount(kind, [p.cores for p in instance.processors])
    kinds = _Kinds(
        tasks.arrival[order], tasks.weight[order], tasks.ticks[order][:, first], tasks.cost[order][:, first], cores, 0.0
    )
    least_end = float(np.max(kinds.arrival + kinds.ticks.min(axis=1)))
    yield tasks.waiting * least_end + _total(kinds.cost.min(axis=1))
    kinds = _with_last_end(kinds, tasks.waiting, least_end, limit if binds(instance, limit) else None)
    yield kinds.fixed + _total(kinds.cost.min(axis=1))
    if binds(instance, limit):
        yield from _ascend(kinds, float(int(limit)), steps, clock)


def _total(terms: Floats) -> float:
    """A sum, less what rounding could have added to it."""
    return float(terms.sum() - 1e-13 * np.abs(terms).sum())


def _with_last_end(kinds: _Kinds, waiting: float, least_end: float, limit: float | None) -> _Kinds:
    """Share out the cost of the last end among the LP's rows, by their duals."""
    count, width = kinds.ticks.shape
    if waiting == 0 or kinds.ticks.size > _MAX_LP:
        return kinds._replace(fixed=waiting * least_end)
    # Late arrivals matter most, so past the limit on rows they are kept at falling density.
    cuts = np.unique(count - np.ceil(np.geomspace(1, count, _MAX_ROWS)).astype(int).clip(1, count))
    block = np.searchsorted(cuts, np.arange(count), side="right") - 1
    rows, x = len(cuts) * width, np.arange(count * width)
    task, kind = np.divmod(x, width)
    share = (kinds.ticks / kinds.cores).ravel()
    # Variables: the assignment, the work per core from each cut on, and the last end.
    own = sparse.coo_array((share, (block[task] * width + kind, x)), (rows, len(x)))
    equal = sparse.block_array(
        [
            [sparse.coo_array((np.ones(len(x)), (task, x))), None, sparse.coo_array((count, 1))],
            [own, sparse.eye_array(rows, k=width) - sparse.eye_array(rows), None],
        ]
    )
    upper = [
        [None, sparse.eye_array(rows), -np.ones((rows, 1))],
        [sparse.coo_array((kinds.ticks.ravel(), (task, x))), None, -np.ones((count, 1))],
    ]
    right = [-np.repeat(kinds.arrival[cuts], width), -kinds.arrival]
    if limit is not None:
        upper.append([sparse.coo_array((kinds.weight[:, None] * kinds.ticks).reshape(1, -1)), None, None])
        right.append(np.array([limit]))
    result = linprog(
        np.concatenate([kinds.cost.ravel() / waiting, np.zeros(rows), [1]]),
        A_ub=sparse.block_array(upper),
        b_ub=np.concatenate(right),
        A_eq=equal,
        b_eq=np.append(np.ones(count), np.zeros(rows)),
        options={"time_limit": 10},
    )
    if result.status != 0:
        return kinds._replace(fixed=waiting * least_end)
    duals = (-result.ineqlin.marginals[: rows + count]).clip(0)
    duals *= waiting / max(duals.sum(), 1)
    by_cut, by_task = duals[:rows].reshape(-1, width), duals[rows:]
    cost = kinds.cost + kinds.ticks * (by_cut.cumsum(axis=0)[block] / kinds.cores + by_task[:, None])
    fixed = by_cut.sum(axis=1) @ kinds.arrival[cuts] + by_task @ kinds.arrival + (waiting - duals.sum()) * least_end
    return kinds._replace(cost=cost, fixed=float(fixed))


def _ascend(kinds: _Kinds, limit: float, steps: int, clock: Callable[[], float]) -> Iterator[float]:
    """`rent` is in units of service, so that it need not change as the price of service does."""
    slowest = kinds.ticks.max(axis=1)
    backlog = np.geomspace(1, slowest.sum(), 100).astype(np.int64) + kinds.arrival[-1]
    nodes = np.unique(
        np.concatenate(
            [
                kinds.arrival,
                *(kinds.arrival + part for part in (kinds.ticks.min(axis=1), slowest, 3 * slowest)),
                backlog,
            ]
        )
    )
    supply = kinds.cores[:, None] * np.diff(nodes)
    rent, mean, square = np.zeros((3, *supply.shape))
    price = float(np.ptp(kinds.cost, axis=1).sum() / (kinds.weight @ slowest)) or 1.0
    best, used, chosen, lowest = -np.inf, np.zeros_like(supply), np.zeros((2, len(slowest))), 1e-6 * price
    for step in range(steps):
        paid = np.concatenate([np.zeros((len(rent), 1)), np.cumsum(rent * np.diff(nodes), axis=1)], axis=1)
        _choose(kinds, nodes, rent, paid, price, used, chosen)
        best = max(
            best, kinds.fixed + _total(np.concatenate([chosen[0], [-price * limit, -price * np.sum(rent * supply)]]))
        )
        done = max(step / steps, clock())
        if step % 50 == 0 or done >= 1:
            yield best
            if done >= 1:
                return
        # Service with rents counted, against the limit, is the slope of the bound in the price of service.
        excess, slope = chosen[1].sum() - np.sum(rent * supply) - limit, used / supply - 1
        mean, square = 0.8 * mean + 0.2 * slope, 0.98 * square + 0.02 * slope**2
        rent = (rent + (0.3 + 0.05 * rent) * 0.01**done * mean / np.sqrt(square + 0.05)).clip(0)
        price = min(max(price * (1 + 0.05 * 0.02**done) ** np.sign(excess), lowest), 1e18 * lowest)
    yield best


@leaf
def _choose(kinds: _Kinds, nodes: Ints, rent: Floats, paid: Floats, price: float, used: Floats, chosen: Floats) -> None:
    """Each task's cheapest kind and start. `chosen` gets its cost and its service plus rent, `used` the ticks taken."""
    used[:] = 0
    last = len(nodes) - 1
    for task in range(len(kinds.arrival)):
        arrival, first = kinds.arrival[task], np.searchsorted(nodes, kinds.arrival[task])
        best, best_kind, best_start, best_charge = np.inf, 0, 0, 0.0
        for kind in range(len(kinds.cores)):
            ticks, start, a = kinds.ticks[task, kind], arrival, first
            b = np.searchsorted(nodes, start + ticks, side="right") - 1
            # Rents are never negative, so once waiting alone is too dear, no later start can win.
            while kinds.cost[task, kind] + price * kinds.weight[task] * (start + ticks - arrival) < best:
                charge = kinds.weight[task] * (start + ticks - arrival) + paid[kind, b] - paid[kind, a]
                charge += rent[kind, b] * (start + ticks - nodes[b]) if b < last else 0.0
                charge -= rent[kind, a] * (start - nodes[a]) if a < last else 0.0
                if kinds.cost[task, kind] + price * charge < best:
                    best, best_kind, best_start, best_charge = (
                        kinds.cost[task, kind] + price * charge,
                        kind,
                        start,
                        charge,
                    )
                if a == last:
                    break
                start = min(nodes[a + 1], nodes[b + 1] - ticks) if b < last else nodes[a + 1]
                a += start == nodes[a + 1]
                b += b < last and start + ticks == nodes[b + 1]
        chosen[0, task], chosen[1, task] = best, best_charge
        cell, end = np.searchsorted(nodes, best_start, side="right") - 1, best_start + kinds.ticks[task, best_kind]
        while cell < last and nodes[cell] < end:
            used[best_kind, cell] += min(nodes[cell + 1], end) - max(nodes[cell], best_start)
            cell += 1
