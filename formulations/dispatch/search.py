"""Good assignments at any size, by annealing moves and swaps of jobs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.pacing import paced

_MOVES_PER_CALL = 100_000


class Costs(NamedTuple):
    """Each job's weighted delay and energy alone in each centre, its VMs, and each centre's weighted power by VMs.

    `power` is infinite past a centre's slots. For `dispatch`, no job has VMs.
    """

    delay: Floats
    energy: Floats
    vms: Ints
    power: Floats


def anneal(costs: Costs, center: Ints, moves: int, rng: np.random.Generator, clock: Callable[[], float]) -> Ints:
    """The best assignment met. Overfilling a centre is priced, so that a start that does not fit can be mended."""
    jobs = len(center)
    scale = (costs.energy.mean() + costs.delay.mean() / jobs) * jobs / costs.delay.shape[1]
    finite = np.where(np.isfinite(costs.power), costs.power, 0)
    scale += finite.max() / max(costs.power.shape[1] / max(costs.vms.mean(), 1), 1) / 10
    fine = 100 * (scale * jobs + finite.max()) + 1
    power = np.maximum.accumulate(finite, axis=1) + fine * np.cumsum(np.isinf(costs.power), axis=1)
    center, best, least = center.copy(), center.copy(), np.inf
    per_call = max(min(_MOVES_PER_CALL, moves // 20), 1)
    for done in paced(moves, per_call, clock):
        temperature = 0.1 * scale * 1e-3**done
        least = _moves(
            costs._replace(power=power), center, best, least, temperature, per_call, int(rng.integers(2**31))
        )
    return best


@kernel
def _moves(costs: Costs, center: Ints, best: Ints, least: float, temperature: float, moves: int, seed: int) -> float:
    np.random.seed(seed)
    jobs, centers = costs.delay.shape
    # Per centre: its jobs, the sum of their energies, their VMs, and their largest delay.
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
            if value < least and (jobs < 100 or move > moves - 200):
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
    state[center, 0] += sign
    state[center, 1] += sign * costs.energy[job, center]
    state[center, 2] += sign * costs.vms[job]
    state[center, 3] = max(state[center, 3], sign * costs.delay[job, center])


@leaf
def _move(costs: Costs, state: Floats, center: Ints, job: int, target: int) -> None:
    source, center[job] = center[job], target
    _add(costs, state, job, source, -1)
    _add(costs, state, job, target, 1)
    if costs.delay[job, source] == state[source, 3] > 0:
        state[source, 3] = 0
        for other in range(len(center)):
            if center[other] == source:
                state[source, 3] = max(state[source, 3], costs.delay[other, source])


@leaf
def _value(costs: Costs, state: Floats) -> float:
    delay, rest = 0.0, 0.0
    for center in range(len(state)):
        delay = max(delay, state[center, 0] * state[center, 3])
        rest += state[center, 0] * state[center, 1] + costs.power[center, int(state[center, 2])]
    return delay + rest
