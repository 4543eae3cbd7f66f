"""Good assignments at any size, by annealing moves and swaps of jobs."""

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, rounds
from wattbound.formulations.dispatch.parameters import DEFAULTS
from wattbound.problems.dispatch import Costs

_MOVES_PER_ROUND, _FEWEST_ROUNDS = 100_000, 20
# Seconds of work for a round, and for a move in it.
_ROUND_S, _MOVE_S = 3e-5, 1e-7
# Copying the best assignment takes a step for each job. With many jobs, only a round's last moves are worth that.
_FEW_JOBS, _LAST_MOVES = 100, 200
# Columns of a centre's state: its jobs, the sum of their energies, their VMs, and their largest delay.
JOBS, ENERGY, VMS, DELAY = range(4)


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
    center, best, least = center.copy(), center.copy(), np.inf
    per_round, fined = max(min(_MOVES_PER_ROUND, moves // _FEWEST_ROUNDS), 1), costs._replace(power=power)
    for now in rounds(cooling.scaled(scale or 1), moves, per_round, rng, clock):
        least = _moves(fined, center, best, least, now.temperature, now.steps, now.seed)
        spend(_ROUND_S + _MOVE_S * now.steps)
    return best


@kernel
def _moves(costs: Costs, center: Ints, best: Ints, least: float, temperature: float, moves: int, seed: int) -> float:
    np.random.seed(seed)
    jobs, centers = costs.delay.shape
    state = np.zeros((centers, 4))
    for job in range(jobs):
        _add(costs, state, job, center[job], 1)
    value, saved = _value(costs, state), np.empty((2, 4))
    for move in range(moves):
        a, b = np.random.randint(jobs), np.random.randint(jobs)
        swap = move % 2 == 1
        source, target = center[a], center[b] if swap else np.random.randint(centers)
        if source == target:
            continue
        for part in range(4):
            saved[0, part], saved[1, part] = state[source, part], state[target, part]
        _move(costs, state, center, a, target)
        if swap:
            _move(costs, state, center, b, source)
        new = _value(costs, state)
        if new - value <= -temperature * np.log(np.random.random()):
            value = new
            if value < least and (jobs < _FEW_JOBS or move > moves - _LAST_MOVES):
                least = value
                for job in range(jobs):
                    best[job] = center[job]
        else:
            center[a], center[b] = source, target if swap else source if a == b else center[b]
            for part in range(4):
                state[source, part], state[target, part] = saved[0, part], saved[1, part]
    if value < least:
        for job in range(jobs):
            best[job] = center[job]
    return min(value, least)


@leaf
def _add(costs: Costs, state: Floats, job: int, center: int, sign: int) -> None:
    state[center, JOBS] += sign
    state[center, ENERGY] += sign * costs.energy[job, center]
    state[center, VMS] += sign * costs.vms[job]
    state[center, DELAY] = max(state[center, DELAY], sign * costs.delay[job, center])


@leaf
def _move(costs: Costs, state: Floats, center: Ints, job: int, target: int) -> None:
    source, center[job] = center[job], target
    _add(costs, state, job, source, -1)
    _add(costs, state, job, target, 1)
    if costs.delay[job, source] == state[source, DELAY] > 0:
        state[source, DELAY] = 0
        for other in range(len(center)):
            if center[other] == source:
                state[source, DELAY] = max(state[source, DELAY], costs.delay[other, source])


@leaf
def _value(costs: Costs, state: Floats) -> float:
    delay, rest = 0.0, 0.0
    for center in range(len(state)):
        delay = max(delay, state[center, JOBS] * state[center, DELAY])
        rest += state[center, JOBS] * state[center, ENERGY] + costs.power[center, int(state[center, VMS])]
    return delay + rest
