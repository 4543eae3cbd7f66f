"""Finding duals for `relaxation.py`: an assignment LP prices the last end, and subgradient steps price the rest.

Nothing here can make a bound wrong.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from wattbound.core.ticks import union
from wattbound.core.timing import Clock, current_pace, spend
from wattbound.formulations.annealing import paced
from wattbound.formulations.priority.bounds.relaxation import EndDuals, Relaxation, ServiceDuals, kinds_of
from wattbound.formulations.priority.parameters import DEFAULTS, Parameters
from wattbound.formulations.subgradient import Adam
from wattbound.problems import priority

# Seconds of work for each nonzero of the LP: to build it, and in each iteration.
_NONZERO_S, _ITERATION_S = 1e-6, 5e-10
# The same for a subgradient step: in any case, and for each task or node with each kind of processor.
_STEP_S, _CHOICE_S = 4e-5, 1e-7
_BACKLOG_NODES = 100
_STEPS_PER_REPORT = 50
# A core's price follows Adam, with these settings.
_MEAN_DECAY, _SQUARE_DECAY = 0.8, 0.98
_DAMPING = 0.05
# Its step, alone and as a share of the price; and the share of that which is left at the end.
_CORE_STEP, _CORE_STEP_SHARE = 0.3, 0.05
_LAST_CORE_STEP = 0.01
# The price of service moves by a share that shrinks likewise, within a range around its first value.
_SERVICE_STEP = 0.05
_LAST_SERVICE_STEP = 0.02
_LOWEST = 1e-6
_HIGHEST = 1e12


def find_end_duals(instance: priority.Instance, service_limit: float, parameters: Parameters = DEFAULTS) -> EndDuals:
    kinds = kinds_of(instance)
    waiting = priority.task_arrays(instance).waiting
    count, width = kinds.ticks.shape
    if waiting == 0 or kinds.ticks.size > parameters.lp_assignments:
        return EndDuals.none(kinds)
    # Late arrivals matter most, so past the limit on cuts they are kept at falling density.
    from_the_end = np.ceil(np.geomspace(1, count, parameters.lp_cuts)).astype(int).clip(1, count)
    cuts = union(np.sort(kinds.arrival)[count - from_the_end], [kinds.arrival.min()])
    block = np.searchsorted(cuts, kinds.arrival, side="right") - 1
    rows = len(cuts) * width
    x = np.arange(count * width)
    task, kind = np.divmod(x, width)
    # The variables are the assignment, the work per core from each cut on, and the last end.
    block_work = sparse.coo_array(
        ((kinds.ticks / kinds.cores).ravel(), (block[task] * width + kind, x)), (rows, len(x))
    )
    equal = [
        [sparse.coo_array((np.ones(len(x)), (task, x))), None, sparse.coo_array((count, 1))],
        [block_work, sparse.eye_array(rows, k=width) - sparse.eye_array(rows), None],
    ]
    upper = [
        [None, sparse.eye_array(rows), -np.ones((rows, 1))],
        [sparse.coo_array((kinds.ticks.ravel(), (task, x))), None, -np.ones((count, 1))],
    ]
    right = [-np.repeat(cuts, width), -kinds.arrival]
    if priority.binds(instance, service_limit):
        upper.append([sparse.coo_array((kinds.weight[:, None] * kinds.ticks).reshape(1, -1)), None, None])
        right.append(np.array([service_limit]))
    upper_rows = sparse.block_array(upper)
    equal_rows = sparse.block_array(equal)
    nonzeros = upper_rows.nnz + equal_rows.nnz
    iteration_s = _ITERATION_S * nonzeros
    by_work = {"maxiter": int(min(parameters.lp_seconds / iteration_s, 2**31 - 1))}
    result = linprog(
        np.concatenate([kinds.cost.ravel() / waiting, np.zeros(rows), [1]]),
        A_ub=upper_rows,
        b_ub=np.concatenate(right),
        A_eq=equal_rows,
        b_eq=np.append(np.ones(count), np.zeros(rows)),
        options=by_work if current_pace().counts_work else {"time_limit": parameters.lp_seconds},
    )
    spend(_NONZERO_S * nonzeros + iteration_s * result.nit)
    if result.status != 0:
        return EndDuals.none(kinds)
    shares = (-result.ineqlin.marginals[: rows + count]).clip(0)
    return EndDuals(cuts, shares[:rows].reshape(-1, width), shares[rows:])


def find_service_duals(
    relaxation: Relaxation, service_limit: float, steps: int, clock: Clock
) -> Iterator[tuple[float, ServiceDuals]]:
    """The best value and duals so far, now and then."""
    kinds = relaxation.kinds
    fastest = kinds.ticks.min(axis=1)
    slowest = kinds.ticks.max(axis=1)
    backlog = np.geomspace(1, slowest.sum(), _BACKLOG_NODES).astype(np.int64) + kinds.arrival.max()
    ticks = union([0], *(kinds.arrival + t for t in (0, fastest, slowest, 3 * slowest)), backlog)
    supply = kinds.cores[:, None] * np.diff(ticks)
    core_prices = np.zeros(supply.shape)
    adam = Adam(core_prices, _MEAN_DECAY, _SQUARE_DECAY, _DAMPING)
    price = first_price = float(np.ptp(kinds.cost, axis=1).sum() / (kinds.weight @ slowest)) or 1.0
    best = -np.inf, ServiceDuals.none(kinds)
    for step, done in enumerate(paced(steps, 1, clock)):
        relaxed = relaxation.value(duals := ServiceDuals(price, ticks, core_prices))
        spend(_STEP_S + _CHOICE_S * (kinds.ticks.size + supply.size))
        best = max(best, (relaxed.value, duals), key=lambda pair: pair[0])
        if step % _STEPS_PER_REPORT == 0:
            yield best
        # Service with the cores' prices counted, against the limit, is the slope of the bound in the price of service.
        excess = relaxed.charged - np.sum(core_prices * supply) - service_limit
        overuse = relaxed.used / supply - 1
        stride = (_CORE_STEP + _CORE_STEP_SHARE * core_prices) * _LAST_CORE_STEP**done
        core_prices = (core_prices + stride * adam.direction(overuse)).clip(0)
        price *= (1 + _SERVICE_STEP * _LAST_SERVICE_STEP**done) ** float(np.sign(excess))
        price = min(max(price, _LOWEST * first_price), _HIGHEST * first_price)
    yield best
