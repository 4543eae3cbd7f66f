"""Good assignments at any size, by annealing moves and swaps of jobs."""

import numpy as np

from wattbound.core.kernel import Rows, fields, inner, leaf
from wattbound.core.schema import Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, rounds
from wattbound.formulations.dispatch.parameters import DEFAULTS
from wattbound.problems.dispatch import Costs

_MOVES_PER_ROUND, _FEWEST_ROUNDS = 100_000, 20
# Seconds of work for a round, and for a move in it.
_ROUND_S, _MOVE_S = 3e-5, 1e-7
# Copying the best assignment takes a step for each job. With many jobs, only a round's last moves are worth that.
_FEW_JOBS, _LAST_MOVES = 100, 200
# A centre's state: its jobs, the sum of their energies, their VMs, and their largest delay.
_CENTER = fields(jobs=np.float64, energy=np.float64, vms=np.int64, delay=np.float64)


def anneal(
    costs: Costs, center: Ints, moves: int, rng: np.random.Generator, clock: Clock, cooling: Cooling = DEFAULTS.cooling
) -> Ints:
    """The best assignment met. Overfilling a centre is priced, so that a start that does not fit can be mended."""
    jobs = len(center)
    scale = (costs.energy.mean() + costs.delay.mean() / jobs) * jobs / costs.delay.shape[1]
    finite = np.where(np.isfinite(costs.power), costs.power, 0)
    scale += finite.max() / max(costs.power.shape[1] / max(costs.vms.mean(), 1), 1) / 10
    fine = 100 * (scale * jobs + finite.max()) + 1
    power = np.maximum.accumulate(finite, axis=1) + fine * np.cumsum(np.isinf(costs.power), axis=1)
    center = center.copy()
    best = center.copy()
    least = np.inf
    per_round = max(min(_MOVES_PER_ROUND, moves // _FEWEST_ROUNDS), 1)
    fined = costs._replace(power=power)
    for now in rounds(cooling.scaled(scale or 1), moves, per_round, rng, clock):
        state = np.zeros(costs.delay.shape[1] + 2, _CENTER)
        least = _moves(fined, state[2:], state[:2], center, best, least, now.temperature, now.steps, now.seed)
        spend(_ROUND_S + _MOVE_S * now.steps)
    return best


@leaf
def _moves(
    costs: Costs,
    state: Rows,
    saved: Rows,
    center: Ints,
    best: Ints,
    least: float,
    temperature: float,
    moves: int,
    seed: int,
) -> float:
    """Change each job's `center`. Returns the least weighted cost so far, whose assignment is in `best`.

    `state` must be zero for each centre, and `saved` has room for two more.
    """
    np.random.seed(seed)
    jobs, centers = costs.delay.shape
    for job in range(jobs):
        _add(costs, state, job, center[job], 1)
    value = _value(costs, state)
    for move in range(moves):
        a = np.random.randint(0, jobs)
        b = np.random.randint(0, jobs)
        swap = move % 2 == 1
        source = center[a]
        target = center[b] if swap else np.random.randint(0, centers)
        if source == target:
            continue
        saved[0] = state[source]
        saved[1] = state[target]
        _move(costs, state, center, a, target)
        if swap:
            _move(costs, state, center, b, source)
        new = _value(costs, state)
        if new - value <= -temperature * np.log(np.random.random()):
            value = new
            if value < least and (jobs < _FEW_JOBS or move > moves - _LAST_MOVES):
                least = value
                _copy(center, best)
        else:
            center[a] = source
            if swap:
                center[b] = target
            state[source] = saved[0]
            state[target] = saved[1]
    if value < least:
        _copy(center, best)
    return min(value, least)


@inner
def _copy(center: Ints, best: Ints) -> None:
    for job in range(len(center)):
        best[job] = center[job]


@inner
def _add(costs: Costs, state: Rows, job: int, center: int, sign: int) -> None:
    totals = state[center]
    totals.jobs += sign
    totals.energy += sign * costs.energy[job, center]
    totals.vms += sign * costs.vms[job]
    totals.delay = max(totals.delay, sign * costs.delay[job, center])


@inner
def _move(costs: Costs, state: Rows, center: Ints, job: int, target: int) -> None:
    source = center[job]
    center[job] = target
    _add(costs, state, job, source, -1)
    _add(costs, state, job, target, 1)
    if costs.delay[job, source] == state[source].delay > 0:
        delay = 0.0
        for other in range(len(center)):
            if center[other] == source:
                delay = max(delay, costs.delay[other, source])
        state[source].delay = delay


@inner
def _value(costs: Costs, state: Rows) -> float:
    delay = rest = 0.0
    for center in range(len(state)):
        totals = state[center]
        delay = max(delay, totals.jobs * totals.delay)
        rest += totals.jobs * totals.energy + costs.power[center, totals.vms]
    return delay + rest
